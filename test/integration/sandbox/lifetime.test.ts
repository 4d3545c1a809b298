import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import type { SandboxCommandOptions } from '../../../src/cli/sandbox.ts';
import { CONTROLLERS, STORE } from '../../../src/sandbox/programs/catalogue.ts';
import { findPrograms, type Programs } from '../../../src/sandbox/programs/find.ts';

const NEEDED = [...STORE, ...CONTROLLERS];
let root = '';
let programs: Programs;

beforeAll(async () => {
  root = mkdtempSync(join(tmpdir(), 'trueup-lifetime-'));
  programs = await findPrograms(NEEDED);
  const contents = `import { sandbox } from './sandbox.ts';
    sandbox(JSON.parse(process.argv[2])).then(
      (code) => { process.exitCode = code; },
      (error) => { console.error(error.message); process.exitCode = 1; });`;
  const resolveDir = fileURLToPath(new URL('../../../src/cli', import.meta.url));
  const outfile = join(root, 'command.cjs');
  await build({ stdin: { contents, resolveDir }, bundle: true, platform: 'node', outfile, logLevel: 'error' });
});
afterAll(() => rmSync(root, { recursive: true }));

/** Runs the command with a home and a temporary folder of its own. `standIns` replace programs with scripts. */
function launch(options: SandboxCommandOptions = {}, standIns: Record<string, string> = {}) {
  const home = mkdtempSync(join(root, 'home-'));
  const [bin, temporary] = [join(home, 'bin'), join(home, 'tmp')];
  for (const folder of [bin, temporary]) mkdirSync(folder);
  for (const { name } of NEEDED) {
    if (standIns[name]) writeFileSync(join(bin, name), `#!/bin/sh\n${standIns[name]}\n`, { mode: 0o755 });
    else symlinkSync(programs.path(name), join(bin, name));
  }
  const args = [join(root, 'command.cjs'), JSON.stringify({ programs: bin, ...options })];
  const child = spawn(process.execPath, args, { env: { HOME: home, TMPDIR: temporary } });
  onTestFinished(() => void child.kill('SIGKILL'));
  const printed = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr'] as const) child[name].on('data', (text) => (printed[name] += text));
  // Every program and the watchdog name the temporary folder in their arguments.
  const processes = () =>
    execFileSync('ps', ['-axww', '-o', 'pid=,args='], { encoding: 'utf8' })
      .split('\n')
      .filter((line) => line.includes(temporary));
  return {
    child,
    home,
    printed,
    processes,
    exit: once(child, 'close').then(([code]) => code),
    ready: () => expect.poll(() => printed.stderr).toContain('The sandbox is ready'),
    leftovers: () => [...processes(), ...readdirSync(temporary)],
  };
}

test('it prints a kubeconfig, leaves the home folder alone, and cleans up on SIGTERM', async () => {
  const kubeconfigOut = join(root, 'out', 'kubeconfig');
  const { child, home, printed, processes, exit, ready, leftovers } = launch({ kubeconfigOut, output: 'json' });
  await ready();
  const { kubeconfig, server } = JSON.parse(printed.stdout);
  expect(kubeconfig).toBe(kubeconfigOut);
  expect(readFileSync(kubeconfig, 'utf8')).toContain(`server: ${server}`);
  expect(statSync(kubeconfig).mode & 0o777).toBe(0o600);
  expect(processes()).toHaveLength(NEEDED.length + 1);
  child.kill('SIGTERM');
  expect(await exit).toBe(0);
  expect(leftovers()).toEqual([]);
  expect(existsSync(kubeconfig)).toBe(false);
  expect(readdirSync(home)).toEqual(['bin', 'tmp']);
});

test.each(['SIGINT', 'SIGHUP'] as const)('%s during the start leaves nothing', async (signal) => {
  const { child, processes, exit, leftovers } = launch();
  await expect.poll(() => processes().join()).toContain('--etcd-servers');
  child.kill(signal);
  expect(await exit).toBe(0);
  expect(leftovers()).toEqual([]);
});

test('SIGKILL leaves nothing, also after a port was lost to another process', async () => {
  const loseOnce = `[ -e "$0.tried" ] && exec ${programs.path('kube-apiserver')} "$@"
    : > "$0.tried"; echo 'bind: address already in use'; exit 1`;
  const { child, printed, ready, leftovers } = launch({}, { 'kube-apiserver': loseOnce });
  await ready();
  expect(printed.stderr.match(/Starting etcd/g)).toHaveLength(2);
  expect(existsSync(printed.stdout.trim())).toBe(true);
  child.kill('SIGKILL');
  await expect.poll(leftovers).toEqual([]);
});

test('a program that does not start is quoted, and nothing is left', async () => {
  const { printed, exit, leftovers } = launch({}, { 'kube-apiserver': 'echo unknown flag; exit 1' });
  expect(await exit).toBe(1);
  expect(printed.stderr).toContain('The sandbox did not start. kube-apiserver ended:\nunknown flag');
  expect(leftovers()).toEqual([]);
});

test('a program that dies later ends the command', async () => {
  const { printed, processes, exit, ready, leftovers } = launch();
  await ready();
  process.kill(Number.parseInt(processes().find((line) => line.includes('kube-scheduler')) ?? '', 10), 'SIGKILL');
  expect(await exit).toBe(1);
  expect(printed.stderr).toContain('The sandbox broke down. kube-scheduler ended');
  expect(leftovers()).toEqual([]);
});

test('an invalid node name is refused', async () => {
  const { printed, exit, leftovers } = launch({ nodes: 'a, Not_Valid' });
  expect(await exit).toBe(1);
  expect(printed.stderr).toContain('Node "Not_Valid" is invalid');
  expect(leftovers()).toEqual([]);
});

test("someone else's kubeconfig is never replaced", async () => {
  const kubeconfigOut = join(root, 'precious');
  writeFileSync(kubeconfigOut, 'kind: Config\n');
  const { printed, exit } = launch({ kubeconfigOut });
  expect(await exit).toBe(1);
  expect(printed.stderr).toContain('the sandbox did not write it');
  expect(readFileSync(kubeconfigOut, 'utf8')).toBe('kind: Config\n');
});
