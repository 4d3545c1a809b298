import { UserError } from '../../lib/errors.ts';
import { RefError } from '../ref-error.ts';
import type { Variables } from './environment.ts';
import { GitFailure, runGit } from './run.ts';

export type Query = (args: readonly string[], input?: string, signal?: AbortSignal) => Promise<Buffer>;

/** Where the commits of a source are. */
export interface Repository {
  /** The id of the commit that the ref names now. Its objects can then be queried. */
  head(signal?: AbortSignal): Promise<string>;
  readonly query: Query;
  /** A blob, where it can be had without git. */
  atHand?(id: string): Buffer | undefined;
  /** Gets the objects again, after a query has failed. Missing where there is nowhere to get them from. */
  repair?(signal?: AbortSignal): Promise<void>;
  close(): Promise<void>;
}

/** Undefined when the name is unknown, ambiguous or not a commit's. */
export async function commitNamed(query: Query, name: string): Promise<string | undefined> {
  const answer = await query(['cat-file', '--batch-check'], `${name}^{commit}\n`);
  return /^([\da-f]+) commit /.exec(answer.toString())?.[1];
}

export function missingRef(ref: string, where: string): RefError {
  return new RefError((flag) =>
    ref === 'HEAD'
      ? `${where} has no default branch. Push a commit to it, or name a branch with ${flag}.`
      : `There is no branch, tag or commit "${ref}" in ${where}. Check ${flag}, and that it is pushed.`,
  );
}

/** A repository on this disk is read where it is, and never written. So any revision works, `HEAD~1` too. */
export function localRepository(folder: string, ref: string, env: Variables): Repository {
  const query: Query = (args, input, signal) => runGit({ cwd: folder, env, args, input, signal });
  return {
    query,
    async head(signal) {
      signal?.throwIfAborted();
      const commit = await commitNamed(query, ref).catch((error: unknown) => {
        throw error instanceof GitFailure ? new UserError(`Cannot read ${folder}: ${error.message}.`) : error;
      });
      if (commit === undefined) throw missingRef(ref, folder);
      return commit;
    },
    close: () => Promise.resolve(),
  };
}
