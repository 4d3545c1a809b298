import { setMaxListeners } from 'node:events';
import { LiveCache } from '../cluster/cache.ts';
import { Client } from '../cluster/client.ts';
import { Cluster } from '../cluster/cluster.ts';
import { type ConnectionOptions, loadConnection } from '../cluster/connection.ts';
import { hasStatus } from '../cluster/errors.ts';
import { type Holder, Lease, type Role } from '../cluster/lease.ts';
import { Nodes } from '../cluster/nodes.ts';
import { Redactor } from '../cluster/redactor.ts';
import { Referred } from '../cluster/referred.ts';
import { ConsulClient, type ConsulSettings } from '../features/consul/client.ts';
import { Consul } from '../features/consul/consul.ts';
import { parseAccount, userOf } from '../kube/account.ts';
import { UserError } from '../lib/errors.ts';
import { type Hasher, keyedHasher } from '../lib/hash.ts';
import type { DesiredStack } from '../render/desired.ts';
import type { StoredPasswords } from '../render/generated.ts';
import type { Renderer } from '../render/renderer.ts';
import type { Snapshot } from '../source/snapshot.ts';
import type { StackSettings } from '../stack/model.ts';
import { Passwords } from '../state/passwords.ts';
import { listStacks, Records, type StackRef, stateName } from '../state/records.ts';
import type { Clients } from '../steps/context.ts';

export class NoStack extends UserError {}

export interface Access extends ConnectionOptions {
  readonly impersonate?: string | undefined;
  readonly stack?: string | undefined;
}

export function connect(access: Access): Cluster {
  const impersonatedUser = access.impersonate === undefined ? undefined : userOf(parseAccount(access.impersonate));
  if (impersonatedUser && !access.stack) {
    throw new UserError(
      "--impersonate needs --stack NAME. Otherwise a commit could take another stack's name and records.",
    );
  }
  return new Cluster(new Client(loadConnection(access)), impersonatedUser);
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

export function leaseOf(cluster: Cluster, place: StackRef, role: Role, durationMs: number): Lease {
  return new Lease(cluster.client, { namespace: place.namespace, name: stateName(place.stack) }, role, durationMs);
}

/** Takes the Lease if it is free, and from then on lets the client write only while it lasts. Else returns its holder. */
export async function takeLease(cluster: Cluster, place: StackRef, lease: Lease): Promise<Holder | undefined> {
  cluster.client.fence = () => {};
  const holder = await lease.tryAcquire().catch(async (error: unknown) => {
    if (!hasStatus(error, 404)) throw error;
    await cluster.ensureNamespace(place.namespace);
    return lease.tryAcquire();
  });
  if (!holder) cluster.client.fence = () => lease.assertHeld();
  return holder;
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

/** One stack in one cluster, open for reading or writing. */
export class Session implements Clients {
  readonly stack: string;
  /** For the stack's objects. `cluster.own` is for trueup's. */
  readonly cluster: Cluster;
  readonly consul: Consul;
  readonly records: Records;
  readonly cache: LiveCache;
  readonly referred: Referred;
  readonly nodes: Nodes;
  readonly passwords: Passwords;
  readonly redactor = new Redactor();
  private readonly writes: boolean;
  private readonly hash: Hasher;
  private readonly closed = new AbortController();
  private usesNodes: boolean;
  private usesPasswords: boolean;
  private checkedCluster: string | undefined;

  private constructor(cluster: Cluster, records: Records, key: Buffer, writes: boolean, consul: ConsulSettings) {
    setMaxListeners(0, this.closed.signal);
    this.stack = records.place.stack;
    this.cluster = cluster.forStack(records.place.namespace);
    this.records = records;
    this.cache = new LiveCache(this.cluster, this.stack);
    this.nodes = new Nodes(cluster.client, this.closed.signal);
    this.hash = keyedHasher(key);
    this.consul = new Consul(
      new ConsulClient(consul, () => cluster.client.fence(), this.redactor.clean),
      this.stack,
      this.hash,
    );
    this.referred = new Referred(this.cluster, this.stack, this.hash, this.closed.signal);
    this.referred.onSecret = (values) => values.forEach((value) => this.redactor.add(value));
    this.usesNodes = records.stack.placed ?? false;
    this.passwords = new Passwords(cluster.own, records);
    this.usesPasswords = records.stack.passwords !== undefined;
    this.writes = writes;
  }

  /** `write` needs the Lease. */
  static async open(
    cluster: Cluster,
    place: StackRef,
    access: 'read' | 'write',
    consul: ConsulSettings,
  ): Promise<Session> {
    const records = await Records.load(cluster, place);
    const [key] = await Promise.all([records.hashKey(access === 'write'), records.loadReleases()]);
    if (access === 'write' && records.exists) await records.sweep();
    const session = new Session(cluster, records, key, access === 'write', consul);
    // A command that renders nothing may still print a pod's log.
    await Promise.all([session.cache.judgeBy(records.stack.health), session.loadPasswords()]);
    return session;
  }

  /**
   * Renders for this cluster: with its key, its nodes, its kinds and its passwords. A writer first stores the passwords
   * that are new, so only a reader ever gets a stand-in for one.
   */
  async render(renderer: Renderer, snapshot: Snapshot): Promise<DesiredStack> {
    const passwords = await this.loadPasswords();
    const stack = await renderer.render(snapshot, {
      cluster: await this.cluster.discovery.capabilities(),
      hash: this.hash,
      nodes: this.usesNodes ? await this.nodes.list() : undefined,
      liveNodes: true,
      passwords,
      namespaced: (kind) => this.cluster.discovery.namespaced(kind),
    });
    const lacked = (stack.usesNodes && !this.usesNodes) || (stack.passwords && !passwords);
    this.usesNodes ||= stack.usesNodes;
    if (lacked) {
      this.usesPasswords ||= stack.passwords !== undefined;
      return this.render(renderer, snapshot);
    }
    await this.checkIdentity(stack.settings);
    if (this.writes && stack.passwords) {
      const hasStandIns = this.passwords.missing(stack.passwords).length > 0;
      await this.passwords.provide(stack.passwords);
      if (hasStandIns) return this.render(renderer, snapshot);
    }
    for (const secret of stack.secrets) this.redactor.add(secret);
    for (const component of stack.components.values()) this.redactor.addSecretsOf(component);
    return stack;
  }

  close(): void {
    this.closed.abort();
    this.cache.close();
  }

  private async loadPasswords(): Promise<StoredPasswords | undefined> {
    if (!this.usesPasswords) return undefined;
    await this.passwords.load();
    for (const password of this.passwords.stored?.values.values() ?? []) this.redactor.add(password);
    return this.passwords.stored;
  }

  private async checkIdentity(settings: StackSettings): Promise<void> {
    const { environment } = this.records.stack;
    if (settings.name !== this.stack) {
      throw new UserError(
        `The stack's name changed from "${this.stack}" to "${settings.name}". That makes it another stack: put the name back, or start a daemon for the new one.`,
      );
    }
    if (environment !== undefined && environment !== settings.environment) {
      throw new UserError(
        `The stack "${this.stack}" was deployed with --env ${environment}, and refuses ${settings.environment ?? 'none'}. To run two environments in one cluster, give each its own "name".`,
      );
    }
    if (settings.cluster !== this.checkedCluster) await checkCluster(this.cluster.own, settings);
    this.checkedCluster = settings.cluster;
  }
}
