// A claim is one Service, which owns the claimed pods. Nothing else records it, so nothing can fall out of step.

import type { Cluster } from '../../cluster/cluster.ts';
import { hasStatus, unless } from '../../cluster/errors.ts';
import { type KubeObject, type ObjectRef, refOf } from '../../kube/object.ts';
import { POOL_ANNOTATION, POOL_LABEL } from '../../kube/pool.ts';
import { UserError } from '../../lib/errors.ts';
import { DNS_LABEL } from '../../stack/schema/scalars.ts';
import type { Clients } from '../../steps/context.ts';

/** All that claims need. They are not the stack's objects, so no Lease is among it. */
export type PoolClients = Pick<Clients, 'stack' | 'cluster' | 'records'>;

export class NoSuch extends UserError {}

export const SERVICE = { apiVersion: 'v1', kind: 'Service' } as const;
export const POD = { apiVersion: 'v1', kind: 'Pod' } as const;

export function claimSelector(stack: string): string {
  return `${POOL_LABEL.claimOf}=${stack}`;
}

export function isFinished({ metadata }: KubeObject): boolean {
  return metadata.annotations?.[POOL_ANNOTATION.unfinished] === undefined;
}

export function createdAt({ metadata }: KubeObject): number {
  return Date.parse(metadata.creationTimestamp ?? '');
}

/** Infinity for a claim with no TTL, or with one that was edited into nonsense. */
export function endOf(claim: KubeObject): number {
  const seconds = claim.metadata.annotations?.[POOL_ANNOTATION.lifetime] ?? '';
  return /^\d{1,10}$/.test(seconds) ? createdAt(claim) + Number(seconds) * 1000 : Infinity;
}

export function isOwnedBy(pod: KubeObject, claim: KubeObject): boolean {
  return pod.metadata.ownerReferences?.some(({ uid }) => uid === claim.metadata.uid) ?? false;
}

/** A user's text as a message shows it. */
export function quoted(text: string): string {
  return JSON.stringify(text.slice(0, 80));
}

/** Asks each namespace that has had a pool. One that the stack has left may refuse, and must not block the others. */
async function inNamespaces<T>({ records }: PoolClients, ask: (namespace: string) => Promise<T>): Promise<T[]> {
  const outcomes = await Promise.allSettled((records.stack.poolNamespaces ?? []).map(ask));
  const answers = outcomes.flatMap((outcome) => (outcome.status === 'fulfilled' ? [outcome.value] : []));
  for (const outcome of outcomes)
    if (outcome.status === 'rejected' && (answers.length === 0 || !hasStatus(outcome.reason, 403)))
      throw outcome.reason;
  return answers;
}

/** What is no valid name is never sent to the server. */
export async function findNamed(
  clients: PoolClients,
  ref: ObjectRef,
  fits: (object: KubeObject) => boolean,
): Promise<KubeObject | undefined> {
  if (!DNS_LABEL.test(ref.name)) return undefined;
  const found = await inNamespaces(clients, (namespace) => clients.cluster.get({ ...ref, namespace }));
  return found.find((object) => object && !object.metadata.deletionTimestamp && fits(object));
}

export async function findClaim(clients: PoolClients, id: string): Promise<KubeObject> {
  const claim = await findNamed(
    clients,
    { ...SERVICE, name: id },
    (service) => service.metadata.labels?.[POOL_LABEL.claimOf] === clients.stack && isFinished(service),
  );
  if (claim) return claim;
  throw new NoSuch(
    `The stack has no claim ${quoted(id)}. It may have been released, or have expired; \`trueup claims\` lists them.`,
  );
}

/** The Services of all claims, finished or not, or all claimed pods. */
export async function listClaimed(clients: PoolClients, kind: typeof SERVICE | typeof POD): Promise<KubeObject[]> {
  const labelSelector = claimSelector(clients.stack);
  return (
    await inNamespaces(clients, (namespace) => clients.cluster.list({ ...kind, namespace }, { labelSelector }))
  ).flat();
}

/** With those that are ending. A copy of a pod has its labels, so the owner has the last word. */
export function podsOfClaim(cluster: Cluster, claim: KubeObject): Promise<KubeObject[]> {
  const { name, namespace } = claim.metadata;
  const labelSelector = `${POOL_LABEL.claim}=${name}`;
  return cluster.list({ ...POD, namespace }, { labelSelector }, (pod) => isOwnedBy(pod, claim));
}

/** The Service goes first: from then on Kubernetes' collector removes the pods, should this process die. */
export async function endClaim(cluster: Cluster, claim: KubeObject): Promise<void> {
  await cluster.delete(refOf(claim), claim.metadata.uid);
  const pods = await podsOfClaim(cluster, claim);
  await Promise.all(pods.map((pod) => cluster.delete(refOf(pod), pod.metadata.uid)));
}

/** Ends a claim only if it is still as it was seen, since a claimer may just have given it more time. */
export async function endIfUnchanged({ client }: Cluster, { metadata }: KubeObject): Promise<boolean> {
  const { name, namespace, uid, resourceVersion } = metadata;
  const path = `/api/v1/namespaces/${namespace}/services/${name}`;
  const body = { propagationPolicy: 'Background', preconditions: { uid, resourceVersion } };
  return (await unless([404, 409], client.request({ method: 'DELETE', path, body }))) !== undefined;
}
