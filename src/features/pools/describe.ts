import type { Cluster } from '../../cluster/cluster.ts';
import { unless } from '../../cluster/errors.ts';
import { nodeAddress } from '../../cluster/nodes.ts';
import type { KubeObject } from '../../kube/object.ts';
import { POOL_LABEL } from '../../kube/pool.ts';
import { hostPort } from '../../lib/host.ts';
import { listAt, numberAt, stringAt } from '../../lib/json.ts';
import { isLiving } from '../../steps/pods.ts';
import { endOf, isFinished, isOwnedBy, listClaimed, POD, type PoolClients, SERVICE } from './claims.ts';

export interface Claim {
  readonly id: string;
  readonly pool: string;
  /** Sorted. */
  readonly pods: readonly string[];
  readonly url: string;
  readonly expires: string | null;
}

export type Receipt = { readonly id: string; readonly url: string } & (
  | { readonly pod: string }
  | { readonly pods: readonly string[] }
);

type AddressOf = (pod: KubeObject) => Promise<string | undefined>;

/** What a claimer is told. */
export function receiptOf({ id, pods, url }: Claim): Receipt {
  const [pod] = pods;
  return pod !== undefined && pods.length === 1 ? { id, pod, url } : { id, pods, url };
}

/** Oldest first. */
export async function listClaims(clients: PoolClients): Promise<Claim[]> {
  const [services, pods] = await Promise.all([listClaimed(clients, SERVICE), listClaimed(clients, POD)]);
  const addressOf = nodeAddresses(clients.cluster);
  const age = ({ metadata }: KubeObject): string => `${metadata.creationTimestamp} ${metadata.name}`;
  const claims = services.filter(isFinished).toSorted((a, b) => age(a).localeCompare(age(b)));
  return Promise.all(claims.map((claim) => describeClaim(claim, pods, addressOf)));
}

export async function describeClaim(
  claim: KubeObject,
  candidates: readonly KubeObject[],
  addressOf: AddressOf,
): Promise<Claim> {
  const { name: id, labels } = claim.metadata;
  const pods = candidates.filter((pod) => isOwnedBy(pod, claim) && isLiving(pod));
  const end = endOf(claim);
  return {
    id,
    pool: labels?.[POOL_LABEL.pool] ?? '',
    pods: pods.map(({ metadata }) => metadata.name).toSorted(),
    url: await urlOf(claim, pods[0], addressOf),
    expires: end < Infinity ? new Date(end).toISOString() : null,
  };
}

/** The address of a pod's node, asked for once a node. With no right to read nodes, the pod's word for it has to do. */
export function nodeAddresses(cluster: Cluster): AddressOf {
  const nodes = new Map<string, Promise<KubeObject | undefined>>();
  return async (pod) => {
    const name = stringAt(pod, 'spec', 'nodeName') ?? '';
    if (!nodes.has(name)) nodes.set(name, unless([403], cluster.own.get({ apiVersion: 'v1', kind: 'Node', name })));
    return nodeAddress(await nodes.get(name)) ?? stringAt(pod, 'status', 'hostIP');
  };
}

async function urlOf(claim: KubeObject, pod: KubeObject | undefined, addressOf: AddressOf): Promise<string> {
  const ports = listAt(claim, 'spec', 'ports');
  const first = ports.find((port) => stringAt(port, 'protocol') === 'TCP') ?? ports[0];
  const nodePort = numberAt(first, 'nodePort');
  const address = nodePort && pod && (await addressOf(pod));
  if (address) return `http://${hostPort(address, nodePort)}`;
  return `http://${claim.metadata.name}.${claim.metadata.namespace}.svc${first ? `:${numberAt(first, 'port')}` : ''}`;
}
