import { isRefusal } from '../cluster/errors.ts';
import { keyOf, keyRef, refOf } from '../kube/object.ts';
import { bytesOf } from '../kube/quantity.ts';
import { at } from '../lib/json.ts';
import { SIZE } from '../plan/pvcs.ts';
import type { ActionOf } from '../plan/step.ts';
import { type StepContext, StepFailure, type StepHandler } from './context.ts';

export const growStep: StepHandler<ActionOf<'grow'>> = { writes: true, run: growPvcs };

/** Makes a StatefulSet's PVCs as big as git says. None is ever made smaller. */
async function growPvcs({ cluster, redactor }: StepContext, { key, growth }: ActionOf<'grow'>): Promise<void> {
  const { namespace, name } = keyRef(key, '');
  for (const pvc of await cluster.list({ apiVersion: 'v1', kind: 'PersistentVolumeClaim', namespace })) {
    const stem = pvc.metadata.name.replace(/-\d+$/, '');
    const storage = growth.find(({ template }) => stem === `${template}-${name}` && stem !== pvc.metadata.name)?.size;
    // An unbound PVC cannot be resized. It is grown after the rollout that binds it.
    if (!(bytesOf(storage) > bytesOf(at(pvc, ...SIZE))) || at(pvc, 'status', 'phase') !== 'Bound') continue;
    try {
      await cluster.patch(refOf(pvc), { spec: { resources: { requests: { storage } } } });
    } catch (error) {
      if (!isRefusal(error)) throw error;
      throw new StepFailure('rejected', keyOf(pvc), `it cannot grow: ${redactor.clean(error.message)}`);
    }
  }
}
