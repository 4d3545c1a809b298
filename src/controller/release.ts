import { blockedBy, checkConsul, mustNotStall, probeWrites } from '../features/consul/feature.ts';
import type { ObjectKey } from '../kube/object.ts';
import { UserError } from '../lib/errors.ts';
import { wantedEntries } from '../plan/consul.ts';
import { upfrontGates } from '../plan/gates.ts';
import { passes } from '../plan/live.ts';
import { optionalSteps } from '../plan/no-wait.ts';
import { planComponent } from '../plan/planner.ts';
import type { Attempt } from '../plan/record.ts';
import { dependenciesOf } from '../plan/stack-index.ts';
import type { Step } from '../plan/step.ts';
import { describeAttempt, recordFailure, recordIntent, recordSuccess } from '../plan/transitions.ts';
import type { DesiredComponent } from '../render/desired.ts';
import type { StepFailure } from '../steps/context.ts';
import { learnReleasedSecrets, observe } from './observe.ts';
import { preflight } from './preflight.ts';
import { type Result, resultOf } from './result.ts';
import type { Run } from './run.ts';

/** What follows an attempt. */
export type Sequel =
  /** The record has moved on: choose a course again. */
  | { readonly next: 'choose' }
  /** `keep`: nothing of the attempt was applied, so the last release is still the one to repair. */
  | { readonly next: 'keep' | 'prune' | 'end'; readonly ending: Result };

const now = (): string => new Date().toISOString();

/** Carries out a release or a rollback, from wherever the record says that it stands. */
export async function release(run: Run, attempt: Attempt): Promise<Sequel> {
  const { host, record } = run;
  const fresh = record.attempt === undefined;
  const rollback = attempt.kind === 'rollback';
  await learnReleasedSecrets(host, record);
  const target = await run.target(attempt.hash);
  if (!target) return lost(run, attempt);
  const waits = fresh && record.released ? run.closed(upfrontGates(run.input, target)) : undefined;
  if (waits) return { next: 'keep', ending: { state: 'blocked', message: waits } };

  if (target !== run.input.index.components.get(record.name))
    run.input = await observe(host, run.input, record, target);
  const troubles = rollback ? [] : await checkConsul(run, target);
  const steps = await planOrRefuse(run, attempt, target);
  if ('state' in steps) return refuse(run, attempt, steps);
  const resumed = record.attempt === attempt;
  if (!resumed && attempt.kind === 'upgrade' && mustNotStall(steps)) {
    const obstacles = troubles.length > 0 ? troubles : await probeWrites(run, steps);
    if (obstacles.length > 0) return refuse(run, attempt, blockedBy(run, obstacles));
  }

  run.signal.throwIfAborted();
  recordIntent(record, attempt, steps, now());
  // The hold now stands or is gone for good; a retry must not lift the one that this attempt may earn.
  run.input = { ...run.input, overrides: { ...run.input.overrides, retry: false } };
  host.spendRetry(record.name);
  // Another try at a Consul that is still away is no progress.
  const stalled = resumed && record.state === 'blocked' && steps.some(({ action }) => action.do === 'consul');
  if (!stalled) run.note({ state: 'progressing', message: describeAttempt(attempt) });
  await Promise.all([host.records.storeRelease(target), run.save()]);

  const omit = host.options.noWait && !rollback && !hasDependents(run) ? optionalSteps(steps) : undefined;
  const result = await run.execute(steps, {
    bestEffort: rollback || attempt.kind === 'install',
    omit,
    waiting: 'progressing',
  });
  run.dirty = true;
  run.tidy = true;
  if (result.ended === 'blocked') return { next: 'end', ending: resultOf(result, 'failed') };
  if (result.ended === 'failed') return fail(run, attempt, target, result.failures, fresh);
  if (omit && leavesOpen(run, attempt, omit))
    return { next: 'prune', ending: { state: 'progressing', message: 'applied; nobody waited for its health' } };
  recordSuccess(record, attempt, target, run.input.index, now());

  return { next: 'choose' };
}

async function planOrRefuse(
  { host, input, record }: Run,
  attempt: Attempt,
  target: DesiredComponent,
): Promise<readonly Step[] | Result> {
  let steps: readonly Step[];
  try {
    steps = planComponent({ input, record, target, attempt, pruning: host.pruning });
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    return { state: 'failed', message: error.message, again: true };
  }
  const [refusal, ...more] = record.attempt === attempt ? [] : await preflight(host, input, steps);
  return refusal ? resultOf({ ended: 'failed', failures: [refusal, ...more] }, 'failed') : steps;
}

/** A commit that cannot start does not take over, so what was under way goes on to its end, or to its rollback. */
async function refuse(run: Run, attempt: Attempt, ending: Result): Promise<Sequel> {
  const { attempt: open, hold, stopped, name } = run.record;
  if (!open) return { next: 'keep', ending };
  const unfinished =
    open.kind === 'rollback' || (!hold && (open.kind === 'upgrade' || Object.keys(stopped).length > 0));
  if (open === attempt || !unfinished) return { next: 'end', ending };
  run.host.report({ type: 'error', message: `${name}: ${ending.message}` });
  const sequel = await release(run, open);
  return sequel.next === 'choose'
    ? sequel
    : { next: 'end', ending: { ...ending, message: `${ending.message}\n${sequel.ending.message}` } };
}

function hasDependents({ input, record }: Run): boolean {
  return [...input.index.components.values()].some((other) => dependenciesOf(other).includes(record.name));
}

function leavesOpen({ input }: Run, attempt: Attempt, omitted: ReadonlySet<Step>): boolean {
  const actions = [...omitted].map((step) => step.action).filter((action) => action.do !== 'join');
  const keys: ObjectKey[] = actions.flatMap((action) => (action.do === 'wait' ? [action.key] : []));
  // With a test still to run, health alone does not make it a release.
  attempt.unconfirmed = keys.length === actions.length ? keys : undefined;
  return !attempt.unconfirmed?.every((key) => passes(input.live(key)));
}

async function fail(
  run: Run,
  attempt: Attempt,
  target: DesiredComponent,
  failures: readonly [StepFailure, ...StepFailure[]],
  fresh: boolean,
): Promise<Sequel> {
  const { record, input } = run;
  const ending = resultOf({ ended: 'failed', failures }, 'failed');
  if (fresh && record.released && !run.wrote && failures.every((failure) => failure.kind === 'rejected')) {
    record.attempt = undefined;
    return { next: 'keep', ending };
  }
  const previous =
    target.rollback && record.released?.hash !== attempt.hash ? await run.target(record.released?.hash) : undefined;
  const services = new Set(
    previous?.services.flatMap(({ key, liveFiles = [] }) => [key, ...liveFiles.map(({ source }) => source)]),
  );
  const moved =
    previous !== undefined &&
    (previous.objects.some(({ key, hash }) => services.has(key) && input.live(key)?.applied !== hash) ||
      wantedEntries(input.index, previous).some(({ entry }) => record.consul?.[entry.id]?.hash !== entry.hash));
  const step = failures.find((failure) => failure.step)?.step;
  recordFailure(
    record,
    attempt,
    {
      message: ending.message,
      step,
      byJob: failures.some(({ kind }) => kind === 'job'),
      restorable: previous !== undefined,
      moved,
    },
    now(),
  );
  if (!record.hold) return { next: 'end', ending };
  run.host.report({ type: 'error', message: `${record.name}: ${ending.message}` });
  await run.save();
  return { next: 'choose' };
}

/** The stored release of an open attempt is gone, and git no longer has it either. */
function lost({ record, input }: Run, attempt: Attempt): Sequel {
  const message = `The stored copy of the release ${describeAttempt(attempt)} is missing.`;
  if (attempt.kind !== 'rollback')
    return { next: 'end', ending: { state: 'failed', message: input.broken.get(record.name) ?? message } };
  recordFailure(record, attempt, { message, restorable: false, moved: false }, now());
  return { next: 'choose' };
}
