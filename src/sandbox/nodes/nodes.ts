import { type Client, MERGE_PATCH } from '../../cluster/client.ts';
import { unless } from '../../cluster/errors.ts';
import type { KubeObject } from '../../kube/object.ts';
import { canonical, listAt, numberAt, recordAt, stringAt } from '../../lib/json.ts';
import { LOOPBACK } from '../ports.ts';
import { KUBERNETES_RELEASE } from '../programs/catalogue.ts';
import { PREFIX, timestamp } from './controller.ts';

export interface NodeDetails {
  readonly name: string;
  readonly labels?: Readonly<Record<string, string>> | undefined;
  readonly taints?: readonly unknown[] | undefined;
  /** Over the default. */
  readonly capacity?: Readonly<Record<string, unknown>> | undefined;
}

export type NodeSpec = string | NodeDetails;

export const NODES = '/api/v1/nodes';

const NOT_READY_TAINT = 'node.kubernetes.io/not-ready';
const CAPACITY = { cpu: '256', memory: '1Ti', 'ephemeral-storage': '10Ti', pods: '5000' };

export function isReady(node: KubeObject): boolean {
  return node.metadata.annotations?.[`${PREFIX}ready`] !== 'false';
}

/** Resolves when the nodes can take pods. */
export async function createNodes(client: Client, specs: readonly NodeSpec[], kubeletPort: number): Promise<void> {
  const create = async (spec: NodeSpec): Promise<void> => {
    const { name, labels, taints, capacity }: NodeDetails = typeof spec === 'string' ? { name: spec } : spec;
    const body = { apiVersion: 'v1', kind: 'Node', metadata: { name, labels }, spec: { taints }, status: { capacity } };
    await playNode(client, await client.request({ method: 'POST', path: NODES, body }), kubeletPort);
  };
  await Promise.all(specs.map(create));
}

/** Does for a Node what its kubelet and the node lifecycle controller would, and keeps whatever its author set. */
export async function playNode(client: Client, seen: KubeObject, kubeletPort: number): Promise<void> {
  const path = `${NODES}/${seen.metadata.name}`;
  for (let node = seen; ; ) {
    const patch = statusPatch(node, kubeletPort) ?? specPatch(node);
    if (!patch) return;
    const body = { ...patch, metadata: { ...patch.metadata, resourceVersion: node.metadata.resourceVersion } };
    const target = patch.status ? `${path}/status` : path;
    const written = client.request<KubeObject>({ method: 'PATCH', path: target, body, contentType: MERGE_PATCH });
    node = (await unless([409], written)) ?? (await client.request({ method: 'GET', path }));
  }
}

interface Patch {
  readonly metadata?: object;
  readonly spec?: object;
  readonly status?: object;
}

function statusPatch(node: KubeObject, kubeletPort: number): Patch | undefined {
  const status = isReady(node) ? 'True' : 'False';
  const conditions = listAt(node, 'status', 'conditions');
  const ready = conditions.find((condition) => stringAt(condition, 'type') === 'Ready');
  const port = numberAt(node, 'status', 'daemonEndpoints', 'kubeletEndpoint', 'Port');
  if (stringAt(ready, 'status') === status && port === kubeletPort) return undefined;
  const now = timestamp(Date.now());
  const reason = isReady(node) ? 'KubeletReady' : 'KubeletNotReady';
  const capacity = { ...CAPACITY, ...recordAt(node, 'status', 'capacity') };
  const addresses = listAt(node, 'status', 'addresses');
  return {
    status: {
      capacity,
      allocatable: { ...capacity, ...recordAt(node, 'status', 'allocatable') },
      conditions: [
        ...conditions.filter((condition) => condition !== ready),
        { type: 'Ready', status, reason, message: 'simulated node', lastHeartbeatTime: now, lastTransitionTime: now },
      ],
      addresses:
        addresses.length > 0
          ? addresses
          : [
              { type: 'InternalIP', address: LOOPBACK },
              { type: 'Hostname', address: node.metadata.name },
            ],
      daemonEndpoints: { kubeletEndpoint: { Port: kubeletPort } },
      nodeInfo: { kubeletVersion: KUBERNETES_RELEASE, operatingSystem: 'linux', architecture: 'amd64' },
    },
  };
}

function specPatch(node: KubeObject): Patch | undefined {
  const labels = {
    // A node's name may be longer than a label's value.
    'kubernetes.io/hostname': node.metadata.name.slice(0, 63).replace(/[.-]+$/, ''),
    'kubernetes.io/os': 'linux',
    'kubernetes.io/arch': 'amd64',
    ...node.metadata.labels,
  };
  const present = listAt(node, 'spec', 'taints');
  const others = present.filter((taint) => stringAt(taint, 'key') !== NOT_READY_TAINT);
  const taints = isReady(node) ? others : [...others, { key: NOT_READY_TAINT, effect: 'NoSchedule' }];
  if (canonical([labels, taints]) === canonical([node.metadata.labels, present])) return undefined;
  return { metadata: { labels }, spec: { taints } };
}
