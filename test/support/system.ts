// What the tests need from the operating system itself, and so only root can provide.
import { execFile, spawnSync } from 'node:child_process';
import { promisify } from 'node:util';
import { locate, pathFolders } from '../../src/source/locate.ts';
import { skipForMissing } from './missing.ts';

const run = promisify(execFile);
const onPath = (name: string) => locate(name, pathFolders(process.env));
const isRoot = () => process.getuid?.() === 0;

/** Test files run side by side, and apt refuses to run twice at once. */
const ONE_AT_A_TIME = ['flock', '/var/lib/apt'];
const APT = 'apt-get -qq -o DPkg::Lock::Timeout=600';

function lastComplaint(error: Error & { stderr?: string }): string {
  return error.stderr?.trim().split('\n').at(-1) || error.message;
}

/** Gives the reason if it could not. It never asks for a password. */
async function aptInstall(debianPackage: string): Promise<string | undefined> {
  if (!onPath('apt-get')) return 'there is no apt-get';
  if (!isRoot() && spawnSync('sudo', ['-n', 'true']).status !== 0) return 'that needs root';
  // One repository that cannot be updated need not stop the install.
  const script = `${APT} update; DEBIAN_FRONTEND=noninteractive ${APT} install --yes --no-install-recommends "$1"`;
  const [program, ...args] = [...(isRoot() ? [] : ['sudo', '-n']), ...ONE_AT_A_TIME, 'sh', '-c', script, 'sh'];
  console.error(`Installing ${debianPackage} with apt-get`);
  return run(program, [...args, debianPackage], { maxBuffer: 2 ** 26 }).then(() => undefined, lastComplaint);
}

/** The path of the first of these programs that is on PATH, installed if need be. */
export async function systemProgram(names: readonly string[], debianPackage: string, otherRemedy = '') {
  const find = () => names.map(onPath).find(Boolean);
  const failure = find() ? undefined : await aptInstall(debianPackage);
  return (
    find() ??
    skipForMissing(
      `Cannot install ${names[0]}: ${failure ?? 'it is still not on PATH'}. ` +
        `Install it (Debian: apt-get install ${debianPackage})${otherRemedy}.`,
    )
  );
}

/** Makes an account that has no home and cannot log in. */
export async function addSystemUser(name: string) {
  const args = ['--system', '--no-create-home', '--shell', '/usr/sbin/nologin', name];
  const failure = await run(onPath('useradd') ?? '/usr/sbin/useradd', args).then(() => undefined, lastComplaint);
  // Another test run may have made it first.
  if (failure && spawnSync('id', [name]).status !== 0)
    skipForMissing(`Cannot make the user ${name}: ${failure}. Run: useradd ${args.join(' ')}`);
}
