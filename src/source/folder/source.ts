import { realpathSync, statSync } from 'node:fs';
import { basename, dirname } from 'node:path';
import { messageOf, UserError } from '../../lib/errors.ts';
import { childPath } from '../../lib/files.ts';
import { plainHash } from '../../lib/hash.ts';
import type { Variables } from '../git/environment.ts';
import type { Snapshot, Source } from '../snapshot.ts';
import { type FolderNode, isWithin } from '../tree.ts';
import { requireFolder, type TreeView, viewTree } from '../tree-view.ts';
import { diskFolder, diskNode, type KnownFiles, type Scan, SKIPPED_NAMES } from './disk-tree.ts';
import { type WorkTreeFacts, workTreeFacts } from './work-tree.ts';

export interface FolderOptions {
  /** The folder or file that the user named, as an absolute path. */
  readonly location: string;
  /** From `location` to the stack. */
  readonly path: string;
  /** The work tree around it, and the way from its top to the stack. */
  readonly workTree: { readonly top: string; readonly root: string } | undefined;
  readonly env: Variables;
}

interface Opened {
  readonly scan: Scan;
  readonly top: FolderNode;
  readonly root: string;
}

const NO_FACTS: WorkTreeFacts = { ignored: new Set(), submodules: new Set() };

export class FolderSource implements Source {
  readonly description: string;
  readonly #options: FolderOptions;
  /** Each path outside the root that was ever asked for, with the id that it had then. */
  readonly #outside = { file: new Map<string, string | undefined>(), folder: new Map<string, string | undefined>() };
  #known: KnownFiles = new Map();

  constructor(options: FolderOptions) {
    this.description = options.location;
    this.#options = options;
  }

  async fetch(signal?: AbortSignal): Promise<Snapshot> {
    signal?.throwIfAborted();
    const { scan, top, root } = await this.#open(signal).catch((error: unknown) => {
      if (error instanceof UserError || signal?.aborted) throw error;
      throw new UserError(`Cannot read ${this.description} (${messageOf(error)}). Check the path.`);
    });
    requireFolder(top, root, scan.top);
    const view = viewTree(top);
    // The root's id captures every file below it.
    const revision = `folder-${plainHash([view.folderId(root), this.#changesOutside(view)])}`;
    scan.takenAt = Date.now();
    this.#known = scan.known;
    return { ...this.#noting(view, root), revision, root };
  }

  close(): Promise<void> {
    return Promise.resolve();
  }

  async #open(signal: AbortSignal | undefined): Promise<Opened> {
    const { location, path, workTree, env } = this.#options;
    const scanOf = (top: string, facts = NO_FACTS): Scan => ({ ...facts, top, before: this.#known, known: new Map() });
    if (!statSync(location).isDirectory()) {
      const real = realpathSync(location);
      const scan = scanOf(dirname(real));
      const [name, node] = [basename(location), diskNode(scan, basename(real))];
      const top: FolderNode = { kind: 'folder', names: () => [name], child: (at) => (at === name ? node : undefined) };
      return { scan, top, root: '' };
    }
    const facts = workTree && (await workTreeFacts(workTree.top, env, signal));
    // A folder that the work tree leaves out is no part of it, and was still asked for by name.
    const inside = workTree && facts && !isLeftOut(workTree.root, facts);
    const scan = inside ? scanOf(workTree.top, facts) : scanOf(location);
    return { scan, top: diskFolder(scan, ''), root: inside ? workTree.root : path };
  }

  /** A change to a base outside the root must make a new revision too, though only its users know of it. */
  #changesOutside(view: TreeView): unknown[] {
    const changed = (first: Map<string, string | undefined>, now: (path: string) => string | undefined): unknown[] =>
      [...first].filter(([path, id]) => now(path) !== id).map(([path]) => [path, now(path)]);
    return [
      ...changed(this.#outside.file, (path) => view.file(path)?.id),
      ...changed(this.#outside.folder, (path) => view.folderId(path)),
    ];
  }

  #noting(view: TreeView, root: string): TreeView {
    const note = (kind: 'file' | 'folder', path: string): string => {
      if (!isWithin(path, root) && !this.#outside[kind].has(path)) {
        this.#outside[kind].set(path, kind === 'file' ? view.file(path)?.id : view.folderId(path));
      }
      return path;
    };
    return {
      file: (path) => view.file(note('file', path)),
      read: (path) => view.read(note('file', path)),
      list: (folder) => view.list(note('folder', folder)),
      entries: (folder) => view.entries(note('folder', folder)),
      folderId: (folder) => view.folderId(note('folder', folder)),
    };
  }
}

function isLeftOut(root: string, { ignored }: WorkTreeFacts): boolean {
  let path = '';
  return root.split('/').some((name) => {
    path = childPath(path, name);
    return SKIPPED_NAMES.has(name) || ignored.has(path);
  });
}
