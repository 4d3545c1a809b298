import { posix } from 'node:path';
import { UserError } from '../lib/errors.ts';
import { PathError } from '../lib/files.ts';
import type { FileEntry, Snapshot } from '../source/snapshot.ts';
import { LIMITS } from './limits.ts';
import { type Problem, ProblemError } from './problem.ts';
import { decodeText, fileTooBig } from './text.ts';
import { isMap, parseYaml, type YamlDocument } from './yaml.ts';

/** A file of the format that holds one map. */
export interface ConfigFile {
  readonly value: Record<string, unknown>;
  readonly locate: YamlDocument['placeOf'];
}

export function relativeTo(folder: string, path: string): string {
  return folder === '' ? path : path.slice(folder.length + 1);
}

/** A path that a user wrote, from the top of the repository. Undefined when it leads out. */
export function resolvePath(folder: string, written: string): string | undefined {
  const path = posix.normalize(`./${folder}/${written}`).replace(/\/$/, '');
  if (path === '..' || path.startsWith('../')) return undefined;
  return path === '.' ? '' : path;
}

export function isHidden(relativePath: string): boolean {
  return relativePath.startsWith('.') || relativePath.includes('/.');
}

/** `stem.yaml` or `stem.yml`. */
export function findYaml(snapshot: Snapshot, stem: string): FileEntry | undefined {
  const [long, short] = [snapshot.file(`${stem}.yaml`), snapshot.file(`${stem}.yml`)];
  if (!long || !short) return long ?? short;
  const message = `${posix.basename(long.path)} is here too, and only one can count. Merge the two files.`;
  throw new ProblemError({ place: { file: short.path }, message });
}

export async function readBytes(snapshot: Snapshot, { path, size }: FileEntry): Promise<Buffer> {
  if (size > LIMITS.fileBytes) throw fileTooBig(path);
  try {
    return await snapshot.read(path);
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    const isOnTheWay = error instanceof PathError && `${path}/`.startsWith(`${error.path}/`);
    throw new ProblemError(
      isOnTheWay
        ? { place: { file: error.path }, message: error.reason }
        : { place: { file: path }, message: error.message },
    );
  }
}

export async function readText(snapshot: Snapshot, entry: FileEntry): Promise<string> {
  return decodeText(await readBytes(snapshot, entry), entry.path);
}

export function emptyConfig(file: string): ConfigFile {
  return { value: {}, locate: () => ({ file }) };
}

export function parseConfig(text: string, file: string): ConfigFile {
  const [document, second] = parseYaml(text, file, 'config');
  if (!document) return emptyConfig(file);
  if (second) {
    throw new ProblemError({
      place: second.placeOf([]),
      message: 'this file takes one document. Remove the "---" above.',
    });
  }
  if (isMap(document.value)) return { value: document.value, locate: document.placeOf };
  throw new ProblemError({ place: document.placeOf([]), message: 'expected a map, with lines such as "key: value".' });
}

/** A file that is not there reads as an empty one. */
export async function readConfig(snapshot: Snapshot, stem: string): Promise<ConfigFile> {
  const entry = findYaml(snapshot, stem);
  return entry ? parseConfig(await readText(snapshot, entry), entry.path) : emptyConfig(`${stem}.yaml`);
}

/** For a `catch`: notes a user's problems so that the run can go on, and lets any other failure through. */
export function noteIn(problems: Problem[]): (error: unknown) => undefined {
  return (error) => {
    if (!(error instanceof ProblemError)) throw error;
    problems.push(...error.problems);
    return undefined;
  };
}
