import { setTimeout as sleep } from 'node:timers/promises';
import { type KubeObject, keyRef, type ObjectKey, refOf } from '../kube/object.ts';
import { losesPvcsWhenScaled, podSpec } from '../kube/workload.ts';
import { pauses } from '../lib/backoff.ts';
import { formatDuration } from '../lib/duration.ts';
import { at, listAt, numberAt, recordAt } from '../lib/json.ts';
import type { Stopped } from '../plan/record.ts';
import type { Start } from '../plan/step.ts';
import { type StepContext, StepFailure, trackedRef } from './context.ts';
import { hasEnded, podsOf } from './pods.ts';

/** A DaemonSet has no count, so it is stopped by asking for a node label that no node has. */
const NO_NODE = 'trueup.dev/stopped';

/** Stops a service and waits until its pods are gone. How to start it again is recorded first. */
export async function stopService(
  context: StepContext,
  key: ObjectKey,
  apiVersion: string,
  service: string,
): Promise<void> {
  const { cluster, cache, record, signal, timeoutMs } = context;
  const ref = keyRef(key, apiVersion);
  const workload = await cache.fetch(ref);
  if (!workload) return;
  if (losesPvcsWhenScaled(workload)) {
    const remedy = 'Take it out of the stop step, or first release it with whenScaled: Retain.';
    throw new StepFailure('rollout', key, `stopping it would delete its claims. ${remedy}`);
  }
  const suspended = at(workload, 'spec', 'suspend') === true;
  record.stopped[key] ??= { service, apiVersion, replicas: numberAt(workload, 'spec', 'replicas'), suspended };
  await context.records.save(record);
  await cache.through(key, () => cluster.patch(ref, { spec: stopping(workload) }));
  const began = performance.now();
  for (const pause = pauses(50, 2000); ; ) {
    await sleep(pause.next().value, undefined, { signal });
    const left = await stillRunning(context, await cache.fetch(ref, signal));
    if (left.length === 0) return context.explain(key);
    const names = left.slice(0, 3).join(', ');
    if (performance.now() - began > timeoutMs)
      throw new StepFailure('rollout', key, `not stopped after ${formatDuration(timeoutMs)}: ${names}`);
    if (performance.now() - began > 1000) context.explain(key, `stopping: ${names}`);
  }
}

export async function startService(
  { cluster, cache, record, records, deadlines }: StepContext,
  action: Start,
): Promise<void> {
  const stopped = record.stopped[action.key];
  if (!stopped) return;
  const workload = await cache.fetch(trackedRef(record, action.key));
  const spec = workload && starting(workload, stopped, action);
  if (spec) await cache.through(action.key, () => cluster.patch(refOf(workload), { spec }));
  deadlines.delete(action.key);
  delete record.stopped[action.key];
  await records.save(record);
}

function stopping(workload: KubeObject): unknown {
  if (workload.kind === 'CronJob') return { suspend: true };
  return workload.kind === 'DaemonSet'
    ? { template: { spec: { nodeSelector: { [NO_NODE]: 'true' } } } }
    : { replicas: 0 };
}

/** Undefined when the apply of its new version has started it already. */
function starting(workload: KubeObject, stopped: Stopped, { desired, autoscaled }: Start): object | undefined {
  if (workload.kind === 'CronJob') return { suspend: at(desired?.object, 'spec', 'suspend') ?? stopped.suspended };
  if (workload.kind === 'DaemonSet') {
    const selector = recordAt(podSpec(workload), 'nodeSelector') ?? {};
    if (!(NO_NODE in selector)) return undefined;
    const unwanted = desired ? Object.keys(selector) : [NO_NODE];
    const wanted = desired && recordAt(podSpec(desired.object), 'nodeSelector');
    return {
      template: { spec: { nodeSelector: { ...Object.fromEntries(unwanted.map((name) => [name, null])), ...wanted } } },
    };
  }
  const replicas = (autoscaled ? undefined : numberAt(desired?.object, 'spec', 'replicas')) ?? stopped.replicas;
  return numberAt(workload, 'spec', 'replicas') === 0 && replicas ? { replicas } : undefined;
}

async function stillRunning({ cluster, signal }: StepContext, workload: KubeObject | undefined): Promise<string[]> {
  if (!workload) return [];
  if (workload.kind === 'CronJob')
    return listAt(workload, 'status', 'active').map((job) => `Job ${String(at(job, 'name'))}`);
  // Until its controller has seen the change, it may still create a pod.
  if (numberAt(workload, 'status', 'observedGeneration') !== workload.metadata.generation)
    return ['its controller has not reacted'];
  const pods = await podsOf(cluster, workload, signal);
  return pods.filter((pod) => !hasEnded(pod)).map((pod) => `pod ${pod.metadata.name}`);
}
