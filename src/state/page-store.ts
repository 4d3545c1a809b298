import { randomBytes } from 'node:crypto';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { gunzipSync, gzipSync } from 'node:zlib';
import type { Cluster } from '../cluster/cluster.ts';
import { ApiError, unless } from '../cluster/errors.ts';
import { metadataType } from '../cluster/watch.ts';
import { type KubeObject, type ObjectRef, refOf } from '../kube/object.ts';
import { recordAt, stringAt } from '../lib/json.ts';

export interface StorePlace {
  readonly kind: 'ConfigMap' | 'Secret';
  readonly namespace: string;
  /** Pages are named `PREFIX.0`, `PREFIX.1`… */
  readonly prefix: string;
  readonly labels: Readonly<Record<string, string>>;
}

interface Page {
  readonly name: string;
  readonly keys: Set<string>;
  exists: boolean;
  /** Key → a function that gives its newest value, or null to remove it. */
  dirty: Map<string, (() => unknown) | null>;
  /** The write that has not begun yet, which later changes can still join. */
  next: Promise<void> | undefined;
  last: Promise<void>;
}

// 32 entries of at most 24 KiB keep a page under the 1 MiB limit of an object. A larger entry is cut into chunks,
// which are objects of their own, and the page holds their names.
const PAGE_ENTRIES = 32;
const INLINE_BYTES = 24 * 1024;
const CHUNK_BYTES = 768 * 1024;
const METADATA_ONLY = metadataType('PartialObjectMetadata');
const CHUNK_LABEL = 'trueup.dev/chunk';

/**
 * JSON values by key, in ConfigMaps or Secrets. Each value changes atomically. Changes to one page that arrive while
 * it is being written share the next write, so a first sync of many components costs few requests.
 */
export class PageStore {
  private readonly cluster: Cluster;
  private readonly place: StorePlace;
  private readonly field: string;
  private readonly pages = new Map<string, Page>();
  private readonly pageOf = new Map<string, Page>();
  private readonly chunksOf = new Map<string, readonly string[]>();

  constructor(cluster: Cluster, place: StorePlace) {
    this.cluster = cluster;
    this.place = place;
    this.field = place.kind === 'Secret' ? 'data' : 'binaryData';
  }

  /** Reads the pages, and hands over each value if `visit` is given. */
  async load(visit?: (value: unknown) => void): Promise<void> {
    const reads: Promise<void>[] = [];
    await this.cluster.list(this.ref(''), { labelSelector: this.selector(`!${CHUNK_LABEL}`) }, (object) => {
      const page = this.page(object.metadata.name);
      page.exists = true;
      for (const [key, text] of Object.entries(recordAt(object, this.field) ?? {})) {
        const bytes = Buffer.from(String(text), 'base64');
        page.keys.add(key);
        this.pageOf.set(key, page);
        const chunks = chunkNames(bytes);
        if (chunks) this.chunksOf.set(key, chunks);
        if (visit) reads.push(this.decode(bytes).then(visit));
      }
      return false;
    });
    await Promise.all(reads);
  }

  keys(): IterableIterator<string> {
    return this.pageOf.keys();
  }

  /** Whether the value is there, and not just on its way. */
  has(key: string): boolean {
    return this.pageOf.get(key)?.dirty.has(key) === false;
  }

  async read(key: string): Promise<unknown> {
    const page = this.pageOf.get(key);
    const text = page && stringAt(await this.cluster.get(this.ref(page.name)), this.field, key);
    return text === undefined ? undefined : this.decode(Buffer.from(text, 'base64'));
  }

  /** Resolves once the value is stored. It is asked for at the last moment, so that the newest one is written. */
  write(key: string, value: () => unknown): Promise<void> {
    const page = this.pageOf.get(key) ?? this.pageWithRoom();
    page.keys.add(key);
    this.pageOf.set(key, page);
    page.dirty.set(key, value);
    return this.flushSoon(page);
  }

  async remove(key: string): Promise<void> {
    const page = this.pageOf.get(key);
    page?.dirty.set(key, null);
    if (page) await this.flushSoon(page);
  }

  /** Deletes the chunks that a crash left with no entry. Only safe while nothing is being written. */
  async sweep(): Promise<void> {
    const used = new Set([...this.chunksOf.values()].flat());
    const filter = { labelSelector: this.selector(CHUNK_LABEL), metadataOnly: true };
    const orphans = await this.cluster.list(this.ref(''), filter, (chunk) => !used.has(chunk.metadata.name));
    await this.deleteChunks(orphans.map((chunk) => chunk.metadata.name));
  }

  private flushSoon(page: Page): Promise<void> {
    page.next ??= page.last.then(async () => {
      await nextTurn();
      page.next = undefined;
      await this.flush(page);
    });
    page.last = page.next.catch(() => {});
    return page.next;
  }

  private async flush(page: Page): Promise<void> {
    const changes = page.dirty;
    page.dirty = new Map();
    try {
      const encoded = await Promise.all(
        [...changes].map(async ([key, value]) => [key, value && (await this.encode(value()))] as const),
      );
      const data = Object.fromEntries(encoded.map(([key, bytes]) => [key, bytes?.toString('base64') ?? null]));
      await this.writePage(page, data);
      const replaced = encoded.flatMap(([key, bytes]) => this.settle(page, key, bytes));
      await this.deleteChunks(replaced);
    } catch (error) {
      page.dirty = new Map([...changes, ...page.dirty]);
      throw error;
    }
  }

  private async writePage(page: Page, data: Record<string, string | null>): Promise<void> {
    const options = { urgent: true, accept: METADATA_ONLY };
    const patch = (): Promise<KubeObject> => this.cluster.patch(this.ref(page.name), { [this.field]: data }, options);
    if (page.exists && (await unless([404], patch()))) return;
    const present = Object.fromEntries(Object.entries(data).filter(([, text]) => text !== null));
    if (!(await unless([409], this.cluster.create(this.object(page.name, present), options)))) await patch();
    page.exists = true;
  }

  /** Notes what is stored now, and returns the chunks that it replaced. */
  private settle(page: Page, key: string, bytes: Buffer | null): readonly string[] {
    const replaced = this.chunksOf.get(key) ?? [];
    const chunks = bytes && chunkNames(bytes);
    if (chunks) this.chunksOf.set(key, chunks);
    else this.chunksOf.delete(key);
    if (!bytes && !page.dirty.has(key)) {
      page.keys.delete(key);
      this.pageOf.delete(key);
    }
    return replaced;
  }

  private async encode(value: unknown): Promise<Buffer> {
    const bytes = gzipSync(JSON.stringify(value), { chunkSize: 2048, memLevel: 5 });
    if (bytes.length <= INLINE_BYTES) return bytes;
    const names: string[] = [];
    for (let start = 0; start < bytes.length; start += CHUNK_BYTES) {
      const name = `${this.place.prefix}.chunk-${randomBytes(8).toString('hex')}`;
      const chunk = this.object(name, { chunk: bytes.subarray(start, start + CHUNK_BYTES).toString('base64') });
      chunk.metadata.labels = { ...chunk.metadata.labels, [CHUNK_LABEL]: 'true' };
      await unless([409], this.cluster.create(chunk, { urgent: true, accept: METADATA_ONLY }));
      names.push(name);
    }
    return Buffer.from(JSON.stringify(names));
  }

  private async decode(bytes: Buffer): Promise<unknown> {
    const parts = await Promise.all(
      (chunkNames(bytes) ?? []).map(async (name) => {
        const text = stringAt(await this.cluster.get(this.ref(name)), this.field, 'chunk');
        if (text === undefined)
          throw new ApiError(410, `The record ${this.place.namespace}/${name} is missing. Restore it from a backup.`);
        return Buffer.from(text, 'base64');
      }),
    );
    return JSON.parse(gunzipSync(parts.length > 0 ? Buffer.concat(parts) : bytes).toString()) as unknown;
  }

  private async deleteChunks(names: readonly string[]): Promise<void> {
    await Promise.all(names.map((name) => this.cluster.delete(this.ref(name), undefined)));
  }

  private pageWithRoom(): Page {
    for (let number = 0; ; number += 1) {
      const page = this.page(`${this.place.prefix}.${number}`);
      if (page.keys.size < PAGE_ENTRIES) return page;
    }
  }

  private page(name: string): Page {
    const page = this.pages.get(name) ?? {
      name,
      keys: new Set(),
      exists: false,
      dirty: new Map(),
      next: undefined,
      last: Promise.resolve(),
    };
    this.pages.set(name, page);
    return page;
  }

  private selector(extra: string): string {
    return [...Object.entries(this.place.labels).map((pair) => pair.join('=')), extra].join(',');
  }

  private object(name: string, data: Record<string, unknown>): KubeObject {
    const { kind, namespace, labels } = this.place;
    return { apiVersion: 'v1', kind, metadata: { name, namespace, labels }, [this.field]: data };
  }

  private ref(name: string): ObjectRef {
    return refOf(this.object(name, {}));
  }
}

/** Gzip never starts with a bracket. */
function chunkNames(bytes: Buffer): string[] | undefined {
  return bytes[0] === 0x5b ? (JSON.parse(bytes.toString()) as string[]) : undefined;
}
