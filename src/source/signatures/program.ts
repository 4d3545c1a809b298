import { execFile } from 'node:child_process';
import { UserError } from '../../lib/errors.ts';
import { locate, pathFolders } from '../locate.ts';

export interface Check {
  /** A private folder that holds the file `signature`. */
  readonly folder: string;
  /** What was signed. */
  readonly payload: Buffer;
  /** The user's file of trusted keys. */
  readonly keys: string;
  /** Only its PATH is used. */
  readonly env: NodeJS.ProcessEnv;
}

export type Verdict = { readonly outcome: 'trusted' } | { readonly outcome: 'refused'; readonly reason: string };

export interface Ran {
  readonly ok: boolean;
  readonly stdout: string;
  readonly stderr: string;
}

const TIMEOUT_MS = 30_000;

/** With the folder as its home and no other environment, the program sees none of the machine's keys or settings. */
export function runChecker(
  name: string,
  flag: string,
  args: readonly string[],
  { folder, payload, env: user }: Check,
): Promise<Ran> {
  const program = locate(name, pathFolders(user));
  if (!program) throw new UserError(`${flag} needs the program ${name}, which is not on the PATH. Install it.`);
  const env = { HOME: folder, GNUPGHOME: folder, LC_ALL: 'C', PATH: user.PATH };
  return new Promise((resolve) => {
    const options = { cwd: folder, env, timeout: TIMEOUT_MS, killSignal: 'SIGKILL' } as const;
    const child = execFile(program, args, options, (error, stdout, stderr) => resolve({ ok: !error, stdout, stderr }));
    // Not every call reads its input.
    child.stdin?.on('error', () => {}).end(payload);
  });
}
