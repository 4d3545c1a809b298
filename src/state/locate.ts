import type { Cluster } from '../cluster/cluster.ts';
import { hasStatus } from '../cluster/errors.ts';
import { type Holder, Lease, type Role } from '../cluster/lease.ts';
import type { Term } from '../cluster/term.ts';
import { UserError } from '../lib/errors.ts';
import type { StackSettings } from '../stack/model.ts';
import { RECORD_LABEL, type StackRef, stateName } from './names.ts';
import { parseStackRecord, type StackRecord } from './stack-record.ts';

export class NoStack extends UserError {}

type Listed = Pick<StackRecord, 'name' | 'source' | 'environment'>;

/** Leniently, so that one stack that is damaged or in a newer format does not hide the others. */
export async function listStacks(cluster: Cluster, namespace: string): Promise<Listed[]> {
  const scope = { apiVersion: 'v1', kind: 'ConfigMap', namespace };
  return (await cluster.list(scope, { labelSelector: `${RECORD_LABEL.part}=stack` })).map((object) => {
    try {
      return parseStackRecord(object);
    } catch {
      return { name: object.metadata.labels?.[RECORD_LABEL.stack] ?? '' };
    }
  });
}

/** For commands with no source: the named stack, or the only one. */
export async function findStack(cluster: Cluster, namespace: string, stack: string | undefined): Promise<StackRef> {
  const names = (await listStacks(cluster, namespace)).map((record) => record.name);
  const found = stack === undefined && names.length === 1 ? names[0] : names.find((name) => name === stack);
  if (found) return { stack: found, namespace };
  if (names.length === 0)
    throw new NoStack(
      `No stack is deployed in this cluster (looked in the namespace ${namespace}). Run \`trueup sync\` or \`trueup daemon\` first.`,
    );
  throw new (stack ? NoStack : UserError)(
    `${stack ? `There is no stack "${stack}"` : 'There are several stacks'}. Choose one with --stack: ${names.join(', ')}.`,
  );
}

/** Refuses a cluster other than the one that trueup.yaml names. Nothing has been written by then. */
export async function checkCluster(cluster: Cluster, settings: StackSettings): Promise<void> {
  if (settings.cluster === undefined) return;
  const uid = (await cluster.get({ apiVersion: 'v1', kind: 'Namespace', name: 'kube-system' }))?.metadata.uid;
  if (uid !== settings.cluster) {
    throw new UserError(
      `The stack "${settings.name}" is for the cluster ${settings.cluster}, but this one is ${uid}. Check --context, or change "cluster" in trueup.yaml.`,
    );
  }
}

export function leaseOf(cluster: Cluster, { stack, namespace }: StackRef, role: Role, durationMs: number): Lease {
  return new Lease(cluster.client, { namespace, name: stateName(stack) }, role, durationMs);
}

/** Takes the Lease if it is free, making the state namespace if need be. Otherwise returns its holder. */
export function takeLease(cluster: Cluster, { namespace }: StackRef, lease: Lease): Promise<Term | Holder> {
  return lease.tryAcquire().catch(async (error: unknown) => {
    if (!hasStatus(error, 404)) throw error;
    await cluster.ensureNamespace(namespace);
    return lease.tryAcquire();
  });
}
