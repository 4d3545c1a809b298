import { execFile } from 'node:child_process';
import { cpSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join, relative } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { describe, expect, inject, test } from 'vitest';
import { createRepo, tempFolder } from '../support/git.ts';
import { kubeClient } from '../support/kube.ts';
import { uniqueName } from '../support/scenario.ts';

const root = fileURLToPath(new URL('../..', import.meta.url));

// `npm test` passes its own project's settings down, and a user's shell has none of them.
const env = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^(npm_config_(local_)?prefix|TRUEUP_DIST)$/.test(name)),
);
const run = async (cwd, program, ...args) => (await promisify(execFile)(program, args, { cwd, env })).stdout;
const install = (cwd, ...args) => run(cwd, 'npm', 'install', '--no-audit', '--no-fund', '--prefix', cwd, ...args);

/** Packing builds, so it is done in a copy and leaves the checkout's dist alone. */
function copyCheckout(folder) {
  const filter = (path) => !['.git', 'node_modules', 'dist'].includes(relative(root, path));
  cpSync(root, folder, { recursive: true, filter });
}

async function expectToDeploy(bin, installed) {
  const name = uniqueName();
  await run(tempFolder(), bin, 'sync', join(installed, 'samples/shop'), '--stack', name, '--namespace', name);
  const deployments = await kubeClient(inject('kubeconfig'), name).list('deployments');
  expect(deployments.map((each) => [each.metadata.name, each.status.availableReplicas])).toEqual([
    ['web', 2],
    ['worker', 1],
  ]);
}

test('the packed package installs offline, carries its licences and deploys a sample', async () => {
  const [copy, home] = [tempFolder(), tempFolder()];
  copyCheckout(copy);
  symlinkSync(join(root, 'node_modules'), join(copy, 'node_modules'));
  await run(copy, 'npm', 'pack', '--pack-destination', home);
  await install(home, '--offline', join(home, readdirSync(home)[0]));

  const installed = join(home, 'node_modules/trueup');
  expect(readdirSync(installed).toSorted()).toEqual(
    ['CHANGELOG.md', 'LICENSE', 'README.md', 'config', 'dist', 'docs', 'package.json', 'samples'].toSorted(),
  );
  const licences = readFileSync(join(installed, 'dist/THIRD-PARTY-LICENSES.txt'), 'utf8');
  for (const name of ['@kubernetes/client-node', 'handlebars', 'js-yaml', 'pino', 'sonic-boom'])
    expect(licences).toContain(readFileSync(join(root, 'node_modules', name, 'LICENSE'), 'utf8').trim());
  await expectToDeploy(join(home, 'node_modules/.bin/trueup'), installed);
});

// Each of these installs every build dependency from the registry.
describe.runIf(process.env.TRUEUP_TEST_GIT_INSTALL)('installed from a git URL', { timeout: 600_000 }, () => {
  test.each([
    ['into a project', [], 'node_modules/.bin/trueup', 'node_modules/trueup'],
    ['globally', ['--global'], 'bin/trueup', 'lib/node_modules/trueup'],
  ])('%s, it deploys a sample', async (_, flags, bin, installed) => {
    const repo = createRepo({});
    copyCheckout(repo.dir);
    repo.commit({});
    const home = tempFolder();
    await install(home, ...flags, `git+${pathToFileURL(repo.dir).href}`);
    await expectToDeploy(join(home, bin), join(home, installed));
  });
});
