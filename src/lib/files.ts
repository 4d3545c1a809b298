// What those who read a repository and those who are handed its files agree on.

import { UserError } from './errors.ts';

export const MAX_FILE_BYTES = 16 * 1024 * 1024;

/** The top of the repository is the empty path. */
export function childPath(folder: string, name: string): string {
  return folder === '' ? name : `${folder}/${name}`;
}

/** A path that cannot be read. `path` is what is at fault: the file, or the symlink or submodule above it. */
export class PathError extends UserError {
  readonly path: string;
  /** The cause and the remedy. */
  readonly reason: string;

  constructor(path: string, reason: string) {
    super(`${path}: ${reason}`);
    this.path = path;
    this.reason = reason;
  }
}
