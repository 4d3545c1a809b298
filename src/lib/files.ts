// What those who read a repository and those who are handed its files agree on.

export const MAX_FILE_BYTES = 16 * 1024 * 1024;

/** The top of the repository is the empty path. */
export function childPath(folder: string, name: string): string {
  return folder === '' ? name : `${folder}/${name}`;
}
