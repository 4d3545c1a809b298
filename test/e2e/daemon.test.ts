import { join } from 'node:path';
import { expect, inject, test } from 'vitest';
import { startCli } from '../support/cli.ts';
import { tempFolder, writeFiles } from '../support/git.ts';
import { startProxy } from '../support/proxy.ts';
import { scenario } from '../support/scenario.ts';

const service = (name, rest = {}) => ({
  [`components/${name}/component.yaml`]: { services: { [name]: { image: `${name}:1`, ...rest } } },
});
const setting = (value, component = 'app') => ({
  [`components/${component}/manifests/map.yaml`]: {
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { name: component },
    data: { value },
  },
});
const claim = (name) => ({
  apiVersion: 'v1',
  kind: 'PersistentVolumeClaim',
  metadata: { name },
  spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } },
});
const NEVER = ['--interval', '24h', '--resync-cron', 'off'];

const becomes = (stack, value, name = 'app') =>
  expect.poll(async () => (await stack.kube.get('configmaps', name))?.data.value).toBe(value);
const holderOf = async (stack) =>
  (await stack.kube.get('/apis/coordination.k8s.io/v1/namespaces/trueup-system/leases', `trueup.${stack.name}`))?.spec
    .holderIdentity ?? '';

/** Every whole line must be JSON. */
const logOf = (daemon) =>
  daemon.stderr
    .split('\n')
    .slice(0, -1)
    .map((line) => JSON.parse(line));

async function get(daemon, route) {
  await expect.poll(() => daemon.stderr).toContain('\n');
  const response = await fetch(logOf(daemon)[0].url + route);
  return `${response.status} ${(await response.text()).trim()}`;
}

const takesRole = (daemon, role) => expect.poll(() => get(daemon, '/readyz')).toBe(`200 ${role}`);

test('a push deploys and restarts only what uses the value; SIGTERM frees the Lease', async () => {
  const stack = scenario({
    'values.yaml': { greeting: 'hello' },
    'components/web/files/web.conf.hbs': '{{values.greeting}}\n',
    ...service('web', { files: { '/etc/web.conf': 'web.conf.hbs' } }),
    ...service('worker'),
  });
  const daemon = stack.daemon();
  await stack.healthy();
  expect(await get(daemon, '/healthz')).toBe('200 ok');
  await takesRole(daemon, 'leader');

  const timeline = await stack.timeline();
  const revision = stack.commit({ 'values.yaml': { greeting: 'goodbye' } });
  await stack.healthy(revision);
  expect((await timeline.read()).filter((line) => !line.startsWith('gone web'))).toEqual([
    'created web web:1',
    'ready web web:1',
  ]);
  const [pod] = await stack.pods('trueup.dev/service=web');
  const mounted = await stack.kube.get('configmaps', pod.spec.volumes.find((each) => each.configMap).configMap.name);
  expect(Object.values(mounted.data)).toEqual(['goodbye\n']);

  const taken = await stack.daemon('--listen', new URL(logOf(daemon)[0].url).host).exited;
  expect(taken).toMatchObject({ code: 1, stderr: expect.stringMatching(/^Cannot listen.*--listen/) });

  expect(await holderOf(stack)).toContain(`/${daemon.child.pid}/`);
  expect(await daemon.kill('SIGTERM')).toMatchObject({ code: 0, stdout: '' });
  expect(await holderOf(stack)).toBe('');
  expect(logOf(daemon)).toContainEqual(expect.objectContaining({ level: 'info', event: 'revision', revision }));
  expect(logOf(daemon).filter((entry) => !entry.msg || !Date.parse(entry.time) || entry.level !== 'info')).toEqual([]);
  expect(await stack.trueup('resync')).toMatchObject({ code: 1, stderr: expect.stringContaining('No daemon') });
});

test('the schedule fetches with no poll, and does not keep a stuck rollout from timing out', async () => {
  const stack = scenario({ ...setting('1'), ...service('web') });
  const folder = tempFolder();
  writeFiles(folder, { 'daemon.yaml': 'resync-cron: "* * * * * *"\nlog-level: debug\n' });
  const daemon = stack.daemon('--interval', '24h', '--config', join(folder, 'daemon.yaml'));
  await stack.healthy();
  stack.commit({
    ...setting('2'),
    'components/web/component.yaml': { timeout: '3s', services: { web: { image: 'web:2-unready' } } },
  });
  await becomes(stack, '2');
  await expect.poll(() => daemon.stderr).toMatch(/"state":"(rolled-back|failed)"/);
  await expect
    .poll(async () => (await stack.kube.get('deployments', 'web')).spec.template.spec.containers[0].image)
    .toBe('web:1');
  expect(logOf(daemon).map((entry) => entry.level)).toContain('debug');
});

test('resync exits with the result, and --allow-prune approves only what was shown', async () => {
  const claims = (...names) => ({ 'components/data/manifests/claims.yaml': names.map(claim) });
  const stack = scenario({ ...setting('1'), ...setting('1', 'other'), ...claims('a', 'b', 'c') });
  const left = async () =>
    (await stack.kube.list('persistentvolumeclaims'))
      .filter((each) => !each.metadata.deletionTimestamp)
      .map((each) => each.metadata.name);
  stack.daemon(...NEVER);
  await stack.healthy();

  const revision = stack.commit(setting('2'));
  const done = await stack.trueup('resync', '-o', 'json');
  expect(done.code, done.stderr).toBe(0);
  expect(JSON.parse(done.stdout).revision).toBe(revision);
  expect(done.stderr).toContain(`ConfigMap ${stack.name}/app`);
  expect((await stack.kube.get('configmaps', 'app')).data.value).toBe('2');

  stack.commit(claims('b', 'c'));
  const held = { code: 1, stderr: expect.stringContaining('--allow-prune') };
  expect(await stack.trueup('resync', '--allow-prune')).toMatchObject(held);
  expect(await left()).toEqual(['a', 'b', 'c']);
  stack.commit(claims('c'));
  expect(await stack.trueup('resync', '--allow-prune')).toMatchObject(held);
  expect(await left()).toEqual(['b', 'c']);
  expect((await stack.trueup('resync', '--allow-prune')).code).toBe(0);
  expect(await left()).toEqual(['c']);

  // What --only passes over must not be left behind for good.
  stack.commit({ ...setting('3'), ...setting('3', 'other') });
  expect((await stack.trueup('resync', '--only', 'app')).code).toBe(0);
  await becomes(stack, '3', 'other');
  expect(await stack.trueup('resync', '--only', 'ap')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('no component "ap"'),
  });
});

test('one writer at a time', async () => {
  const stack = scenario(setting('1'));
  const first = stack.daemon('--lease-duration', '6s');
  await becomes(stack, '1');
  const proxy = await startProxy(inject('kubeconfig'));
  const second = stack.daemon('--lease-duration', '6s', '--kubeconfig', proxy.kubeconfig);
  await takesRole(second, 'standby');
  stack.commit(setting('2'));
  await becomes(stack, '2');

  const [sync, destroy] = await Promise.all([stack.sync(), stack.trueup('destroy', '--yes')]);
  expect(sync).toMatchObject({ code: 1, stderr: expect.stringContaining('trueup resync') });
  expect(destroy).toMatchObject({ code: 1, stderr: expect.stringContaining('Stop the daemon') });
  expect(await stack.kube.get('configmaps', 'app')).toBeDefined();
  expect(proxy.requests.filter((request) => request.method !== 'GET')).toEqual([]);

  await first.kill('SIGTERM');
  stack.commit(setting('3'));
  await takesRole(second, 'leader');
  await becomes(stack, '3');

  await second.kill('SIGKILL');
  expect(await holderOf(stack)).toContain(`/${second.child.pid}/`);
  stack.commit(setting('4'));
  const [resync] = await Promise.all([stack.trueup('resync'), stack.deploy()]);
  expect(resync).toMatchObject({ code: 1, stderr: expect.stringContaining('No daemon') });
  expect((await stack.kube.get('configmaps', 'app')).data.value).toBe('4');
  expect(await holderOf(stack)).toBe('');
});

test('a daemon that is cut off gives way and stands by, and still ends on SIGTERM', async () => {
  const stack = scenario(setting('1'));
  const proxy = await startProxy(inject('kubeconfig'));
  const first = stack.daemon('--lease-duration', '3s', '--kubeconfig', proxy.kubeconfig);
  await becomes(stack, '1');
  const second = stack.daemon();
  proxy.before = (_, response) => Boolean(response.destroy());
  proxy.cutConnections();
  await takesRole(second, 'leader');
  await expect.poll(() => get(first, '/readyz')).toBe('503 starting');
  proxy.before = () => false;
  await takesRole(first, 'standby');

  await new Promise((swallowed) => {
    proxy.before = () => (swallowed(), true);
  });
  expect((await first.kill('SIGTERM')).code).toBe(0);
  expect(await holderOf(stack)).toContain(`/${second.child.pid}/`);
});

test('broken root files keep the last good revision enforced, also after a restart', async () => {
  const stack = scenario(setting('1'));
  const good = stack.repo.git('rev-parse', 'HEAD');
  const mended = { 'trueup.yaml': { name: stack.name, namespace: stack.name } };
  const repairs = async () => {
    await stack.kube.patch('configmaps', 'app', { data: { value: 'by hand' } }, 'kubectl-edit');
    await becomes(stack, '1');
  };
  const first = stack.daemon();
  await stack.healthy();
  stack.commit({ 'trueup.yaml': 'name: [\n', ...setting('2') });
  const broken = { revision: good, problems: [expect.stringContaining('trueup.yaml:')] };
  await expect.poll(stack.status).toMatchObject(broken);
  expect(await stack.trueup('resync')).toMatchObject({ code: 1, stderr: expect.stringContaining('trueup.yaml:') });
  await repairs();
  await first.kill('SIGTERM');
  expect(logOf(first).filter((entry) => entry.level === 'error')).toHaveLength(1);

  // With no --stack, only the cluster's record can say which stack this source feeds.
  await stack.kube.remove('configmaps', 'app');
  const flags = ['--listen', '127.0.0.1:0', '--interval', '300ms'];
  const env = { TRUEUP_STACK: '', TRUEUP_CACHE_DIR: tempFolder() };
  const second = startCli(['daemon', stack.repo.url, ...flags], { env });
  await becomes(stack, '1');
  await takesRole(second, 'leader');
  await repairs();
  expect(await stack.status()).toMatchObject(broken);

  await stack.healthy(stack.commit(mended));
  await becomes(stack, '2');
  expect((await stack.status()).problems).toEqual([]);
});

test('a daemon whose first revision is broken is alive but not ready, until a fix comes', async () => {
  const stack = scenario({ 'trueup.yaml': 'name: [\n', ...setting('1') });
  const daemon = stack.daemon();
  await expect.poll(() => daemon.stderr).toContain('trueup.yaml:');
  expect([await get(daemon, '/healthz'), await get(daemon, '/readyz')]).toEqual(['200 ok', '503 starting']);
  stack.commit({ 'trueup.yaml': { name: stack.name, namespace: stack.name } });
  await takesRole(daemon, 'leader');
  await becomes(stack, '1');
});
