import { existsSync, statSync } from 'node:fs';
import { mkdir, realpath, rename } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { messageOf, UserError } from '../../lib/errors.ts';
import { cacheRoot, locate, pathFolders } from '../../source/locate.ts';
import { Scratch } from '../scratch.ts';
import { KUBERNETES_MINOR, type Program } from './catalogue.ts';
import { condaInstallers } from './conda.ts';
import type { Installer } from './installer.ts';
import { OFFICIAL_RELEASES, type ReleaseUrls, releaseInstaller } from './releases.ts';

export interface FindOptions {
  readonly programsDir?: string | undefined;
  readonly env?: NodeJS.ProcessEnv | undefined;
  readonly releases?: ReleaseUrls | undefined;
  readonly progress?: ((line: string) => void) | undefined;
  readonly signal?: AbortSignal | undefined;
}

export interface Programs {
  path(name: string): string;
}

/** Looks in the given folder, on PATH and in the cache, and installs into the cache whatever is in none of them. */
export async function findPrograms(wanted: readonly Program[], options: FindOptions = {}): Promise<Programs> {
  const { env = process.env } = options;
  const given = options.programsDir || env.TRUEUP_PROGRAMS;
  if (given && !existsSync(given))
    throw new UserError(`The programs folder ${given} does not exist. Check --programs and TRUEUP_PROGRAMS.`);
  if (given && !statSync(given).isDirectory())
    throw new UserError(`${given} is a file. Give --programs or TRUEUP_PROGRAMS the folder that the programs are in.`);
  const cache = programCache(env);
  const folders = [...(given ? [given] : []), ...pathFolders(env), cache];
  const missing = wanted.filter(({ name }) => !locate(name, folders));
  if (missing.length > 0) {
    const installers = [...condaInstallers(env), releaseInstaller(options.releases ?? OFFICIAL_RELEASES, env)];
    await install(missing, cache, installers, options);
  }
  return { path: (name) => locate(name, folders) ?? join(cache, name) };
}

export function programCache(env: NodeJS.ProcessEnv): string {
  return resolve(cacheRoot(env), `programs-${KUBERNETES_MINOR}`);
}

async function install(
  missing: readonly Program[],
  cache: string,
  installers: readonly Installer[],
  { progress, signal }: FindOptions,
): Promise<void> {
  const names = missing.map(({ name }) => name).join(', ');
  const failures: string[] = [];
  for (const installer of installers) {
    signal?.throwIfAborted();
    progress?.(`Installing ${names} ${installer.source} into ${cache}`);
    try {
      return await installBy(installer, missing, cache, signal);
    } catch (error) {
      failures.push(`- ${installer.source}: ${messageOf(error)}`);
    }
  }
  signal?.throwIfAborted();
  const remedy = 'Put them on PATH, or in a folder named by --programs or TRUEUP_PROGRAMS.';
  throw new UserError([`Cannot install ${names}.`, ...failures, remedy].join('\n'));
}

// A program enters the cache whole, by a rename, so that two installs at once, or one cut short, do no harm.
async function installBy(
  installer: Installer,
  missing: readonly Program[],
  cache: string,
  signal: AbortSignal | undefined,
): Promise<void> {
  await mkdir(cache, { recursive: true });
  const scratch = new Scratch(cache, '.install-');
  const giveUp = (): void => void scratch.close();
  signal?.addEventListener('abort', giveUp);
  try {
    const folder = await installer.install(missing, scratch, signal);
    const absent = missing.find(({ name }) => !locate(name, [folder]));
    if (absent) throw new Error(`${absent.name} was not among the installed files`);
    for (const { name } of missing) await rename(await realpath(join(folder, name)), join(cache, name));
  } finally {
    signal?.removeEventListener('abort', giveUp);
    await scratch.close();
  }
}
