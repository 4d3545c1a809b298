import { isRefusal } from '../cluster/errors.ts';
import { type KubeObject, keyKind, refOf } from '../kube/object.ts';
import { bodyOf } from '../plan/body.ts';
import { whyKept } from '../plan/guards.ts';
import { JOB, STATEFUL_SET } from '../plan/phases.ts';
import type { Apply } from '../plan/step.ts';
import type { DesiredObject } from '../render/desired.ts';
import { type Clients, type StepContext, StepFailure } from './context.ts';
import { dataOwners } from './data-owners.ts';
import { deleteAndAwait } from './delete.ts';
import { awaitJobEnd } from './job-watch.ts';
import { selectorOf } from './pods.ts';
import { isPortTaken, mayRecreate, rejected } from './rejection.ts';

/** Clears the way for an object whose immutable field changes. It never takes data along. */
export async function replace(context: StepContext, action: Apply): Promise<void> {
  const { key, object } = action.desired;
  const refusal = await whyNotReplaced(context, action.desired);
  if (refusal) throw refusal;
  await assertCreatable(context, action);
  if (keyKind(key) === JOB) await awaitJobEnd(context, key, { abandonIfStuck: true });
  // A StatefulSet may own its PVCs. Orphaned, they and its pods stay, and the new one adopts them.
  await deleteAndAwait(context, refOf(object), keyKind(key) === STATEFUL_SET ? 'Orphan' : 'Foreground');
  await clearStrandedPods(context, action.desired);
}

export async function whyNotReplaced(
  clients: Clients,
  { key, origin }: DesiredObject,
): Promise<StepFailure | undefined> {
  const { stack, cache } = clients;
  const live = cache.get(key);
  if (!live || keyKind(key) === STATEFUL_SET) return undefined;
  // Git asks for the replacement of whatever has this name, so it counts as ours.
  const tracked = { apiVersion: '', uid: live.uid };
  const kept = whyKept({ key, stack, tracked, live, dataOwners: await dataOwners(clients, [key]) }, [
    'marked',
    'adopted',
  ]);
  const remedy = 'Put the old value back, or save the data and delete it by hand.';
  const reason = `an immutable field changes, but ${kept?.reason}, so trueup does not replace it. ${remedy} (${origin})`;
  return kept && new StepFailure('rejected', key, reason, { origin });
}

/** A replaced StatefulSet with another selector cannot adopt the orphaned pods, and they hold the names that it needs. */
export async function clearStrandedPods({ cluster, signal }: StepContext, desired: DesiredObject): Promise<void> {
  const { key, object } = desired;
  if (keyKind(key) !== STATEFUL_SET || !mayRecreate(desired)) return;
  const { name, namespace } = object.metadata;
  const scope = { apiVersion: 'v1', kind: 'Pod', namespace };
  const isOrphan = ({ metadata }: KubeObject): boolean =>
    !metadata.ownerReferences?.length && metadata.name.replace(/-\d+$/, '') === name;
  const orphans = (labelSelector: string): Promise<KubeObject[]> =>
    cluster.list(scope, { labelSelector, signal }, isOrphan);
  const adoptable = new Set((await orphans(selectorOf(object))).map(({ metadata }) => metadata.uid));
  for (const pod of await orphans('statefulset.kubernetes.io/pod-name'))
    if (!adoptable.has(pod.metadata.uid)) await cluster.delete(refOf(pod), pod.metadata.uid);
}

/** The server checks a new object before it looks for the name, so "already exists" means that it is valid. */
async function assertCreatable({ cluster, redactor }: StepContext, action: Apply): Promise<void> {
  try {
    await cluster.create(bodyOf(action), { dryRun: true });
  } catch (error) {
    if (!isRefusal(error)) throw error;
    if (error.status !== 409 && !isPortTaken(error)) throw rejected(action.desired, error, redactor);
  }
}
