import { existsSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { UserError } from '../../lib/errors.ts';
import type { Variables } from '../git/environment.ts';
import { GitFailure, runGit } from '../git/run.ts';

/** What git knows about a work tree that its files do not show. Paths are from its top. */
export interface WorkTreeFacts {
  readonly ignored: ReadonlySet<string>;
  readonly submodules: ReadonlySet<string>;
}

export function workTreeTop(folder: string): string | undefined {
  if (existsSync(join(folder, '.git', 'HEAD')) || textOf(join(folder, '.git')).startsWith('gitdir:')) return folder;
  return dirname(folder) === folder ? undefined : workTreeTop(dirname(folder));
}

export function isBareRepository(folder: string): boolean {
  return ['HEAD', 'objects', 'config'].every((name) => existsSync(join(folder, name)));
}

export async function workTreeFacts(
  top: string,
  env: Variables,
  signal: AbortSignal | undefined,
): Promise<WorkTreeFacts> {
  const output = await runGit({
    cwd: top,
    env,
    args: ['ls-files', '-z', '--others', '--ignored', '--exclude-standard', '--directory'],
    // The trace is a line on stderr. With no output at all, simple-git waits 50 ms.
    variables: { GIT_TRACE: '1' },
    signal,
  }).catch((error: unknown) => {
    throw error instanceof GitFailure
      ? new UserError(`Cannot tell what git ignores in ${top}: ${error.message}.`)
      : error;
  });
  const ignored = output.toString().split('\0').filter(Boolean);
  const submodules = textOf(join(top, '.gitmodules')).matchAll(/^[ \t]*path[ \t]*=[ \t]*"?([^"\r\n]+)/gm);
  return {
    ignored: new Set(ignored.map((path) => path.replace(/\/$/, ''))),
    submodules: new Set(Array.from(submodules, ([, path = '']) => path.trimEnd())),
  };
}

function textOf(file: string): string {
  try {
    return readFileSync(file, 'utf8');
  } catch {
    return '';
  }
}
