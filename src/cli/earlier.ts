import { UserError } from '../lib/errors.ts';
import { RefError } from '../source/ref-error.ts';
import type { Snapshot } from '../source/snapshot.ts';
import type { Flags } from './flags.ts';
import { withSnapshot } from './offline.ts';

/** Opens the revision that `--from` names, in the same source and folder. */
export async function withEarlier<T>(flags: Flags, from: string, use: (snapshot: Snapshot) => Promise<T>): Promise<T> {
  let opened = false;
  try {
    // It never reaches a real cluster, so it needs no signature.
    return await withSnapshot({ ...flags, ref: from, allowedSigners: undefined, gpgKeys: undefined }, (snapshot) => {
      opened = true;
      return use(snapshot);
    });
  } catch (error) {
    throw !opened && error instanceof RefError ? new UserError(error.messageFor('--from')) : error;
  }
}
