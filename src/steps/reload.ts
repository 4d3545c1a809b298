import { ANNOTATION } from '../kube/names.ts';
import { type KubeObject, type ObjectKey, refOf } from '../kube/object.ts';
import { pauses } from '../lib/backoff.ts';
import { sleep } from '../lib/clock.ts';
import { numberAt, stringAt } from '../lib/json.ts';
import type { Mutable } from '../lib/mutable.ts';
import type { ComponentRecord } from '../plan/record.ts';
import type { NoteFiles, Reload } from '../plan/step.ts';
import { amendObject } from '../plan/transitions.ts';
import { type StepContext, StepFailure, type StepHandler, trackedRef } from './context.ts';
import { evictPod } from './evict.ts';
import { isLiving, isReady, podsOf } from './pods.ts';
import { canBeTold, hurry, reloadPod } from './reload-pod.ts';
import { awaitHealth } from './wait.ts';

export const noteFilesStep: StepHandler<NoteFiles> = {
  writes: false,
  async run(context, { key, loaded }) {
    const pods = (loaded?.changed.length ? await livingPods(context, key) : []).map(uidOf);
    await context.records.update(context.record.name, (draft) =>
      amendObject(draft, key, { loaded: loaded && { ...loaded, pods } }),
    );
  },
  assume: ({ record }, { key, loaded }) => amendObject(record, key, { loaded: loaded && { ...loaded, pods: [] } }),
};

export const reloadStep: StepHandler<Reload> = {
  writes: ({ rolls }) => !rolls,
  run: reloadService,
  assume: ({ record }, action) => recordReloaded(record, action),
};

function recordReloaded({ objects }: Mutable<ComponentRecord>, { key, template }: Reload): void {
  Object.assign(objects[key]?.loaded ?? {}, { changed: [], pods: [], template });
}

/**
 * Tells the pods on record of the changed files, one after another. A ready pod is touched only while the workload is
 * healthy, so a change that breaks pods breaks one.
 */
async function reloadService(context: StepContext, action: Reload): Promise<void> {
  const { record, records } = context;
  const { key, files, rolls } = action;
  if (!record.objects[key]?.loaded) return;
  const untold = async (): Promise<KubeObject[]> =>
    (await livingPods(context, key)).filter((pod) => record.objects[key]?.loaded?.pods.includes(uidOf(pod)));
  if (!rolls) {
    const pods = await untold();
    await Promise.all(pods.map((pod) => hurry(context, pod)));
    // These may be waiting for just this change. One that has not started yet has its turn with the ready ones.
    for (const pod of pods)
      if (!isReady(pod) && files.every((file) => canBeTold(pod, file))) await tell(context, action, pod);
  }
  if (files.some(({ command }) => command)) {
    await awaitWhole(context, key);
    for (const listed of await untold()) {
      const pod = await stillLiving(context, listed);
      if (!pod) continue;
      const restarted = await tell(context, action, pod);
      await (restarted ? awaitWhole : awaitHealth)(context, key);
    }
  }
  await records.update(record.name, (draft) => recordReloaded(draft, action));
}

/** Returns whether the pod had to be restarted. */
async function tell(context: StepContext, { key, files }: Reload, pod: KubeObject): Promise<boolean> {
  const trouble = await reloadPod(context, pod, files, (message) => context.explain(key, message));
  // A pod that was scaled away meanwhile needs no restart, which could hit the one that is left.
  const failure = trouble && (await stillLiving(context, pod)) ? trouble : undefined;
  if (failure) {
    context.explain(key, `restarting pod ${pod.metadata.name} in place of a reload: ${failure}`);
    await restart(context, key, pod, failure);
  } else context.explain(key);
  await context.records.update(context.record.name, ({ objects }) => {
    const loaded = objects[key]?.loaded;
    if (loaded) loaded.pods = loaded.pods.filter((uid) => uid !== uidOf(pod));
  });
  return failure !== undefined;
}

async function restart(context: StepContext, key: ObjectKey, pod: KubeObject, failure: string): Promise<void> {
  const { cluster, cache, clock, record, timeoutMs, signal } = context;
  const ref = trackedRef(record, key);
  const workload = await cache.fetch(ref, signal);
  const isAlone = numberAt(workload, 'spec', 'replicas') === 1;
  if (isAlone && stringAt(workload, 'spec', 'strategy', 'type') === 'RollingUpdate') {
    // A rollout starts the successor first. The stamp is the pod's, so doing this again restarts nothing.
    const template = { metadata: { annotations: { [ANNOTATION.replaced]: uidOf(pod) } } };
    await cache.through(key, () => cluster.patch(ref, { spec: { template } }));
    return;
  }
  const refusal = await evictPod(cluster, pod, clock.elapsed() + timeoutMs, signal);
  if (refusal)
    throw new StepFailure('rollout', key, `pod ${pod.metadata.name}: ${failure}. It cannot be restarted: ${refusal}`);
}

/** Waits for health, but first for the status to catch up: it may still count a pod that has just been evicted. */
async function awaitWhole(context: StepContext, key: ObjectKey): Promise<void> {
  const { cluster, cache, clock, record, timeoutMs, signal } = context;
  const deadline = clock.elapsed() + timeoutMs;
  for (const pause = pauses(100, 2000); ; ) {
    const workload = await cache.fetch(trackedRef(record, key), signal);
    const counted = numberAt(workload, 'status', 'readyReplicas') ?? numberAt(workload, 'status', 'numberReady') ?? 0;
    const pods = workload ? await podsOf(cluster, workload, signal) : [];
    if (pods.filter((pod) => isLiving(pod) && isReady(pod)).length >= counted) break;
    if (clock.elapsed() >= deadline) throw new StepFailure('rollout', key, 'its status counts pods that are not ready');
    await sleep(clock, pause.next().value, signal);
  }
  await awaitHealth(context, key);
}

async function livingPods({ cluster, record, signal }: StepContext, key: ObjectKey): Promise<KubeObject[]> {
  const workload = await cluster.get(trackedRef(record, key), signal);
  return workload ? (await podsOf(cluster, workload, signal)).filter(isLiving) : [];
}

async function stillLiving({ cluster, signal }: StepContext, listed: KubeObject): Promise<KubeObject | undefined> {
  const pod = await cluster.get(refOf(listed), signal);
  return pod && uidOf(pod) === uidOf(listed) && isLiving(pod) ? pod : undefined;
}

function uidOf(pod: KubeObject): string {
  return pod.metadata.uid ?? '';
}
