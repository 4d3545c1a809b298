import { execFile } from 'node:child_process';
import { delimiter, join } from 'node:path';
import { expect, inject, test } from 'vitest';
import { runCli } from '../support/cli.ts';
import { tempFolder } from '../support/git.ts';
import { everyTestNeeds } from '../support/missing.ts';
import { testProgram } from '../support/programs.ts';
import { privateSandbox } from '../support/sandbox.ts';
import { scenario } from '../support/scenario.ts';
import { deployment, namesOf } from '../support/stacks.ts';

const corpus = process.env.TRUEUP_CORPUS;
const withPrograms = () => ({ PATH: inject('programs') + delimiter + process.env.PATH });

everyTestNeeds(() => testProgram('kustomize'));

test('generated config stays while a rollback may need it, and is then collected with no prune held', async () => {
  const names = ['a', 'b', 'c', 'd', 'e', 'f'];
  const overlay = (value) => ({
    'kustomization.yaml': {
      resources: ['web.yaml'],
      configMapGenerator: names.map((name) => ({ name, literals: [`value=${value}`] })),
    },
  });
  const web = deployment('web', { envFrom: names.map((name) => ({ configMapRef: { name } })) });
  const stack = scenario({ 'web.yaml': web, ...overlay(1) }, { plain: true, env: withPrograms() });
  await stack.deploy();
  const first = await namesOf(stack, 'configmaps');
  stack.commit(overlay(2));
  await stack.deploy();
  expect(await namesOf(stack, 'configmaps')).toEqual(expect.arrayContaining(first));
  stack.commit(overlay(3));
  await stack.deploy();
  const left = await namesOf(stack, 'configmaps');
  expect([first.length, left.length, left.filter((name) => first.includes(name))]).toEqual([6, 12, []]);
});

/** The lines that kubectl would change, less trueup's own labels and annotations. */
function foreignDiff(kubeconfig: string, source: string[]) {
  // The server stores 2000m as 2, and then reports a conflict with whoever else applies 2000m. A real change still shows.
  const args = ['--kubeconfig', kubeconfig, 'diff', '--server-side', '--force-conflicts', ...source];
  return new Promise((resolve, reject) => {
    execFile(join(inject('programs'), 'kubectl'), args, { maxBuffer: 2 ** 26 }, (error, stdout, stderr) => {
      if (error && error.code !== 1) reject(new Error(stderr));
      else resolve(stdout.split('\n').filter((line) => /^[+-] /.test(line) && !line.includes('trueup.dev/')));
    });
  });
}

test.skipIf(!corpus)('public manifests converge in one sync from unchanged files', { timeout: 300_000 }, async () => {
  const { kubeconfig } = await privateSandbox();
  const env = { ...withPrograms(), KUBECONFIG: kubeconfig, TRUEUP_CACHE_DIR: tempFolder() };
  for (const [stack, path, ...flags] of [
    ['podinfo', 'podinfo/kustomize', '-k'],
    ['webapp', 'podinfo/deploy/webapp', '-R', '-f'],
    ['monitoring', 'kube-prometheus/manifests', '-R', '-f'],
  ]) {
    const folder = join(corpus, path);
    for (const command of ['sync', 'plan']) {
      const { code, stdout, stderr } = await runCli([command, folder, '--stack', stack], { env });
      expect(code, `${command} ${path}\n${stdout}${stderr}`).toBe(0);
    }
    expect(await foreignDiff(kubeconfig, [...flags, folder]), path).toEqual([]);
  }
});
