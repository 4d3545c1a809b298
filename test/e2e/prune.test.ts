import { expect, inject, onTestFinished, test } from 'vitest';
import { startProxy } from '../support/proxy.ts';
import { scenario, uniqueName } from '../support/scenario.ts';
import { configMap, deployment, KEEP, namesOf, widgets, writesOfSync } from '../support/stacks.ts';

const MAPS = 'components/app/manifests/maps.yaml';
const maps = (names: string) => ({ [MAPS]: names.split('').map((name) => configMap(name)) });
const mapsIn = async (stack) => (await namesOf(stack, 'configmaps')).join('');
const refused = (text) => ({ code: 1, stderr: expect.stringContaining(text) });

test('what cannot be read deletes nothing anywhere, and other components still deploy', async () => {
  const other = 'components/other/manifests/x.yaml';
  const stack = scenario({ ...maps('ab'), [other]: configMap('x') });
  await stack.deploy();

  stack.commit({ ...maps('ac'), [other]: 'a: [\n' });
  expect(await stack.sync('--allow-prune')).toMatchObject(refused(other));
  expect(await mapsIn(stack)).toBe('abcx');
  stack.commit({ [other]: null, [`${other}.hbs`]: 'a: {{values.missing}}\n' });
  expect(await stack.sync('--allow-prune')).toMatchObject(refused('values.missing'));
  expect(await stack.sync('--allow-prune', '--path', 'nowhere')).toMatchObject(refused('nowhere'));
  expect((await stack.trueup('sync', `${stack.repo.url}-gone`, '--allow-prune')).code).toBe(1);
  expect(await mapsIn(stack)).toBe('abcx');

  stack.commit({ [`${other}.hbs`]: null, [other]: configMap('x') });
  await stack.deploy();
  expect(await mapsIn(stack)).toBe('acx');
});

test('a daemon enforces the last good revision, and resync approves only what is held', async () => {
  const stack = scenario(maps('ab'));
  stack.daemon();
  await stack.healthy();
  stack.commit({ ...maps('a'), 'values.yaml': 'a: [\n' });
  await expect.poll(async () => (await stack.status()).problems.join()).toContain('values.yaml');
  await stack.kube.remove('configmaps', 'a');
  await expect.poll(() => mapsIn(stack)).toBe('ab');

  stack.commit({ [MAPS]: '# Nothing.\n', 'values.yaml': null });
  await expect.poll(async () => (await stack.component('app')).message).toContain('--allow-prune');
  expect(await mapsIn(stack)).toBe('ab');
  expect((await stack.trueup('resync', '--allow-prune')).code).toBe(0);
  expect(await mapsIn(stack)).toBe('');
});

test('too many deletions are held, while the rest of the revision is applied', async () => {
  const stack = scenario(maps('abcdefgh'));
  await stack.deploy();
  stack.commit(maps('abz'));
  expect(await stack.sync()).toMatchObject(refused('--allow-prune'));
  expect(await mapsIn(stack)).toBe('abcdefghz');
  // A stack that grows does not talk its way past a hold.
  stack.commit(maps('abuvwxyz'));
  expect(await stack.sync()).toMatchObject(refused('--allow-prune'));
  await stack.deploy('--allow-prune');
  expect(await mapsIn(stack)).toBe('abuvwxyz');

  stack.commit(maps('abu'));
  await stack.deploy();
  expect(await mapsIn(stack)).toBe('abu');
  stack.commit({ components: null });
  expect(await stack.sync()).toMatchObject(refused('--allow-prune'));
  expect(await mapsIn(stack)).toBe('abu');
});

test('whatever holds data is held', async () => {
  const name = uniqueName();
  const { crd, widget, path } = widgets(name);
  const claim = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };
  const object = (kind, id, spec?) => ({ apiVersion: 'v1', kind, metadata: { name: id }, spec });
  const database = deployment('db');
  const data = {
    namespace: object('Namespace', `${name}-extra`),
    volume: object('PersistentVolume', name, {
      accessModes: claim.accessModes,
      capacity: { storage: '1Gi' },
      hostPath: { path: '/data' },
      storageClassName: name,
    }),
    claim: object('PersistentVolumeClaim', 'data', claim),
    set: { ...database, kind: 'StatefulSet' },
    owner: widget('owner'),
  };
  const all = 'components/app/manifests/data.yaml';
  const stack = scenario({ ...maps('a'), [all]: [crd, ...Object.values(data)] }, { name });
  await stack.deploy();
  const { apiVersion, kind, metadata } = await stack.kube.get(path, 'owner');
  const ownerReferences = [{ apiVersion, kind, name: 'owner', uid: metadata.uid }];
  await stack.kube.create('persistentvolumeclaims', { metadata: { name: 'owned', ownerReferences }, spec: claim });

  for (const leaving of Object.values(data)) {
    stack.commit({ [all]: [crd, ...Object.values(data).filter((each) => each !== leaving)] });
    expect(await stack.sync(), leaving.kind).toMatchObject(refused('--allow-prune'));
  }
  stack.commit({ [all]: Object.values(data) });
  expect((await stack.sync('--allow-prune')).code).toBe(1);
  expect(await namesOf(stack, path)).toEqual(['owner']);
  expect(await namesOf(stack, 'statefulsets')).toEqual(['db']);

  // The Namespace stays, as Kubernetes takes long to delete one.
  stack.commit({ [all]: data.namespace });
  await stack.deploy('--allow-prune');
  expect(await namesOf(stack, 'statefulsets')).toEqual([]);
  expect(await stack.kube.get('persistentvolumeclaims', 'data')).toBeUndefined();
  expect(await stack.kube.get('persistentvolumes', name)).toBeUndefined();
  expect(await stack.kube.get('customresourcedefinitions', crd.metadata.name)).toBeUndefined();
});

test('copied labels and namesakes are not ours, even when swapped in at the last moment', async () => {
  const stack = scenario(maps('abcd'));
  const { kube } = stack;
  await stack.deploy();
  const { labels, annotations } = (await kube.get('configmaps', 'b')).metadata;
  const copy = async (name) => {
    await kube.remove('configmaps', name);
    await kube.create('configmaps', { metadata: { name, labels, annotations } });
  };
  await copy('b');
  await copy('x');
  const proxy = await startProxy(inject('kubeconfig'));
  proxy.before = async ({ method, url }) => {
    if (method === 'DELETE' && url.includes('/configmaps/c')) await copy('c');
    return false;
  };
  stack.commit(maps('a'));
  await stack.deploy('--kubeconfig', proxy.kubeconfig);
  await stack.deploy();
  expect(await mapsIn(stack)).toBe('abcx');
});

test('a sync that is killed right after a write orphans nothing', async () => {
  const stack = scenario(maps('a'));
  const killAfter = async (path) => {
    const proxy = await startProxy(inject('kubeconfig'));
    const running = stack.start('sync', stack.repo.url, '--kubeconfig', proxy.kubeconfig, '--lease-duration', '3s');
    proxy.after = async ({ write, url }) => write && url.includes(path) && Boolean(await running.kill());
    await running.exited;
  };
  stack.commit({ ...maps('ab'), 'components/app/manifests/web.yaml': deployment('web') });
  await killAfter('/deployments/web');
  expect(await namesOf(stack, 'deployments')).toEqual(['web']);
  stack.commit({ ...maps('a'), 'components/app/manifests/web.yaml': null });
  await stack.deploy();
  expect(await mapsIn(stack)).toBe('a');
  expect(await namesOf(stack, 'deployments')).toEqual([]);
});

test('a refused deletion is tried again, and a kind that is no longer served counts as deleted', async () => {
  const name = uniqueName();
  const { crd, widget } = widgets(name);
  const stack = scenario({ ...maps('abc'), 'components/app/manifests/w.yaml': widget('w') }, { name });
  const { kube } = stack;
  await kube.create('customresourcedefinitions', crd);
  await stack.deploy();

  const api = '/apis/admissionregistration.k8s.io/v1';
  const rule = { apiGroups: [''], apiVersions: ['v1'], operations: ['DELETE'], resources: ['configmaps'] };
  const namespaceSelector = { matchLabels: { 'kubernetes.io/metadata.name': name } };
  await kube.create(`${api}/validatingadmissionpolicies`, {
    metadata: { name },
    spec: {
      matchConstraints: { namespaceSelector, resourceRules: [rule] },
      validations: [{ expression: "oldObject.metadata.name != 'b'", message: 'b is protected' }],
    },
  });
  onTestFinished(() => kube.remove(`${api}/validatingadmissionpolicies`, name));
  const binding = { metadata: { name }, spec: { policyName: name, validationActions: ['Deny'] } };
  await kube.create(`${api}/validatingadmissionpolicybindings`, binding);
  const attempt = () => kube.request('DELETE', `/api/v1/namespaces/${name}/configmaps/b?dryRun=All`).catch(String);
  await expect.poll(attempt).toEqual(expect.stringContaining('b is protected'));
  await kube.remove('customresourcedefinitions', crd.metadata.name);
  await expect.poll(() => kube.get('customresourcedefinitions', crd.metadata.name)).toBeUndefined();

  stack.commit({ ...maps('a'), 'components/app/manifests/w.yaml': null });
  expect(await stack.sync()).toMatchObject(refused('b is protected'));
  expect(await mapsIn(stack)).toBe('ab');
  await kube.remove(`${api}/validatingadmissionpolicybindings`, name);
  await expect.poll(attempt).toMatchObject({ status: 'Success' });
  await stack.deploy();
  expect(await mapsIn(stack)).toBe('a');
});

test('an object of another stack, or one defined twice, is an error that names both places', async () => {
  const owner = scenario({ [MAPS]: configMap('a', { by: 'owner' }) });
  await owner.deploy();
  const rival = scenario({ [MAPS]: configMap('a', { by: 'rival' }) }, { settings: { namespace: owner.name } });
  const taken = await rival.sync();
  expect(taken).toMatchObject(refused(MAPS));
  expect(taken.stderr).toContain(`stack "${owner.name}"`);
  rival.commit(maps('z'));
  await rival.deploy('--allow-prune');

  const twin = 'components/other/manifests/twin.yaml';
  owner.commit({ [twin]: configMap('a', { by: 'twin' }) });
  const twice = await owner.sync();
  expect(twice).toMatchObject(refused(MAPS));
  expect(twice.stderr).toContain(twin);
  expect((await owner.kube.get('configmaps', 'a')).data).toEqual({ by: 'owner' });
});

test('a renamed service takes over its node port, and a removed component goes after its dependents', async () => {
  // Kubernetes hands out the first 86 ports of the range last.
  const service = { image: 'web:1', ports: [{ port: 80, nodePort: 30_011 }] };
  const stack = scenario({
    ...maps('abcde'),
    'components/db/component.yaml': { services: { db: { image: 'db:1', ports: [5432] } } },
    'components/web/component.yaml': { dependsOn: ['db'], services: { old: service } },
  });
  onTestFinished(() => Promise.all(['old', 'new'].map((name) => stack.kube.remove('services', name))));
  await stack.deploy();
  stack.commit({ 'components/web/component.yaml': { dependsOn: ['db'], services: { new: service } } });
  await stack.deploy();
  expect(await namesOf(stack, 'services')).toEqual(['db', 'new']);
  expect((await stack.kube.get('services', 'new')).spec.ports[0].nodePort).toBe(30_011);

  stack.commit({ 'components/db': null, 'components/web': null });
  const deletions = (await writesOfSync(stack)).filter((write) => write.match(`^DELETE .*/namespaces/${stack.name}/`));
  expect(deletions.map((write) => write.split('/').slice(-2).join('/'))).toEqual([
    'deployments/new',
    'services/new',
    'deployments/db',
    'services/db',
  ]);
  expect((await stack.status()).components.map(({ name }) => name)).toEqual(['app']);
});

test('prune.enabled: false deletes nothing, and forgets nothing', async () => {
  const stack = scenario(
    { ...maps('ab'), 'components/other/manifests/x.yaml': configMap('x') },
    { settings: { prune: { enabled: false } } },
  );
  await stack.deploy();
  stack.commit({ ...maps('a'), 'components/other': null });
  await stack.deploy('--allow-prune');
  expect(await mapsIn(stack)).toBe('abx');
  stack.commit({ 'trueup.yaml': { name: stack.name, namespace: stack.name } });
  await stack.deploy();
  expect(await mapsIn(stack)).toBe('a');
});

test('trueup.dev/prune: "false" keeps an object, its config versions, and the CRD that would take it along', async () => {
  const name = uniqueName();
  const { crd, widget, path } = widgets(name);
  const web = { image: 'web:1', files: { '/conf': 'conf' }, annotations: { workload: KEEP.annotations } };
  const stack = scenario(
    {
      [MAPS]: [configMap('a'), configMap('b', {}, KEEP), configMap('c'), crd, widget('w', KEEP)],
      'components/web/component.yaml': { services: { web } },
      'components/web/files/conf': 'text',
    },
    { name },
  );
  await stack.deploy();
  await stack.kube.patch('configmaps', 'c', { metadata: KEEP }, 'kubectl-annotate');
  const before = await namesOf(stack, 'configmaps');
  stack.commit({ ...maps('a'), 'components/web': null });
  for (const _ of ['first', 'again']) expect(await stack.sync('--allow-prune')).toMatchObject(refused('Widget'));
  expect(await namesOf(stack, path)).toEqual(['w']);

  await stack.kube.patch('customresourcedefinitions', crd.metadata.name, { metadata: KEEP }, 'kubectl-annotate');
  await stack.deploy();
  expect(await namesOf(stack, 'configmaps')).toEqual(before);
  expect(await namesOf(stack, 'configmaps', 'trueup.dev/stack')).toEqual(['a']);
  expect(await namesOf(stack, 'deployments')).toEqual(['web']);
  expect(await namesOf(stack, path)).toEqual(['w']);
});
