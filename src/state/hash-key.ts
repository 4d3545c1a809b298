import { randomBytes } from 'node:crypto';
import type { Cluster } from '../cluster/cluster.ts';
import { type KubeObject, refOf } from '../kube/object.ts';
import { UserError } from '../lib/errors.ts';
import { stringAt } from '../lib/json.ts';
import { PASSWORDS, RECORD_LABEL, stateLabels, stateName, stateSelector } from './names.ts';
import type { Records } from './records.ts';

/** The stack's hash key. With `create`, the first call makes it; without, a throwaway key stands in until then. */
export async function loadHashKey(cluster: Cluster, records: Records, create: boolean): Promise<Buffer> {
  const { stack, namespace } = records.ref;
  const metadata = { name: stateName(stack, 'key'), namespace, labels: stateLabels(stack, 'key') };
  const secret = { apiVersion: 'v1', kind: 'Secret', metadata, immutable: true };
  const keyIn = (object: KubeObject | undefined): Buffer =>
    Buffer.from(stringAt(object, 'data', 'key') ?? '', 'base64');
  const found = await cluster.get(refOf(secret));
  if (keyIn(found).length > 0) return keyIn(found);
  if (found || records.components.size > 0) {
    throw new UserError(
      `Secret ${namespace}/${metadata.name}, the stack's hash key, is missing. A new key would restart every service, so restore it from a backup. To accept the restarts, delete the records: kubectl -n ${namespace} delete configmap,secret -l '${stateSelector(stack)},${RECORD_LABEL.part}!=${PASSWORDS}'`,
    );
  }
  const key = randomBytes(32);
  return create ? keyIn(await cluster.createOnce({ ...secret, data: { key: key.toString('base64') } })) : key;
}
