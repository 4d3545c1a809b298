// Git exits with 128 for nearly every failure, so only its words tell whose fault it was.
import { statfsSync } from 'node:fs';

/** `remote` includes the network and the credentials. Only for `mirror` can a new clone help. */
export type Culprit = 'remote' | 'disk' | 'mirror';

const FULL = /No space left on device|Disk quota exceeded|Out of diskspace/;
const DAMAGE = /corrupt|bad object|inflate:|unable to unpack|unresolved delta|not a git repository/;
/** The mirror names its objects by SHA-1 and the remote by SHA-256, or the other way round. */
export const OTHER_HASH = /mismatched algorithms|does not support (this repository's object format|algorithm)/;
const REMOTE = [
  /unable to (access '\w+:\/\/|connect|look up|update url base)|RPC failed|repository '.*' not found/,
  /Authentication failed|could not read (Username|Password)|Could not read from remote repository/,
  /hung up|early EOF|unexpected disconnect|bytes of (body|length header)|read error|remote error|remote side/,
  /protocol error|invalid server response|is this a git repository|couldn't find remote ref|expected '?(flush|ack|pack)/,
];
/** With less than this, a write that failed has most likely failed for want of room. */
const LOW_BYTES = 1024 * 1024;

/** What is not recognised is blamed on the mirror: a needless clone costs time, but a damaged mirror never mends. */
export function blameFor(stderr: string, folder: string): Culprit {
  // The server's disk and repository are not ours, and a URL's own words mean nothing.
  const words = stderr.replace(/^remote: .*/gm, '').replace(/('\w+:\/\/)[^']*/g, '$1');
  if (FULL.test(words)) return 'disk';
  const isOurs = OTHER_HASH.test(words) || DAMAGE.test(words.replace(/.*remote side.*/g, ''));
  if (!isOurs && REMOTE.some((symptom) => symptom.test(words))) return 'remote';
  // For a ref or a config file, git only says that it could not write it.
  return isFull(folder) ? 'disk' : 'mirror';
}

function isFull(folder: string): boolean {
  try {
    const { blocks, bavail, bsize, files, ffree } = statfsSync(folder);
    return (blocks > 0 && bavail * bsize < LOW_BYTES) || (files > 0 && ffree === 0);
  } catch {
    return false;
  }
}
