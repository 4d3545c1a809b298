import { disownEntries } from '../features/consul/feature.ts';
import { describeKey } from '../kube/object.ts';
import { listSome } from '../lib/text.ts';
import { awaitsInstall } from '../plan/consul.ts';
import { isOurs, planPrune } from '../plan/prune.ts';
import { hasRemains } from '../plan/record.ts';
import { collectJobs, planCollection } from './collect.ts';
import { type Result, resultOf } from './result.ts';
import type { Run } from './run.ts';

/** Phase 7. Returns an ending only when something that should go is still there. */
export async function prune(run: Run): Promise<Result | undefined> {
  const { host, record } = run;
  const { input, pruning } = host;
  if (!pruning.active) return undefined;
  for (const [key, tracked] of Object.entries(record.objects)) {
    if (input.index.objects.has(key) || isOurs(host.stack, tracked, input.live(key))) continue;
    delete record.objects[key];
    run.dirty = true;
  }
  disownEntries(run, input);
  const result = await run.execute(planPrune(input, record, pruning), { bestEffort: true });
  if (result.ended !== 'done') return resultOf(result, 'failed');
  const held = Object.keys(record.objects).filter((key) => pruning.held.has(key));
  if (held[0]) {
    const names = listSome(held.map(describeKey), 20);
    return { state: 'blocked', message: `Deletions are held: ${pruning.held.get(held[0])}.\nHeld: ${names}` };
  }
  if (record.attempt && input.index.components.has(record.name)) return undefined;
  const ended = record.ended.length;
  await collectJobs(run.context(run.signal), !input.index.components.has(record.name));
  run.dirty ||= record.ended.length !== ended;
  const collected = await run.execute(await planCollection(host, input, record), { bestEffort: true });
  return collected.ended === 'done' ? undefined : resultOf(collected, 'failed');
}

export async function remove(run: Run): Promise<Result> {
  const { host, record } = run;
  if (!host.pruning.active && hasRemains(record)) {
    const why =
      host.input.broken.size > 0 ? 'nothing is deleted while a component has errors' : 'prune.enabled is false';
    return { state: host.input.broken.size > 0 ? 'blocked' : 'healthy', message: `it left git, but ${why}` };
  }
  // A component that is being installed may be this one under a new name, and should serve before this one goes.
  const others = host.options.noWait || host.input.overrides.only ? [] : [...host.input.index.components.keys()];
  const reason = run.closed(
    others.map((component) => ({
      on: awaitsInstall(host.input, component) ? 'let-go' : 'installed',
      component,
    })),
  );
  if (reason) return { state: 'blocked', message: reason };
  const ending = await prune(run);
  if (ending) return ending;
  return { state: 'healthy', message: 'removed' };
}
