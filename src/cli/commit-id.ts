import { UserError } from '../lib/errors.ts';

/** A flag's commit id. Ids are matched by prefix, so an empty one, from an unset variable, would match any. */
export function commitId(flag: string, text: string | undefined): string | undefined {
  const id = text?.toLowerCase();
  if (id === undefined || /^(folder-)?[0-9a-f]{4,}$/.test(id)) return id;
  throw new UserError(`${flag} takes a commit id, such as the output of \`git rev-parse HEAD\`.`);
}
