import { isRefusal } from '../cluster/errors.ts';
import { keyOf, keyRef, type ObjectKey, refOf } from '../kube/object.ts';
import { bytesOf } from '../kube/quantity.ts';
import { at } from '../lib/json.ts';
import { type Growth, SIZE } from '../plan/pvcs.ts';
import { type StepContext, StepFailure } from './context.ts';

/** Makes a StatefulSet's claims as big as git says. None is ever made smaller. */
export async function growPvcs(
  { cluster, redactor }: StepContext,
  key: ObjectKey,
  growth: readonly Growth[],
): Promise<void> {
  const { namespace, name } = keyRef(key, '');
  for (const claim of await cluster.list({ apiVersion: 'v1', kind: 'PersistentVolumeClaim', namespace })) {
    const stem = claim.metadata.name.replace(/-\d+$/, '');
    const storage = growth.find(({ template }) => stem === `${template}-${name}` && stem !== claim.metadata.name)?.size;
    // An unbound claim cannot be resized. It is grown after the rollout that binds it.
    if (!(bytesOf(storage) > bytesOf(at(claim, ...SIZE))) || at(claim, 'status', 'phase') !== 'Bound') continue;
    try {
      await cluster.patch(refOf(claim), { spec: { resources: { requests: { storage } } } });
    } catch (error) {
      if (!isRefusal(error)) throw error;
      throw new StepFailure('rejected', keyOf(claim), `it cannot grow: ${redactor.clean(error.message)}`);
    }
  }
}
