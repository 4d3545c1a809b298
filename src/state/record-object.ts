import { createHash } from 'node:crypto';
import type { Cluster } from '../cluster/cluster.ts';
import { ApiError } from '../cluster/errors.ts';
import { PATIENCE_MS, throughOutages } from '../cluster/retry.ts';
import { metadataType } from '../cluster/watch.ts';
import { describeKey, type KubeObject, type Metadata, type ObjectRef, refKey } from '../kube/object.ts';
import { pauses } from '../lib/backoff.ts';
import { sleep } from '../lib/clock.ts';
import { recordAt } from '../lib/json.ts';

/** Key → its text, or null to remove it. */
export type Entries = Readonly<Record<string, string | null>>;

/** Who hears of trouble with the records. */
export interface RecordOwner {
  warn(message: string): void;
  /** Ends the term, because memory and the cluster may differ. The next term reads the records anew. */
  abandon(why: string): never;
}

export interface RecordObjectOptions {
  readonly kind: 'ConfigMap' | 'Secret';
  readonly field: 'data' | 'binaryData';
  readonly metadata: Metadata;
  readonly owner: RecordOwner;
  /** All that can be written back if the object is deleted. */
  readonly restore: () => Promise<Entries>;
}

export const METADATA_ONLY = metadataType('PartialObjectMetadata');

/**
 * One ConfigMap or Secret of the records. Every write names the version that it replaces, so one that was held up on
 * its way cannot replace a newer record. Its calls must not overlap.
 */
export class RecordObject {
  readonly ref: ObjectRef;
  private readonly cluster: Cluster;
  private readonly options: RecordObjectOptions;
  private resourceVersion: string | undefined;
  /** Key → a digest of its text, to tell our own write from another's without keeping the content. */
  private digests = new Map<string, string>();

  /** What the object held when it was deleted. It joins every write until one succeeds. */
  private lost: Entries = {};

  constructor(cluster: Cluster, options: RecordObjectOptions) {
    const { name, namespace } = options.metadata;
    this.cluster = cluster;
    this.options = options;
    this.ref = { apiVersion: 'v1', kind: options.kind, namespace, name };
  }

  /** Notes what a read found. */
  take(object: KubeObject): void {
    this.resourceVersion = object.metadata.resourceVersion;
    this.digests = this.digestsOf(object);
    this.lost = {};
  }

  /** Resolves when the change is stored. If it rejects with anything but the end of the term, it has not happened. */
  async write(change: Entries): Promise<void> {
    const { clock, ended } = this.cluster.client;
    const deadline = clock.elapsed() + PATIENCE_MS;
    for (const pause = pauses(100, 2000); ; ) {
      const entries = { ...this.lost, ...change };
      const expected = withEntries(this.digests, entries);
      const error = await this.send(entries, expected);
      if (!error) return;
      const conflict = error.status === 409 || (error.status === 404 && this.resourceVersion !== undefined);
      if (!conflict && error.kind !== 'outage' && error.outcome === 'refused') throw error;
      const found = await this.look();
      if (found && sameDigests(this.digestsOf(found), expected)) return this.take(found);
      await this.follow(found);
      if (clock.elapsed() >= deadline) this.options.owner.abandon(`${this.title} cannot be written: ${error.message}.`);
      if (!conflict) await sleep(clock, pause.next().value, ended);
    }
  }

  /** Called when a watch shows a version, or with none a deletion. Our own writes cost no request. */
  async verify(seen: string | undefined): Promise<void> {
    if (Number(seen) <= Number(this.resourceVersion)) return;
    if (await this.follow(await this.look())) await this.write({});
  }

  private get title(): string {
    return describeKey(refKey(this.ref));
  }

  private async send(entries: Entries, expected: Map<string, string>): Promise<ApiError | undefined> {
    const { cluster, resourceVersion } = this;
    const { kind, field, metadata } = this.options;
    const options = { urgent: true, accept: METADATA_ONLY };
    const present = Object.fromEntries(Object.entries(entries).filter(([, text]) => text !== null));
    try {
      const written = await (resourceVersion === undefined
        ? cluster.create({ apiVersion: 'v1', kind, metadata, [field]: present }, options)
        : cluster.patch(this.ref, { metadata: { resourceVersion }, [field]: entries }, options));
      this.resourceVersion = written.metadata.resourceVersion;
      this.digests = expected;
      this.lost = {};
      return undefined;
    } catch (error) {
      if (error instanceof ApiError) return error;
      throw error;
    }
  }

  private look(): Promise<KubeObject | undefined> {
    return throughOutages(this.cluster.client, () => this.cluster.get(this.ref)).catch((error: unknown) => {
      if (!(error instanceof ApiError)) throw error;
      return this.options.owner.abandon(`${this.title} cannot be read: ${error.message}.`);
    });
  }

  /** Goes on from what is in the cluster. Returns whether the object was deleted, and has to be written back. */
  private async follow(found: KubeObject | undefined): Promise<boolean> {
    const { owner, restore } = this.options;
    if (found) {
      if (!sameDigests(this.digestsOf(found), this.digests))
        owner.abandon(`${this.title} was changed by another writer.`);
      this.resourceVersion = found.metadata.resourceVersion;
      return false;
    }
    if (this.resourceVersion === undefined) return false;
    this.resourceVersion = undefined;
    this.digests = new Map();
    this.lost = await restore();
    owner.warn(
      Object.keys(this.lost).length > 0
        ? `${this.title}, one of trueup's records, was deleted. It is written back from memory.`
        : `${this.title}, one of trueup's records, was deleted. The releases in it can no longer be rolled back to.`,
    );
    return true;
  }

  private digestsOf(object: KubeObject): Map<string, string> {
    return withEntries(new Map(), (recordAt(object, this.options.field) ?? {}) as Entries);
  }
}

function withEntries(digests: ReadonlyMap<string, string>, entries: Entries): Map<string, string> {
  const result = new Map(digests);
  for (const [key, text] of Object.entries(entries)) {
    if (text === null) result.delete(key);
    else result.set(key, createHash('sha1').update(text).digest('base64'));
  }
  return result;
}

function sameDigests(a: ReadonlyMap<string, string>, b: ReadonlyMap<string, string>): boolean {
  return a.size === b.size && [...a].every(([key, digest]) => b.get(key) === digest);
}
