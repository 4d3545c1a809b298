import { UserError } from '../lib/errors.ts';
import { ProblemError } from '../stack/problem.ts';
import { harmless } from './terminal.ts';

const REMEDIES: Readonly<Record<string, string>> = {
  EACCES: 'Check the permissions.',
  EPERM: 'Check the permissions.',
  ENOENT: 'Check the path.',
  ELOOP: 'Check the symbolic links in the path.',
  ENAMETOOLONG: 'Use a shorter path.',
  EISDIR: 'Name a file, not a folder.',
  ENOTDIR: 'A part of the path is a file, where a folder is needed.',
  EEXIST: 'Something else is in the way. Move it, or choose another path.',
  EROFS: 'Choose a place that can be written to.',
  ENOSPC: 'Free some space.',
  EDQUOT: 'Free some space.',
  EMFILE: 'Raise the limit, which `ulimit -n` shows.',
};

/** What to print for an error that ends a command. Only a fault in trueup itself gets a stack trace. */
export function describeFailure(error: unknown): string {
  if (error instanceof UserError || error instanceof ProblemError) return harmless(error.message);
  const { syscall, code, message, stack } = (error ?? {}) as NodeJS.ErrnoException;
  if (syscall === 'uv_cwd') return 'The working directory no longer exists. Change to one that does.';
  // The system refused a call, so the cause is on the machine and not in the code.
  if (syscall && code) return harmless(`${message}. ${REMEDIES[code] ?? ''}`.trim());
  return harmless(`This is a fault in trueup. Please report it.\n${stack ?? String(error)}`);
}
