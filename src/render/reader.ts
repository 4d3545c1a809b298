import { isDeepStrictEqual } from 'node:util';
import type { NodeInfo } from '../kube/node.ts';
import { UserError } from '../lib/errors.ts';
import { childPath } from '../lib/files.ts';
import { at } from '../lib/json.ts';
import type { Snapshot } from '../source/snapshot.ts';
import type { Problem } from '../stack/problem.ts';
import { AddressBook, type LiveServices, UNKNOWN_NODE } from './address.ts';
import { blockedBy } from './blocked.ts';
import { type ReadComponent, readComponent, readPlainFolder } from './component/read.ts';
import { ComponentScope, type ReadFacts, type Sources } from './component/scope.ts';
import { Directory } from './directory.ts';
import { PasswordBook, type StoredPasswords, standIn, type WantedPasswords } from './generated.ts';
import { excludeTest, type PathTest } from './manifest/exclude.ts';
import { type Answer, Memo } from './memo.ts';
import type { Root } from './root.ts';
import type { StackApi } from './stack-apis.ts';
import { apisFor, stackApisOf } from './stack-apis.ts';
import { STAND_IN_DELIVERY, StreamBook } from './streams.ts';
import { type Values, ValuesReader } from './values.ts';

type Folders = ReadonlyMap<string, string | undefined>;
type ReadMemo = Memo<ReadFacts, ReadComponent>;

const MOST_READS = 4;

export interface ReadStack {
  readonly directory: Directory;
  readonly passwords: WantedPasswords;
  readonly warnings: readonly Problem[];
  /** For templates that belong to no component. */
  readonly outside: (nodes: readonly NodeInfo[] | undefined, live: LiveServices) => ComponentScope;
}

function dataAt(snapshot: Snapshot, root: Root, values: Values, path: string[]): Answer<unknown> {
  const [name = '', ...rest] = path;
  const tree = name === 'secrets' ? root.secrets : root.values && values.tree;
  const faulty =
    name === 'secrets' ? [] : rest[0] === undefined ? [...values.faulty.values()][0] : values.faulty.get(rest[0]);
  const cause = tree ? faulty?.[0]?.place : { file: childPath(snapshot.root, `${name}.yaml`) };
  return cause ? blockedBy(path.join('.'), cause) : { value: at(tree, ...rest) };
}

/** The facts before any service is known. */
function draftFacts(snapshot: Snapshot, root: Root, values: Values, apis: readonly StackApi[]): ReadFacts {
  const { name: stack, namespace, environment } = root.settings;
  const names = { stack, namespace, environment };
  return {
    names: () => names,
    data: (...path) => dataAt(snapshot, root, values, path),
    partial: (name) => root.library.partials.get(name),
    replacement: (file) => at(root.keys.files, file) as string | undefined,
    fileId: (path) => snapshot.file(path) && `${snapshot.file(path)?.id} ${snapshot.file(path)?.executable}`,
    folderId: (path) => snapshot.folderId(path),
    kubeVersion: () => root.cluster?.version,
    clusterApis: () => root.cluster?.apiVersions ?? [],
    stackApis: (component, groups) => apisFor(apis, component, groups),
    address: (service) => ({ value: service }),
    hosts: () => ({ value: [UNKNOWN_NODE] }),
    password: () => ({ value: standIn() }),
    subscription: () => ({ value: STAND_IN_DELIVERY }),
    subscribers: () => ({ value: [STAND_IN_DELIVERY] }),
  };
}

function addressesFrom(book: AddressBook): Pick<ReadFacts, 'address' | 'hosts'> {
  return { address: (...args) => book.address(...args), hosts: (name) => book.hosts(name) };
}

/**
 * Reads the components that changed. Two components may ask for each other's addresses, so each is first read as a
 * draft, with stand-in answers; the drafts give the real answers, and those that asked are read again. That gives the
 * subscriptions, and those that asked about streams are read once more.
 */
export class ComponentReader {
  readonly #exclude: readonly PathTest[];
  readonly #values = new ValuesReader();
  readonly #drafts: ReadMemo = new Memo();
  readonly #addressed: ReadMemo = new Memo();
  readonly #streamed: ReadMemo = new Memo();
  /** As the last read found them. */
  #apis: readonly StackApi[] = [];

  constructor(exclude: readonly string[]) {
    try {
      this.#exclude = exclude.map(excludeTest);
    } catch (error) {
      throw error instanceof UserError ? new UserError(`--exclude: ${error.message}`) : error;
    }
  }

  /** A chart may ask for an API that another chart brings, so those that asked are read again when that is news. */
  async read(...source: Parameters<ComponentReader['readOnce']>): Promise<ReadStack> {
    for (let reads = 1; ; reads += 1) {
      const read = await this.readOnce(...source);
      const isAsked = [...read.directory.components.values()].some(({ usesApis }) => usesApis);
      const [before, apis] = [this.#apis, isAsked ? stackApisOf(read.directory) : []];
      this.#apis = apis;
      if (!isAsked || reads === MOST_READS || isDeepStrictEqual(before, apis)) return read;
    }
  }

  private async readOnce(
    snapshot: Snapshot,
    root: Root,
    names: readonly string[],
    nodes: readonly NodeInfo[] | undefined,
    stored: StoredPasswords | undefined,
  ): Promise<ReadStack> {
    const folderOf = (name: string): string =>
      root.plain ? snapshot.root : childPath(snapshot.root, `components/${name}`);
    const folders = new Map(names.map((name) => [name, snapshot.folderId(folderOf(name))]));
    const values = await this.#values.read(snapshot, root.plain ? new Map() : folders, root.values);
    const sources = { snapshot, root, values: values.tree, exclude: this.#exclude };
    const facts = draftFacts(snapshot, root, values, this.#apis);
    const components = await this.#pass(this.#drafts, folders, facts, {
      ...sources,
      isDraft: true,
      knowsStreams: false,
    });
    const again = async (memo: ReadMemo, askers: Folders, known: ReadFacts, knowsStreams: boolean): Promise<void> => {
      const read = await this.#pass(memo, askers, known, { ...sources, isDraft: false, knowsStreams });
      for (const [name, component] of read) components.set(name, component);
    };
    const asking = (about: 'asksServices' | 'asksStreams'): Folders =>
      new Map([...folders].filter(([name]) => components.get(name)?.[about]));
    const directoryIf = (isNeeded: boolean): Directory =>
      new Directory(isNeeded ? new Map(components) : new Map(), root.topology);

    const askers = asking('asksServices');
    const book = new AddressBook(directoryIf(askers.size + asking('asksStreams').size > 0), root, nodes);
    const passwords = new PasswordBook([...components.values()], stored);
    const addressFacts: ReadFacts = {
      ...facts,
      ...addressesFrom(book),
      password: (name) => passwords.declared(name),
    };
    await again(this.#addressed, askers, addressFacts, false);

    const streamers = asking('asksStreams');
    const streams = new StreamBook(directoryIf(streamers.size > 0), book, passwords);
    const streamFacts: ReadFacts = {
      ...addressFacts,
      subscription: (...args) => streams.subscription(...args),
      subscribers: (name) => streams.subscribers(name),
    };
    await again(this.#streamed, streamers, streamFacts, true);

    for (const [name, problems] of [...values.faulty, ...passwords.problems]) {
      const component = components.get(name);
      if (component?.enabled) components.set(name, { ...component, problems: [...problems, ...component.problems] });
    }
    const directory = new Directory(components, root.topology);
    const outside: ReadStack['outside'] = (liveNodes, live) => {
      const known = { ...streamFacts, ...addressesFrom(new AddressBook(directory, root, liveNodes, live)) };
      const { ask } = new Memo<ReadFacts, never>().begin('', undefined, known);
      return new ComponentScope('', { ...sources, isDraft: false, knowsStreams: true }, ask);
    };
    return {
      directory,
      outside,
      passwords: passwords.wanted,
      warnings: streams.warnings(),
    };
  }

  /** Every read starts in the same tick, so that they share one call to git. */
  async #pass(
    memo: ReadMemo,
    folders: Folders,
    facts: ReadFacts,
    sources: Sources,
  ): Promise<Map<string, ReadComponent>> {
    memo.forgetAllBut(folders);
    const read = async (name: string, input: string): Promise<ReadComponent> => {
      const { ask, keep } = memo.begin(name, input, facts);
      const scope = new ComponentScope(name, sources, ask);
      const component = await (sources.root.plain ? readPlainFolder(scope) : readComponent(scope));
      // A failure to read may pass, so it is not remembered.
      return component.problems.length > 0 ? component : keep(component);
    };
    const results = new Map<string, ReadComponent | undefined>();
    const pending: Promise<unknown>[] = [];
    for (const [name, folderId] of folders) {
      const input = `${sources.snapshot.root} ${folderId}`;
      const known = memo.find(name, input, facts);
      results.set(name, known);
      if (!known) pending.push(read(name, input).then((component) => results.set(name, component)));
    }
    await Promise.all(pending);
    return results as Map<string, ReadComponent>;
  }
}
