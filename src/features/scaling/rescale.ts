import { isRefusal } from '../../cluster/errors.ts';
import type { Run } from '../../controller/run.ts';
import { describeKey, keyKind, type ObjectKey, refOf } from '../../kube/object.ts';
import { losesPvcsWhenScaled } from '../../kube/workload.ts';
import { messageOf } from '../../lib/errors.ts';
import { numberAt } from '../../lib/json.ts';
import { passes } from '../../plan/live.ts';
import { AUTOSCALER } from '../../plan/phases.ts';
import type { ComponentRecord } from '../../plan/record.ts';
import { planRescaling, type Rescaling, type Situation, turnsOver } from '../../plan/scaling.ts';
import { scaleTarget } from '../../plan/stack-index.ts';
import type { DesiredObject } from '../../render/desired.ts';
import { applyObject } from '../../steps/apply.ts';
import { type Clients, StepFailure, trackedRef } from '../../steps/context.ts';

class WouldLosePvcs extends StepFailure {}

/**
 * Opens a component's turn: ends what has run out, and puts back a count that was set by a wake or an override.
 * Returns whether any count changed.
 */
export async function rescaleDue(run: Run): Promise<boolean> {
  const { host, record } = run;
  const now = Date.now();
  let changed = false;
  let refused = false;
  for (const rescaling of await planRescalings(host, record, now)) {
    run.signal.throwIfAborted();
    try {
      await rescale(run, rescaling);
      changed ||= rescaling.replicas !== undefined;
    } catch (error) {
      // A refusal must not keep the component from the release that may mend it.
      if (!(isRefusal(error) || error instanceof StepFailure)) throw error;
      const cause = host.redactor.clean(messageOf(error));
      const message =
        error instanceof WouldLosePvcs ? cause : `${describeKey(rescaling.key)} could not be scaled: ${cause}`;
      host.report({ type: 'error', message });
      refused = true;
    }
  }
  host.expiries.seen(record, now, refused);
  return changed;
}

/** It costs no request unless an override begins or ends. */
export async function planRescalings(
  clients: Clients,
  record: ComponentRecord,
  now: number,
  only?: ObjectKey,
): Promise<Rescaling[]> {
  const planned: Rescaling[] = [];
  for (const key of only ? [only] : Object.keys(record.objects)) {
    const tracked = record.objects[key];
    if (!tracked || !(tracked.override ?? tracked.demand ?? clients.cache.get(key)?.onDemand)) continue;
    const applied = turnsOver(tracked, now) ? await lastApplied(clients, record, key) : {};
    const live = clients.cache.get(key);
    const rescaling = planRescaling({ record, key, live, healthy: passes(live), now, ...applied });
    if (rescaling) planned.push(rescaling);
  }
  return planned;
}

/** Halfway through a release, some objects are the new version's and some the old one's. */
export async function lastApplied(
  { records, cache }: Clients,
  record: ComponentRecord,
  key: ObjectKey,
): Promise<Pick<Situation, 'workload' | 'autoscaler'>> {
  const hashes = [record.attempt?.hash, record.released?.hash].filter((hash) => hash !== undefined);
  const releases = await Promise.all(hashes.map((hash) => records.storedRelease(record.name, hash)));
  const scales = (each: DesiredObject): boolean => keyKind(each.key) === AUTOSCALER && scaleTarget(each.object) === key;
  const candidates = releases
    .flatMap((release) => release?.objects ?? [])
    .filter((each) => each.key === key || scales(each));
  await cache.observe(candidates.map(({ object }) => refOf(object)));
  const applied = candidates.filter((each) => cache.get(each.key)?.applied === each.hash);
  return { workload: applied.find((each) => each.key === key), autoscaler: applied.find(scales) };
}

/** Undefined for one that only keeps the books. */
export function describeRescaling({
  key,
  replicas,
  autoscaler,
  reason,
}: Rescaling): { verb: string; subject: string; reason: string } | undefined {
  if (replicas !== undefined) return { verb: 'scale', subject: `${describeKey(key)} to ${replicas}`, reason };
  return autoscaler && { verb: 'update', subject: describeKey(autoscaler.key), reason };
}

/** Kubernetes may delete a StatefulSet's claims with its pods, so such a count never falls unless git says so. */
export async function refusalOf(
  { cluster }: Clients,
  record: ComponentRecord,
  { key, replicas, reason }: Rescaling,
): Promise<StepFailure | undefined> {
  if (replicas === undefined || keyKind(key) !== 'apps/StatefulSet') return undefined;
  const workload = await cluster.get(trackedRef(record, key));
  const count = numberAt(workload, 'spec', 'replicas') ?? 0;
  if (!workload || replicas >= count || !losesPvcsWhenScaled(workload)) return undefined;
  const cause = `it stays at ${count}, since scaling it to ${replicas} (${reason}) would delete its claims.`;
  return new WouldLosePvcs('rejected', key, `${cause} Release it with whenScaled: Retain.`);
}

export async function rescale(run: Run, rescaling: Rescaling): Promise<void> {
  const { host, record } = run;
  const { key, replicas, autoscaler, after } = rescaling;
  const refusal = await refusalOf(host, record, rescaling);
  if (refusal) throw refusal;
  const description = describeRescaling(rescaling);
  if (description) host.report({ type: 'step', component: record.name, ...description });
  if (autoscaler) {
    const kept = autoscaler.volatile ?? [];
    const action = { do: 'apply', desired: autoscaler, change: 'update', kept, baseline: undefined } as const;
    await applyObject(run.context(run.signal), action);
  }
  if (replicas !== undefined)
    await host.cache.through(key, () =>
      host.cluster.patch(trackedRef(record, key), { spec: { replicas } }, { urgent: true }),
    );
  const tracked = record.objects[key];
  if (!tracked || Object.keys(after).length === 0) return;
  Object.assign(tracked, after);
  await run.save();
}
