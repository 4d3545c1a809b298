import { posix } from 'node:path';
import { childPath } from '../../lib/files.ts';
import { isRecord } from '../../lib/json.ts';
import type { FileEntry } from '../../source/snapshot.ts';
import { LIMITS } from '../../stack/limits.ts';
import type { Place, Problem } from '../../stack/problem.ts';
import { noteIn, readBytes, readText, resolvePath } from '../../stack/repository.ts';
import { parseYaml, type YamlDocument } from '../../stack/yaml.ts';
import type { ComponentScope } from '../component/scope.ts';
import { BUILTIN_FIELDS, fieldsAt, KUSTOMIZATION_FIELDS, type Role, sameKey } from './kustomize-fields.ts';
import { checkInputSize, documentsOf, refusal } from './output.ts';
import { Seals } from './seals.ts';
import type { ToolFile } from './tools.ts';

export const KUSTOMIZATION_NAMES = ['kustomization.yaml', 'kustomization.yml', 'Kustomization'];

const REMOTE = /^([a-z][a-z0-9+.-]*:(\/\/|:)|[\w.-]+@[\w.-]+[:/]|github\.com[:/])/i;
const CHART_FIELDS = ['helmCharts', 'helmGlobals', 'helmChartInflationGenerator'];
const NO_CHARTS = 'Kustomize may not run Helm. Commit the chart, and name it under "helm" in component.yaml.';
const NO_PLUGINS =
  'a Kustomize plugin or function would run a program, which a repository may not. Use a built-in one, or commit its output.';

/** Where a path was written. `owner` is set while gathering plugins: the folder from which their own paths start. */
interface Origin {
  readonly folder: string;
  readonly place: Place;
  readonly owner?: string | undefined;
  /** How many kustomizations lead here. */
  readonly depth: number;
}

/** Follows a kustomization to every file that it needs, and refuses all that would reach past those. */
export class KustomizeInputs {
  readonly files = new Map<string, ToolFile>();
  readonly problems: Problem[] = [];
  /** The names that generators give, before any prefix, suffix or hash. */
  readonly generated = new Set<string>();
  readonly seals = new Seals();
  /** A Kustomize component only has a meaning inside another kustomization. */
  isComponent = false;
  readonly entry: FileEntry;
  readonly #scope: ComponentScope;
  readonly #seen = new Set<string>();
  #bytes = 0;

  constructor(scope: ComponentScope, entry: FileEntry) {
    this.#scope = scope;
    this.entry = entry;
  }

  async gather(): Promise<this> {
    const place = { file: this.entry.path };
    await this.#folder(folderOf(place.file), { folder: '', place, depth: 0 }).catch(noteIn(this.problems));
    return this;
  }

  #find(path: string): FileEntry | undefined {
    this.#scope.ask('fileId', path);
    return this.#scope.sources.snapshot.file(path);
  }

  #isNew(...visit: unknown[]): boolean {
    const key = JSON.stringify(visit);
    return !this.#seen.has(key) && Boolean(this.#seen.add(key));
  }

  #add({ path, id, size }: FileEntry, content: Uint8Array | string): void {
    if (!this.files.has(path)) this.#bytes += size;
    this.files.set(path, { path, id, read: () => Promise.resolve(content) });
    checkInputSize(this.files.size, this.#bytes, { file: this.entry.path });
  }

  async #folder(folder: string, { place, owner, depth }: Origin): Promise<void> {
    if (!this.#isNew(folder, owner)) return;
    if (depth > LIMITS.kustomizeDepth)
      throw refusal(place, `this is in a chain of more than ${LIMITS.kustomizeDepth} bases. Merge some of them.`);
    const [entry, second] = KUSTOMIZATION_NAMES.flatMap((name) => this.#find(childPath(folder, name)) ?? []);
    if (!entry)
      throw refusal(place, `there is no file ${folder}, nor a kustomization.yaml below that. Check the path.`);
    if (second) throw refusal({ file: second.path }, `${entry.path} is here too, and only one can count. Remove one.`);
    const text = await readText(this.#scope.sources.snapshot, entry);
    this.#add(entry, text);
    for (const document of parseYaml(text, entry.path, 'manifest')) {
      if (entry.path === this.entry.path) this.isComponent = fieldsAt(document.value, 'kind')[0]?.value === 'Component';
      this.#check(document, owner !== undefined);
      await this.#follow(document, KUSTOMIZATION_FIELDS, { folder, owner, depth: depth + 1 });
    }
  }

  #check({ value, placeOf }: YamlDocument, holdsPlugins: boolean): void {
    for (const key of Object.keys(isRecord(value) ? value : {})) {
      const isAmong = (names: string[]): boolean => names.some((name) => sameKey(key, name));
      if (isAmong(CHART_FIELDS)) throw refusal(placeOf([key]), NO_CHARTS);
      // A patch could turn settings that were checked into some that were not.
      if (holdsPlugins && !isAmong(['apiVersion', 'kind', 'metadata', 'resources']))
        throw refusal(placeOf([key]), 'a folder of transformers or generators may only list "resources". Remove this.');
    }
    for (const generator of ['configMapGenerator', 'secretGenerator'])
      for (const name of fieldsAt(value, `${generator}.*.name`)) this.generated.add(String(name.value));
  }

  async #follow(
    document: YamlDocument,
    fields: Record<string, Role>,
    { folder, owner, depth }: Omit<Origin, 'place'>,
  ): Promise<void> {
    const visits = Object.entries(fields).flatMap(([pattern, role]) =>
      fieldsAt(document.value, pattern).map(async ({ path, value }) => {
        if (typeof value !== 'string' || value === '') return;
        const written = pattern.endsWith('files.*') ? value.slice(value.indexOf('=') + 1) : value;
        const origin = { folder, depth, place: document.placeOf(path), owner: role === 'plugin' ? folder : owner };
        await this.#reference(written, role, origin).catch(noteIn(this.problems));
      }),
    );
    await Promise.all(visits);
  }

  async #reference(written: string, role: Role, origin: Origin): Promise<void> {
    const { folder, place, owner } = origin;
    if (REMOTE.test(written.trim()))
      throw refusal(place, 'this is remote, and a build may not reach the network. Commit a copy, and name its path.');
    const isInline = (role === 'plugin' || role === 'yaml') && /\n|: |^\{/.test(written);
    if (isInline) return role === 'plugin' ? this.#plugins(documentsOf(written, place), folder) : undefined;
    const path = written.startsWith('/') ? undefined : resolvePath(folder, written);
    if (path === undefined)
      throw refusal(place, `"${written}" leads out of the repository. Give a relative path in it.`);
    const entry = this.#find(path);
    if (entry) return this.#file(entry, role, owner);
    if (role === 'resource' || role === 'plugin') return this.#folder(path, origin);
    throw refusal(place, `there is no file ${path}. Check the path.`);
  }

  async #file(entry: FileEntry, role: Role, owner: string | undefined): Promise<void> {
    if (!this.#isNew(entry.path, role, owner)) return;
    const { snapshot, root } = this.#scope.sources;
    if (role === 'data') {
      const bytes = await readBytes(snapshot, entry);
      if (!bytes.includes('ENC[AES256_GCM,')) return this.#add(entry, bytes);
      throw refusal(
        { file: entry.path },
        'a generator cannot read a SOPS file. List an encrypted Secret as a resource.',
      );
    }
    const text = await readText(snapshot, entry);
    if (owner === undefined) return this.#add(entry, await this.seals.strip(root, text, entry.path));
    this.#add(entry, text);
    if (role !== 'yaml') await this.#plugins(parseYaml(text, entry.path, 'manifest'), owner);
  }

  async #plugins(documents: readonly YamlDocument[], owner: string): Promise<void> {
    for (const document of documents) {
      const { value, placeOf } = document;
      const { apiVersion, kind, metadata } = isRecord(value) ? value : {};
      if (apiVersion !== 'builtin' || String(kind).endsWith('List')) throw refusal(placeOf([]), NO_PLUGINS);
      if (/helm/i.test(String(kind))) throw refusal(placeOf([]), NO_CHARTS);
      if (String(kind).endsWith('Generator'))
        for (const name of fieldsAt(metadata, 'name')) this.generated.add(String(name.value));
      await this.#follow(document, BUILTIN_FIELDS, { folder: owner, depth: 0 });
    }
  }
}

export function folderOf(path: string): string {
  return path.includes('/') ? posix.dirname(path) : '';
}
