import { setImmediate as nextTick } from 'node:timers/promises';
import PQueue from 'p-queue';
import type { Cluster } from '../cluster/cluster.ts';
import type { KubeObject } from '../kube/object.ts';
import { describeKey, type ObjectRef, refKey } from '../kube/object.ts';
import { recordAt, stringAt } from '../lib/json.ts';
import { CHUNK_LABEL, chunkNames, DamagedEntry, EntryCodec, type StoreOptions } from './entry-codec.ts';
import { type Entries, RecordObject, type RecordOwner } from './record-object.ts';

/** What is to be written for one key. It is asked for at the last moment, so that the newest value is stored. */
export interface Revised {
  /** Undefined removes the entry. */
  readonly value: unknown;
  /** Called before the next write of the page begins. */
  readonly onStored?: () => void;
}

export interface PageStoreOptions extends StoreOptions {
  readonly owner: RecordOwner;
  /** The value that memory has for a key, to write back if its page is deleted. */
  readonly recall?: (key: string) => unknown;
}

interface Page {
  readonly object: RecordObject;
  /** With those that are on their way. */
  readonly keys: Set<string>;
  readonly writes: PQueue;
  /** The write that has not begun yet, which later changes can still join. */
  next: { readonly changes: Map<string, () => Revised>; readonly done: Promise<void> } | undefined;
}

// 32 entries of at most 24 KiB keep a page under the 1 MiB limit of an object.
const PAGE_ENTRIES = 32;
// An earlier leader's write that names a younger chunk may still be on its way.
const ORPHAN_AGE_MS = 5 * 60_000;

/**
 * JSON values by key, in ConfigMaps or Secrets. Each value changes atomically. Changes to one page that arrive while
 * it is being written share the next write, so a first sync of many components costs few requests.
 */
export class PageStore {
  private readonly cluster: Cluster;
  private readonly options: PageStoreOptions;
  private readonly codec: EntryCodec;
  private readonly pages = new Map<string, Page>();
  private readonly pageOf = new Map<string, Page>();
  /** Each key that is stored → its chunks, of which most have none. */
  private readonly stored = new Map<string, readonly string[]>();

  constructor(cluster: Cluster, options: PageStoreOptions) {
    this.cluster = cluster;
    this.options = options;
    this.codec = new EntryCodec(cluster, options);
  }

  /** Reads the pages. With `visit`, it hands over each value, or the DamagedEntry that stands in its place. */
  async load(visit?: (key: string, value: unknown, page: ObjectRef) => void): Promise<void> {
    const reads: (() => Promise<void>)[] = [];
    await this.cluster.list(this.codec.ref(''), { labelSelector: this.selector(`!${CHUNK_LABEL}`) }, (object) => {
      const page = this.page(object.metadata.name);
      page.object.take(object);
      for (const [key, text] of Object.entries(recordAt(object, this.codec.field) ?? {})) {
        page.keys.add(key);
        this.pageOf.set(key, page);
        this.stored.set(key, chunkNames(String(text)));
        if (visit) reads.push(async () => visit(key, await this.decode(String(text)), page.object.ref));
      }
      return false;
    });
    await Promise.all(reads.map((read) => read()));
  }

  keys(): IterableIterator<string> {
    return this.stored.keys();
  }

  has(key: string): boolean {
    return this.stored.has(key);
  }

  /** Undefined for an entry that is gone or damaged. It then counts as not stored, so that it is written again. */
  async read(key: string): Promise<unknown> {
    const page = this.stored.has(key) ? this.pageOf.get(key) : undefined;
    if (!page) return undefined;
    const text = stringAt(await this.cluster.get(page.object.ref), this.codec.field, key);
    const value = text === undefined ? new DamagedEntry('it is missing') : await this.decode(text);
    if (!(value instanceof DamagedEntry)) return value;
    if (this.stored.delete(key))
      this.options.owner.warn(`${describeKey(refKey(page.object.ref))}: the entry ${key} is lost: ${value.message}.`);
    return undefined;
  }

  /** Resolves once the value is stored. A later call for the same key replaces one that has not begun. */
  write(key: string, revise: () => Revised): Promise<void> {
    const page = this.pageOf.get(key) ?? this.pageWithRoom();
    page.keys.add(key);
    this.pageOf.set(key, page);
    page.next ??= { changes: new Map(), done: page.writes.add(() => this.flush(page)) };
    page.next.changes.set(key, revise);
    return page.next.done;
  }

  /** Checks a page after a watch has shown this version of it, or with none its deletion. */
  async verify(name: string, seen: string | undefined): Promise<void> {
    const page = this.pages.get(name);
    await page?.writes.add(() => page.object.verify(seen));
  }

  pageNames(): string[] {
    return [...this.pages.keys()];
  }

  /** Deletes the chunks that a crash left with no entry. Only safe while nothing is being written. */
  async sweep(): Promise<void> {
    const used = new Set([...this.stored.values()].flat());
    const filter = { labelSelector: this.selector(CHUNK_LABEL), metadataOnly: true };
    const isOrphan = ({ metadata }: KubeObject): boolean =>
      !used.has(metadata.name) &&
      this.cluster.client.clock.now() - Date.parse(metadata.creationTimestamp ?? '') > ORPHAN_AGE_MS;
    const orphans = await this.cluster.list(this.codec.ref(''), filter, isOrphan);
    await this.codec.deleteChunks(orphans.map((chunk) => chunk.metadata.name));
  }

  private async flush(page: Page): Promise<void> {
    await nextTick();
    const changes = [...(page.next?.changes ?? [])].map(([key, revise]) => ({ key, ...revise() }));
    page.next = undefined;
    const entries = await this.encodeAll(changes);
    await page.object.write(entries);
    for (const { onStored } of changes) onStored?.();
    await this.codec.deleteChunks(this.noteStored(page, entries));
  }

  private async encodeAll(changes: readonly { key: string; value: unknown }[]): Promise<Entries> {
    const encode = async ({ key, value }: (typeof changes)[number]): Promise<[string, string | null]> => [
      key,
      value === undefined ? null : await this.codec.encode(value),
    ];
    return Object.fromEntries(await Promise.all(changes.map(encode)));
  }

  /** Returns the chunks that the entries replaced. */
  private noteStored(page: Page, entries: Entries): string[] {
    return Object.entries(entries).flatMap(([key, text]) => {
      const replaced = this.stored.get(key) ?? [];
      if (text !== null) this.stored.set(key, chunkNames(text));
      else this.stored.delete(key);
      if (text === null && !page.next?.changes.has(key)) {
        page.keys.delete(key);
        this.pageOf.delete(key);
      }
      return replaced;
    });
  }

  private async restore(keys: ReadonlySet<string>): Promise<Entries> {
    const values = [...keys]
      .filter((key) => this.stored.delete(key))
      .map((key) => ({ key, value: this.options.recall?.(key) }));
    const entries = await this.encodeAll(values.filter(({ value }) => value !== undefined));
    for (const [key, text] of Object.entries(entries)) this.stored.set(key, chunkNames(text ?? ''));
    return entries;
  }

  private decode(text: string): Promise<unknown> {
    return this.codec.decode(text).catch((error: unknown) => {
      if (error instanceof DamagedEntry) return error;
      throw error;
    });
  }

  private pageWithRoom(): Page {
    for (let number = 0; ; number += 1) {
      const page = this.page(`${this.options.prefix}.${number}`);
      if (page.keys.size < PAGE_ENTRIES) return page;
    }
  }

  private page(name: string): Page {
    const known = this.pages.get(name);
    if (known) return known;
    const { kind, namespace, labels, owner } = this.options;
    const keys = new Set<string>();
    const object = new RecordObject(this.cluster, {
      kind,
      field: this.codec.field,
      metadata: { name, namespace, labels },
      owner,
      restore: () => this.restore(keys),
    });
    const page = { object, keys, writes: new PQueue({ concurrency: 1 }), next: undefined };
    this.pages.set(name, page);
    return page;
  }

  private selector(extra: string): string {
    return [...Object.entries(this.options.labels).map((pair) => pair.join('=')), extra].join(',');
  }
}
