import { randomBytes } from 'node:crypto';
import type { Cluster } from '../cluster/cluster.ts';
import { unless } from '../cluster/errors.ts';
import { type KubeObject, type ObjectRef, refOf } from '../kube/object.ts';
import { UserError } from '../lib/errors.ts';
import { canonical, stringAt } from '../lib/json.ts';
import { type ComponentRecord, RECORD_FORMAT } from '../plan/record.ts';
import { releasesInUse } from '../plan/transitions.ts';
import type { DesiredComponent } from '../render/desired.ts';
import { didYouMean } from '../stack/nearest.ts';
import type { HealthRule } from '../stack/schema/health.ts';
import { PageStore } from './page-store.ts';

export interface StackRecord {
  name: string;
  environment?: string | undefined;
  /** The URL and path that it was last deployed from. */
  source?: string | undefined;
  /** The newest revision that was taken up. */
  revision?: string | undefined;
  /** Until the revision has settled: the components that it changes, or `all` when they are too many to list. */
  pending?: string[] | 'all' | undefined;
  /** The revisions that were taken up before it, and how each ended. Oldest first. */
  recent?: { revision: string; outcome: 'healthy' | 'failed' | 'superseded' }[] | undefined;
  /** Why the newest commit could not be fetched or read. */
  error?: { revision?: string | undefined; message: string } | undefined;
  /** A newer revision waits for a sync window, and would change these components. */
  waiting?: { message: string; components: string[] } | undefined;
  suspended?: string | undefined;
  /** Those of that revision, for whoever judges its objects without git. */
  health?: readonly HealthRule[] | undefined;
  /** The keys of the passwords that were generated. */
  passwords?: string[] | undefined;
  /** Whether nodes may carry the stack's labels. */
  placed?: boolean | undefined;
  /** The namespaces that have had a pool, and so may have claims. */
  poolNamespaces?: string[] | undefined;
  /** Pods that stay on a node that lost their role, and why. */
  heldPods?: Record<string, string> | undefined;
}

export interface StackRef {
  readonly stack: string;
  /** The state namespace. */
  readonly namespace: string;
}

// Not `trueup.dev/stack`: that label means that an object comes from git.
const OF_STACK = 'trueup.dev/record-of';
const RECORD = 'trueup.dev/record';
/** The one record that is never erased: data that was made with a password can outlive the stack. */
export const PASSWORDS = 'passwords';

export function stateName(stack: string, part?: string): string {
  return part ? `trueup.${stack}.${part}` : `trueup.${stack}`;
}

export function stateLabels(stack: string, part: string): Record<string, string> {
  return { [OF_STACK]: stack, [RECORD]: part };
}

export function stateSelector(stack: string, part?: string): string {
  return part ? `${OF_STACK}=${stack},${RECORD}=${part}` : `${OF_STACK}=${stack}`;
}

/** Leniently, so that one stack in a newer format does not hide the others. `Records.load` checks the format. */
export async function listStacks(
  cluster: Cluster,
  namespace: string,
): Promise<Pick<StackRecord, 'name' | 'source' | 'environment'>[]> {
  const found = await cluster.list(
    { apiVersion: 'v1', kind: 'ConfigMap', namespace },
    { labelSelector: `${RECORD}=stack` },
  );
  return found.map((object) =>
    isReadable(object) ? parseStack(object) : { name: object.metadata.labels?.[OF_STACK] ?? '' },
  );
}

/** All that trueup keeps about one stack. Only the hash key, the passwords and the stored releases are Secrets. */
export class Records {
  readonly place: StackRef;
  readonly components = new Map<string, ComponentRecord>();
  stack: StackRecord;
  /** Whether the cluster had the stack when it was loaded. */
  exists = false;
  private readonly cluster: Cluster;
  private readonly pages: PageStore;
  private readonly releases: PageStore;
  private stored = '';
  private lastWrite: Promise<unknown> = Promise.resolve();

  private constructor(cluster: Cluster, place: StackRef) {
    const { stack, namespace } = place;
    const store = (kind: 'ConfigMap' | 'Secret', part: string): PageStore =>
      new PageStore(cluster, { kind, namespace, prefix: stateName(stack, part), labels: stateLabels(stack, part) });
    this.cluster = cluster;
    this.place = place;
    this.stack = { name: stack };
    this.pages = store('ConfigMap', 'components');
    this.releases = store('Secret', 'releases');
  }

  /** The stack's record is read first: it is written last, so it never claims more than the components show. */
  static async load(cluster: Cluster, place: StackRef): Promise<Records> {
    const records = new Records(cluster, place);
    const object = await cluster.get(records.ref('ConfigMap'));
    if (object) {
      records.stack = parseStack(object);
      records.stored = canonical(records.stack);
      records.exists = true;
    }
    await records.pages.load((value) =>
      records.components.set((value as ComponentRecord).name, value as ComponentRecord),
    );
    return records;
  }

  /** Apart from `load`, so that reading the status takes no right to Secrets. */
  loadReleases(): Promise<void> {
    return this.releases.load();
  }

  /** The stack's hash key. With `create`, the first call makes it; without, a throwaway key stands in until then. */
  async hashKey(create: boolean): Promise<Buffer> {
    const ref = this.ref('Secret', 'key');
    const stored = stringAt(await this.cluster.get(ref), 'data', 'key');
    if (stored) return Buffer.from(stored, 'base64');
    if (this.components.size > 0) {
      throw new UserError(
        `Secret ${ref.namespace}/${ref.name}, the stack's hash key, is missing. A new key would restart every service, so restore it from a backup. To accept the restarts, delete the records: kubectl -n ${ref.namespace} delete configmap,secret -l '${stateSelector(this.place.stack)},${RECORD}!=${PASSWORDS}'`,
      );
    }
    const key = randomBytes(32);
    if (!create) return key;
    const secret = { ...this.object('Secret', 'key', { key: key.toString('base64') }), immutable: true };
    return (await unless([409], this.cluster.create(secret))) ? key : this.hashKey(create);
  }

  named(name: string): ComponentRecord {
    const record = this.components.get(name);
    if (record) return record;
    throw new UserError(`The stack has no component "${name}".${didYouMean(name, this.components.keys())}`);
  }

  async sweep(): Promise<void> {
    await Promise.all([this.pages.sweep(), this.releases.sweep()]);
  }

  /** Writes nothing when nothing changed. */
  saveStack(change: Partial<StackRecord> = {}): Promise<void> {
    Object.assign(this.stack, change);
    const write = this.lastWrite.then(async () => {
      const record = canonical(this.stack);
      if (record === this.stored) return;
      await this.cluster.apply(this.object('ConfigMap', undefined, { format: String(RECORD_FORMAT), record }), {
        urgent: true,
      });
      this.stored = record;
    });
    this.lastWrite = write.catch(() => {});
    return write;
  }

  save(record: ComponentRecord): Promise<void> {
    this.components.set(record.name, record);
    return this.pages.write(record.name, () => record);
  }

  async remove(record: ComponentRecord): Promise<void> {
    await this.dropReleases(record.name, new Set());
    await this.pages.remove(record.name);
    this.components.delete(record.name);
  }

  /** Keeps a rendered component, so that a rollback needs neither git nor the keys that decrypted it. */
  async storeRelease(component: DesiredComponent): Promise<void> {
    const key = `${component.name}.${component.hash}`;
    if (!this.releases.has(key)) await this.releases.write(key, () => component);
  }

  async storedRelease(name: string, hash: string): Promise<DesiredComponent | undefined> {
    return (await this.releases.read(`${name}.${hash}`)) as DesiredComponent | undefined;
  }

  async dropUnusedReleases(record: ComponentRecord): Promise<void> {
    // A first release has nothing before it, and looking would make a first sync quadratic.
    if (record.history.length > 1 || record.history[0]?.outcome === 'superseded')
      await this.dropReleases(record.name, releasesInUse(record));
  }

  /** Removes every trace of the stack but its passwords. The key goes last, since records without it are refused. */
  async erase(): Promise<void> {
    const { stack, namespace } = this.place;
    for (const kind of ['ConfigMap', 'Secret']) {
      const scope = { apiVersion: 'v1', kind, namespace };
      const found = await this.cluster.list(scope, {
        labelSelector: `${stateSelector(stack)},${RECORD} notin (request,${PASSWORDS})`,
        metadataOnly: true,
      });
      await Promise.all(
        found.map(({ metadata }) => this.cluster.delete({ ...scope, name: metadata.name }, metadata.uid)),
      );
    }
  }

  private async dropReleases(name: string, kept: ReadonlySet<string>): Promise<void> {
    const unused = [...this.releases.keys()].filter((key) => {
      const dot = key.lastIndexOf('.');
      return dot === name.length && key.startsWith(name) && !kept.has(key.slice(dot + 1));
    });
    await Promise.all(unused.map((key) => this.releases.remove(key)));
  }

  private object(kind: string, part: string | undefined, data: Record<string, string>): KubeObject {
    const { stack, namespace } = this.place;
    return {
      apiVersion: 'v1',
      kind,
      metadata: { name: stateName(stack, part), namespace, labels: stateLabels(stack, part ?? 'stack') },
      data,
    };
  }

  private ref(kind: string, part?: string): ObjectRef {
    return refOf(this.object(kind, part, {}));
  }
}

function isReadable(object: KubeObject): boolean {
  return Number(stringAt(object, 'data', 'format')) <= RECORD_FORMAT;
}

function parseStack(object: KubeObject): StackRecord {
  if (!isReadable(object)) {
    const format = stringAt(object, 'data', 'format');
    const { namespace, name } = object.metadata;
    throw new UserError(
      `ConfigMap ${namespace}/${name} has record format ${format}, and this trueup knows ${RECORD_FORMAT}. Upgrade trueup.`,
    );
  }
  return JSON.parse(stringAt(object, 'data', 'record') ?? '') as StackRecord;
}
