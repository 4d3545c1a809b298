import { renameSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { expect, inject, test } from 'vitest';
import { failRequests, historyOf, LEASES, liveSetting, STATE, setting } from '../support/faults.ts';
import { startProxy } from '../support/proxy.ts';
import { created, expectExit, running, shop } from '../support/releases.ts';
import { scenario, uniqueName } from '../support/scenario.ts';

type Scenario = ReturnType<typeof scenario>;

const CONFIG_MAPS = `${STATE}/configmaps`;
const SECRETS = `${STATE}/secrets`;

const truncated = (base64: string) => Buffer.from(base64, 'base64').subarray(0, 40).toString('base64');

async function expectPlainError(result: ReturnType<Scenario['trueup']>, ...names: string[]) {
  const { code, stderr } = await result;
  expect(code, stderr).toBe(1);
  expect(stderr).not.toMatch(/^\s+at .*:\d+/m);
  for (const name of names) expect(stderr).toContain(name);
}

/** Saves the stack's records, and any other objects given as `[resource, name]`. Returns what puts them back. */
async function backUp(s: Scenario, ...others: [string, string][]) {
  const saved = await Promise.all(others.map(async ([resource, name]) => [resource, await s.kube.get(resource, name)]));
  for (const resource of [CONFIG_MAPS, SECRETS])
    for (const object of await s.kube.list(resource, `trueup.dev/record-of=${s.name},trueup.dev/record!=request`))
      saved.push([resource, object]);
  return async () => {
    for (const [resource, { metadata, ...object }] of saved)
      await s.kube.request('PUT', `${resource}/${metadata.name}`, {
        ...object,
        metadata: {
          ...metadata,
          resourceVersion: (await s.kube.get(resource, metadata.name)).metadata.resourceVersion,
        },
      });
  };
}

/** Version 2 runs, and the records are those of version 1. */
async function withStaleRecords() {
  const s = scenario(shop(1));
  await s.deploy();
  const restore = await backUp(s);
  s.commit(shop(2));
  await s.deploy();
  await restore();
  return s;
}

test('a record page that is deleted under a leader is written back whole, with a warning', async () => {
  const s = scenario({ ...setting('one'), ...setting('one', 'bystander') });
  const first = s.repo.git('rev-parse', 'HEAD');
  const page = `trueup.${s.name}.components.0`;
  const daemon = s.daemon();
  await s.healthy();

  await s.kube.remove(CONFIG_MAPS, page);
  const second = s.commit(setting('two'));
  await expect.poll(() => liveSetting(s)).toBe('two');
  await s.healthy();

  expect(await historyOf(s, 'bystander')).toEqual([`released ${first}`]);
  expect(await historyOf(s, 'app')).toEqual([`released ${first}`, `released ${second}`]);
  const warnings = () => daemon.stderr.split('\n').filter((line) => line.includes('"level":"warn"'));
  await expect.poll(warnings).toContainEqual(expect.stringContaining(page));
});

test('a truncated record of a component gives an error that names its ConfigMap and the component', async () => {
  const s = scenario(setting('one', 'billing'));
  await s.deploy();
  const page = `trueup.${s.name}.components.0`;
  const { binaryData } = await s.kube.get(CONFIG_MAPS, page);
  await s.kube.patch(CONFIG_MAPS, page, { binaryData: { billing: truncated(binaryData.billing) } });

  s.commit(setting('two', 'billing'));
  expect(await s.component('billing')).toMatchObject({ state: 'failed', message: expect.stringContaining(page) });
  await expectPlainError(s.sync(), page, 'billing');
  expect(await liveSetting(s, 'billing')).toBe('one');
});

test('a truncated record of the stack gives an error that names its ConfigMap', async () => {
  // Commands list the records of all stacks, so this one is kept away from the other tests.
  const name = uniqueName();
  const s = scenario(setting('one'), { name, env: { TRUEUP_STATE_NAMESPACE: `${name}-state` } });
  await s.deploy();
  const [records, record] = [`/api/v1/namespaces/${name}-state/configmaps`, `trueup.${name}`];
  const { data } = await s.kube.get(records, record);
  await s.kube.patch(records, record, { data: { record: data.record.slice(0, 20) } });

  await expectPlainError(s.trueup('status'), record);
  await expectPlainError(s.sync(), record);
});

test('a truncated stored release gives an error that names its Secret', async () => {
  const s = scenario(setting('one'));
  await s.deploy();
  const page = `trueup.${s.name}.releases.0`;
  const [[key, release]] = Object.entries<string>((await s.kube.get(SECRETS, page)).data);
  s.commit(setting('two'));
  await s.deploy();
  await s.kube.patch(SECRETS, page, { data: { [key]: truncated(release) } });

  await expectPlainError(s.trueup('rollback', 'app'), page);
  expect(await liveSetting(s)).toBe('two');
});

test('with old records and no git, what runs is left alone until git is readable', async () => {
  const s = await withStaleRecords();
  const timeline = await s.timeline();
  const remote = fileURLToPath(s.repo.url);
  renameSync(remote, `${remote}.away`);

  s.daemon();
  await expect
    .poll(async () => timeline.lines.length > 0 || (await s.component('shop')).state === 'blocked')
    .toBe(true);
  expect(await timeline.read()).toEqual([]);

  renameSync(`${remote}.away`, remote);
  await expect
    .poll(s.status)
    .toMatchObject({ revision: s.repo.git('rev-parse', 'HEAD'), components: [{ state: 'healthy' }] });
  expect(await timeline.read()).toEqual([]);
  expect(await running(s)).toEqual(['web shop:2', 'worker shop:2']);
});

test('old records do not repeat the migration of the version that runs', async () => {
  const s = await withStaleRecords();
  const timeline = await s.timeline();

  await s.deploy();

  expect(created(await timeline.read())).toEqual([]);
  await expectExit(s.plan(), 0);
});

// The sandbox cannot swap etcd's data. So the test writes the old objects back, and the proxy makes every
// resourceVersion drop. The real API server then meets watches and writes from a revision that it has not reached.
test('after etcd is restored to an older revision, the daemon deploys again and repairs drift', async () => {
  const s = scenario(setting('one'));
  const proxy = await startProxy(inject('kubeconfig'));
  proxy.versionOffset = 1_000_000_000;
  s.daemon('--kubeconfig', proxy.kubeconfig);
  await s.healthy();
  const restore = await backUp(s, [`/api/v1/namespaces/${s.name}/configmaps`, 'app'], [LEASES, `trueup.${s.name}`]);
  const second = s.commit(setting('two'));
  await s.healthy();

  const outage = failRequests(proxy, () => true);
  proxy.cutConnections();
  await expect.poll(() => restore().then(() => 'restored')).toBe('restored');
  proxy.versionOffset = 0;
  outage.end();

  await expect.poll(() => liveSetting(s)).toBe('two');
  await expect.poll(s.status).toMatchObject({ revision: second, components: [{ state: 'healthy' }] });
  await s.kube.patch('configmaps', 'app', { data: { value: 'edited' } });
  await expect.poll(() => liveSetting(s)).toBe('two');
});
