import { existsSync, lstatSync, readdirSync, readFileSync, readlinkSync, type Stats } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { messageOf, UserError } from '../../lib/errors.ts';
import { childPath, MAX_FILE_BYTES } from '../../lib/files.ts';
import { plainHash } from '../../lib/hash.ts';
import { objectId } from '../blob.ts';
import { type FileNode, type FolderNode, SUBMODULE, type TreeNode } from '../tree.ts';
import type { WorkTreeFacts } from './work-tree.ts';

/** Files by their path and stat, so that a poll reads only those that changed. */
export type KnownFiles = Map<string, FileNode>;

export interface Scan extends WorkTreeFacts {
  readonly top: string;
  readonly before: KnownFiles;
  readonly known: KnownFiles;
  /** Set once the snapshot is handed out. What is first looked at later must not have changed since. */
  takenAt?: number;
}

export const SKIPPED_NAMES: ReadonlySet<string> = new Set(['.git', 'node_modules']);

/** Larger files are read again when asked for, so that a folder of archives does not fill the memory. */
const MAX_KEPT_BYTES = 256 * 1024;
/** File times are coarse: a file this fresh could change again and keep its stat. */
const SETTLED_MS = 2000;
const CHANGED = 'the file changed while it was in use. Try again.';

/** Each node is read when it is first looked at, and then never again. */
export function diskFolder(scan: Scan, path: string): FolderNode {
  const isIgnored = (child: string): boolean => scan.ignored.has(child) && !isChartDependency(join(scan.top, child));
  const isWanted = (name: string): boolean => !SKIPPED_NAMES.has(name) && !isIgnored(childPath(path, name));
  const names = new Set(readdirSync(join(scan.top, path)).filter(isWanted));
  const children = new Map<string, TreeNode>();
  return {
    kind: 'folder',
    names: () => names,
    child(name) {
      if (names.has(name) && !children.has(name)) children.set(name, diskNode(scan, childPath(path, name)));
      return children.get(name);
    },
  };
}

/** `helm dependency build` fills a chart's charts/, which most repositories tell git to ignore. */
function isChartDependency(file: string): boolean {
  return [file, dirname(file)].some((each) => basename(each) === 'charts' && existsSync(join(each, '../Chart.yaml')));
}

export function diskNode(scan: Scan, path: string): TreeNode {
  const file = join(scan.top, path);
  let stats: Stats | undefined;
  try {
    stats = lstatSync(file);
    if (stats.isDirectory()) {
      return scan.submodules.has(path) && readdirSync(file).length === 0 ? SUBMODULE : diskFolder(scan, path);
    }
    if (Math.floor(stats.ctimeMs) > (scan.takenAt ?? Infinity)) return { kind: 'refused', reason: CHANGED };
    if (stats.isSymbolicLink()) return { kind: 'link', target: readlinkSync(file) };
    if (!stats.isFile()) return { kind: 'refused', reason: 'this is not a regular file. Remove it.' };
    return knownFile(scan, file, stats);
  } catch (error) {
    return { kind: stats?.isDirectory() ? 'opaque' : 'refused', reason: `cannot read it (${messageOf(error)}).` };
  }
}

function knownFile(scan: Scan, file: string, stats: Stats): FileNode {
  const stamp = [stats.ino, stats.size, stats.mtimeMs, stats.ctimeMs, file].join(' ');
  const node = scan.before.get(stamp) ?? captureFile(file, stats);
  if (Date.now() - stats.ctimeMs > SETTLED_MS) scan.known.set(stamp, node);
  return node;
}

function captureFile(file: string, stats: Stats): FileNode {
  const executable = (stats.mode & 0o100) !== 0;
  const content = stats.size > MAX_FILE_BYTES ? undefined : readFileSync(file);
  const id = content ? objectId('blob', content) : plainHash([stats.size, stats.mtimeMs]);
  const size = content?.length ?? stats.size;
  const load = content && size <= MAX_KEPT_BYTES ? copyOf.bind(undefined, content) : reread.bind(undefined, file, id);
  return { kind: 'file', id, size, executable, load };
}

function copyOf(content: Buffer): Promise<Buffer> {
  return Promise.resolve(Buffer.from(content));
}

async function reread(file: string, id: string): Promise<Buffer> {
  const content = await readFile(file).catch(() => undefined);
  if (content === undefined || objectId('blob', content) !== id) throw new UserError(`${file}: ${CHANGED}`);
  return content;
}
