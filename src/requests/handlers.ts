import { collectJobs } from '../controller/collect.ts';
import { preview } from '../controller/preview/cluster.ts';
import type { Deployer } from '../controller/stack-controller.ts';
import { type Scale, scale } from '../features/scaling/scale.ts';
import type { Wake } from '../features/scaling/wake.ts';
import { keyOf, refOf } from '../kube/object.ts';
import { containersOf, podSpec } from '../kube/workload.ts';
import { UserError } from '../lib/errors.ts';
import { listAt, stringAt } from '../lib/json.ts';
import { jobPrefix } from '../plan/jobs.ts';
import type { ComponentRecord } from '../plan/record.ts';
import { beginRollback, rollbackTarget } from '../plan/rollback.ts';
import { shortRevision } from '../plan/transitions.ts';
import type { DesiredComponent } from '../render/desired.ts';
import { didYouMean } from '../stack/nearest.ts';
import { createJob, instanceOf } from '../steps/job.ts';
import { awaitJobEnd, lastPod } from '../steps/job-watch.ts';
import { logOf } from '../steps/pods.ts';

/** What a person can ask of whoever holds the Lease. It is sent as JSON, also between different versions. */
export type Command =
  | {
      readonly do: 'rollback';
      readonly component: string;
      readonly to?: string | undefined;
      readonly force?: boolean | undefined;
      readonly timeoutMs?: number | undefined;
    }
  | {
      readonly do: 'run';
      readonly job: string;
      readonly env: Readonly<Record<string, string>>;
      readonly timeoutMs?: number | undefined;
    }
  | Wake
  | Scale
  | { readonly do: 'suspend'; readonly component?: string | undefined; readonly reason?: string | undefined }
  | { readonly do: 'resume'; readonly component?: string | undefined };

export interface Answer {
  readonly ok: boolean;
  /** The result, for stdout. */
  readonly output: string;
  /** Why it is not ok. */
  readonly error?: string | undefined;
  /** The same request may succeed later. */
  readonly retry?: true | undefined;
  /** The result as data, for `-o json` and the API. */
  readonly result?: object | undefined;
}

type Asked<Name> = Extract<Command, { do: Name }>;

const LOG_LINES = 2000;

export function carryOut(deployer: Deployer, command: Command, signal: AbortSignal): Promise<Answer> {
  switch (command.do) {
    case 'rollback':
      return deployer.engine.within(command.component, command.timeoutMs, () => rollback(deployer, command));
    case 'run':
      return runByHand(deployer, command, signal);
    case 'wake':
      return deployer.waker.wake(command, signal);
    case 'scale':
      return scale(deployer, command, signal);
    case 'suspend':
      return suspend(deployer, command);
    case 'resume':
      return resume(deployer, command);
    default:
      throw new UserError('The daemon does not know this request. Upgrade it to the version of this command.');
  }
}

function refuseSuspended({ engine }: Deployer, record: ComponentRecord): void {
  if (engine.isSuspended(record)) throw new UserError(`${record.name} is suspended. Run \`trueup resume\` first.`);
}

async function rollback(deployer: Deployer, { component, to, force }: Asked<'rollback'>): Promise<Answer> {
  const { engine, session } = deployer;
  const { records } = session;
  const record = records.named(component);
  refuseSuspended(deployer, record);
  const revisions = [...(records.stack.recent ?? []).map((each) => each.revision), records.stack.revision ?? ''];
  const { hash, revision, already } = await engine.queue.pause(
    (name) => name === component,
    async () => {
      const chosen = rollbackTarget(record, to, revisions);
      if (chosen.hash === record.released?.hash && !record.attempt) return { ...chosen, already: true };
      const stored = async (id: string | undefined): Promise<DesiredComponent | undefined> =>
        id === undefined ? undefined : records.storedRelease(component, id);
      const target = await stored(chosen.hash);
      if (!target)
        throw new UserError(
          `The release of ${component} at ${shortRevision(chosen.revision.id)} is no longer stored. Revert in git instead.`,
        );
      beginRollback(record, {
        target,
        revision: chosen.revision,
        current: await stored(record.released?.hash),
        inGit: engine.input.index.components.get(component) ?? (await stored(record.hold?.hash)),
        force: force ?? false,
      });
      engine.spendRetry(component);
      await records.save(record);
      engine.queue.mark(component, true);
      return { ...chosen, already: false };
    },
  );
  if (already) return { ok: true, output: `${component} is already at ${shortRevision(revision.id)}.` };
  await engine.queue.until(() => !engine.queue.isBusy(component));
  if (record.released?.hash === hash && !record.attempt && record.state !== 'failed') {
    return { ok: true, output: `${component} is back at ${shortRevision(revision.id)}.` };
  }
  return { ok: false, output: '', error: `${component}: ${engine.faults.get(component) ?? record.message}` };
}

async function runByHand(deployer: Deployer, command: Asked<'run'>, signal: AbortSignal): Promise<Answer> {
  const { job: name, env, timeoutMs } = command;
  const { engine, session } = deployer;
  const records = [...session.records.components.values()];
  const record = records.find((each) => each.released?.jobs.includes(name));
  const run = record && engine.runOn(record, signal);
  const job = (await run?.target(record?.released?.hash))?.jobs.find((each) => each.name === name);
  if (!record || !run || !job) {
    throw new UserError(
      `No released component has a job "${name}".${didYouMean(
        name,
        records.flatMap((each) => each.released?.jobs ?? []),
      )}`,
    );
  }
  const object = structuredClone(instanceOf(job, jobPrefix(record.name, name, undefined)));
  const main = containersOf(podSpec(object)).find((container) => container.name === name);
  // Kubernetes would expand $(NAME) in a value, and turn $$ into $.
  const extra = Object.entries(env).map(([variable, value]) => ({
    name: variable,
    value: value.replaceAll('$', () => '$$'),
  }));
  if (main)
    main.env = [...listAt(main, 'env').filter((entry) => !Object.hasOwn(env, stringAt(entry, 'name') ?? '')), ...extra];
  const context = { ...run.context(signal), ...(timeoutMs && { timeoutMs }) };
  const key = keyOf(object);
  deployer.report({
    type: 'step',
    component: record.name,
    verb: 'run',
    subject: `job ${name}`,
    reason: 'asked for by hand',
  });
  record.ended.push({ key, uid: (await createJob(context, job, object, name)) ?? '' });
  await run.save();
  const end = await awaitJobEnd(context, key);
  const pod = await lastPod(session, await session.cluster.get(refOf(object)));
  const output = pod ? session.redactor.clean(await logOf(session.cluster, pod, LOG_LINES)).trimEnd() : '';
  await collectJobs(context, false);
  await run.save();
  if (end.ended === 'succeeded') return { ok: true, output };
  return {
    ok: false,
    output,
    error: `${name} failed: ${end.ended === 'failed' ? end.why.split('\n')[0] : 'its Job was deleted'}`,
  };
}

async function suspend(deployer: Deployer, { component, reason }: Asked<'suspend'>): Promise<Answer> {
  const { records } = deployer.session;
  const affected = component ? [records.named(component)] : [...records.components.values()];
  await setSuspended(deployer, component, reason || 'suspended by hand');
  const stopped = affected.flatMap((record) => Object.values(record.stopped).map((each) => each.service));
  const note =
    stopped.length > 0 ? `\nAn upgrade is under way, so these stay stopped until then: ${stopped.join(', ')}.` : '';
  return {
    ok: true,
    output: `${component ?? records.place.stack} is suspended: nothing is changed or repaired until \`trueup resume\`.${note}`,
  };
}

async function resume(deployer: Deployer, { component }: Asked<'resume'>): Promise<Answer> {
  const { session, engine } = deployer;
  const { records } = session;
  if (component && records.stack.suspended !== undefined)
    throw new UserError('The whole stack is suspended. Run `trueup resume` with no component.');
  // Whoever suspended one component may be restoring its data, and the end of the stack's suspension is not theirs.
  const kept = [...records.components.values()]
    .filter(({ suspended }) => suspended !== undefined && records.stack.suspended !== undefined)
    .map(({ name }) => name);
  const all = new Set([...records.components.keys(), ...engine.input.index.components.keys()]);
  const names = component ? [records.named(component).name] : [...all].filter((name) => !kept.includes(name));
  const { components } = await preview(session, undefined, engine.input.revision.id, {
    only: names.filter((name) => !records.components.get(name)?.attempt),
  });
  const edits = components.flatMap(({ steps }) => steps.filter((step) => step.verb !== 'wait'));
  const lines = edits.map(
    ({ subject, reason, changes }) =>
      `  ${subject}: ${reason}${changes ? ` (${changes.map((change) => change.path).join(', ')})` : ''}`,
  );
  await setSuspended(deployer, component, undefined);
  for (const name of names) {
    if (records.components.get(name)?.suspended !== undefined) await setSuspended(deployer, name, undefined);
    if (engine.persistent) engine.queue.mark(name, false);
  }
  const what = edits.some(({ verb }) => verb === 'scale') ? 'hand edits and expired counts' : 'hand edits';
  const when = engine.persistent ? 'are now undone' : 'will be undone by the next sync';
  return {
    ok: true,
    output: [
      `${component ?? records.place.stack} is resumed.`,
      ...kept.map((name) => `${name} was suspended by itself, and stays so until \`trueup resume ${name}\`.`),
      ...(lines.length > 0 ? [`These ${what} ${when}:`, ...lines] : []),
    ].join('\n'),
  };
}

/** Resolves only when the runs that it concerns have stopped writing. */
async function setSuspended(
  deployer: Deployer,
  component: string | undefined,
  suspended: string | undefined,
): Promise<void> {
  const { records } = deployer.session;
  await deployer.engine.queue.pause(
    (name) => component === undefined || name === component,
    () =>
      component
        ? records.save(Object.assign(records.named(component), { suspended }))
        : records.saveStack({ suspended }),
  );
  await deployer.counts.settled();
  if (suspended)
    deployer.report({
      type: 'state',
      component: component ?? records.place.stack,
      state: 'suspended',
      message: suspended,
    });
}
