import { execFile } from 'node:child_process';
import { mkdirSync, mkdtempSync, renameSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { messageOf } from '../../src/lib/errors.ts';
import { findPrograms, programCache } from '../../src/sandbox/programs/find.ts';
import { locate, pathFolders } from '../../src/source/locate.ts';
import { CLUSTER_PROGRAMS, ON_DEMAND, TOOL_PROGRAMS } from './catalogue.ts';
import { skipForMissing } from './missing.ts';

export function skipWithoutConda(name: string): never {
  return skipForMissing(
    `${name} is not installed. Put it on PATH, or install micromamba so that the tests can fetch it.`,
  );
}

const condaTool = () =>
  ['micromamba', 'mamba', 'conda'].map((each) => locate(each, pathFolders(process.env))).find(Boolean);

/** The path of a program of the catalogue, installed if need be. */
export async function testProgram(name: string) {
  const wanted = [...CLUSTER_PROGRAMS, ...TOOL_PROGRAMS, ...ON_DEMAND].filter((program) => program.name === name);
  const programs = await findPrograms(wanted).catch((error) =>
    condaTool() ? skipForMissing(messageOf(error)) : skipWithoutConda(name),
  );
  return programs.path(name);
}

/** A program that needs its package's libraries and helpers. The whole package stays where it was installed. */
export async function packagedProgram(name: string, conda: 'openssh' | 'gnupg' | 'tmux' | 'zsh' | 'fish') {
  return locate(name, [...pathFolders(process.env), '/usr/sbin']) ?? fromPackage(name, conda);
}

/** Never taken from the PATH, where `helm` may be of any version. */
export function helm3() {
  return fromPackage('helm', 'kubernetes-helm=3.19');
}

async function fromPackage(name: string, conda: string) {
  const link = join(programCache(process.env), conda.replace('=', '-'));
  const find = () => locate(name, [join(link, 'bin')]);
  if (find()) return find();
  const tool = condaTool() ?? skipWithoutConda(name);
  mkdirSync(programCache(process.env), { recursive: true });
  const folder = mkdtempSync(`${link}-`);
  await promisify(execFile)(tool, [
    'create',
    '-y',
    '-p',
    join(folder, 'env'),
    '--override-channels',
    '-c',
    'conda-forge',
    conda,
  ]).catch((error) => {
    rmSync(folder, { recursive: true });
    skipForMissing(`Cannot install ${name}: ${messageOf(error).trim()}\nPut it on PATH.`);
  });
  // By a rename, so that two installs at once do no harm.
  symlinkSync(join(folder, 'env'), join(folder, 'link'));
  renameSync(join(folder, 'link'), link);
  return find();
}
