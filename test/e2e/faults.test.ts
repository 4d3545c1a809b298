import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { dump, load } from 'js-yaml';
import { expect, inject, test } from 'vitest';
import { tempFolder } from '../support/git.ts';
import { startProxy } from '../support/proxy.ts';
import { scenario } from '../support/scenario.ts';
import { configMap } from '../support/stacks.ts';

// A restart of the API server and a stalled git remote are in the soak.

const setting = (value) => ({ 'components/app/manifests/map.yaml': configMap('app', { value }) });
const becomes = (s, value) => expect.poll(async () => (await s.kube.get('configmaps', 'app'))?.data.value).toBe(value);
const status = (response, code, headers = {}) => {
  response
    .writeHead(code, { 'content-type': 'application/json', ...headers })
    .end(JSON.stringify({ kind: 'Status', code }));
  return true;
};

test('a throttled request waits as long as it is told, and is not lost', async () => {
  const s = scenario(setting('one'));
  const proxy = await startProxy(inject('kubeconfig'));
  const times = [];
  proxy.before = ({ write, url }, response) => {
    if (!write || !url.includes(`/${s.name}/configmaps/app`)) return false;
    times.push(performance.now());
    return times.length < 3 && status(response, 429, { 'retry-after': '1' });
  };
  await s.deploy('--kubeconfig', proxy.kubeconfig);
  await becomes(s, 'one');
  expect(times).toHaveLength(3);
  expect(times[2] - times[0]).toBeGreaterThan(1900);
});

test('what changes while a watch is expired or the server is silent is not lost', async () => {
  const s = scenario(setting('one'));
  const proxy = await startProxy(inject('kubeconfig'));
  s.daemon('--kubeconfig', proxy.kubeconfig);
  await s.healthy();

  const held = [];
  proxy.before = ({ url }, response) => url.includes('watch=true') && held.push(response) > 0;
  proxy.cutConnections();
  await expect.poll(() => held.length).toBeGreaterThanOrEqual(2);
  await s.kube.remove('configmaps', 'app');
  proxy.before = () => false;
  for (const response of held)
    response.end(`${JSON.stringify({ type: 'ERROR', object: { kind: 'Status', code: 410 } })}\n`);
  await becomes(s, 'one');

  // These requests are never answered, not even once the server is back.
  const swallowed = [];
  proxy.before = ({ url }) => swallowed.push(url) > 0;
  proxy.cutConnections();
  s.commit(setting('two'));
  await expect.poll(() => swallowed.some((url) => url.includes('/leases/'))).toBe(true);
  proxy.before = () => false;
  await becomes(s, 'two');
  await s.kube.patch('configmaps', 'app', { data: { value: 'edited' } });
  await becomes(s, 'two');
});

test('a token that rotates is picked up', async () => {
  const s = scenario(setting('one'));
  await s.rules([]);
  const grant = async (account) => {
    await s.kube.create('serviceaccounts', { metadata: { name: account } });
    await s.kubectl(
      'create',
      'clusterrolebinding',
      `${s.name}-${account}`,
      '--clusterrole=cluster-admin',
      `--serviceaccount=${s.name}:${account}`,
    );
    return s.kubectl('create', 'token', account);
  };
  const folder = tempFolder();
  const config = load(readFileSync(inject('kubeconfig'), 'utf8'));
  config.users[0].user = { tokenFile: 'token' };
  writeFileSync(join(folder, 'kubeconfig'), dump(config));
  writeFileSync(join(folder, 'token'), await grant('first'));
  s.daemon('--kubeconfig', join(folder, 'kubeconfig'));
  await s.healthy();

  writeFileSync(join(folder, 'token'), await grant('second'));
  await s.kube.remove('serviceaccounts', 'first');
  await s.kube.remove('clusterrolebindings', `${s.name}-first`);
  s.commit(setting('two'));
  await becomes(s, 'two');
});

test('a burst of pushes ends on the last, and a force-push and a deleted branch are survived', async () => {
  const s = scenario(setting('0'));
  const first = s.repo.git('rev-parse', 'HEAD');
  s.daemon('--ref', 'main');
  await s.healthy();
  for (let push = 1; push <= 15; push += 1) s.commit(setting(String(push)));
  await s.healthy();
  await becomes(s, '15');

  s.repo.git('push', '--force', 'origin', `${first}:refs/heads/main`);
  await becomes(s, '0');
  s.repo.git('--git-dir', new URL(s.repo.url).pathname, 'update-ref', '-d', 'refs/heads/main');
  await expect.poll(async () => (await s.status()).problems).toEqual([expect.stringContaining('main')]);
  await s.kube.remove('configmaps', 'app');
  await becomes(s, '0');
  s.commit(setting('back'));
  await s.healthy();
  await becomes(s, 'back');
});
