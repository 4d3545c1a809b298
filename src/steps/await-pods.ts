import type { KubeObject } from '../kube/object.ts';
import { numberAt } from '../lib/json.ts';
import type { ActionOf } from '../plan/step.ts';
import type { StepHandler } from './context.ts';
import { trackedRef } from './context.ts';

const PATIENCE_MS = 10_000;

/**
 * Waits until a workload's controller has made a pod of its new version, so that a webhook which matches its own pods
 * does not keep them from being made. It never fails: the wait for health tells why there is no pod.
 */
export const awaitPodsStep: StepHandler<ActionOf<'await-pods'>> = {
  writes: false,
  async run({ cache, clock, record, signal }, { key }) {
    for (const deadline = clock.elapsed() + PATIENCE_MS; clock.elapsed() < deadline; ) {
      const workload = await cache.fetch(trackedRef(record, key), signal);
      if (!workload || hasNewPod(workload)) return;
      await cache.changed([key], 1000, signal);
    }
  },
};

function hasNewPod(workload: KubeObject): boolean {
  const count = (name: string): number => numberAt(workload, 'status', name) ?? 0;
  const isSeen = count('observedGeneration') >= (numberAt(workload, 'metadata', 'generation') ?? 0);
  const wantsNone = numberAt(workload, 'spec', 'replicas') === 0;
  return isSeen && (wantsNone || count('updatedReplicas') + count('updatedNumberScheduled') > 0);
}
