import { expect, test } from 'vitest';
import { setting } from '../support/faults.ts';
import { component, expectExit, running, workload } from '../support/releases.ts';
import { sampleScenario } from '../support/samples.ts';
import { scenario } from '../support/scenario.ts';
import { configMap, namesOf } from '../support/stacks.ts';

const PVCS = 'persistentvolumeclaims';
const PVC_SPEC = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };
const RECREATE = { annotations: { 'trueup.dev/recreate': 'true' } };

/** Undefined for an object that is gone, or on its way out. */
async function uidOf({ kube }, resource: string, name: string) {
  const { uid, deletionTimestamp } = (await kube.get(resource, name))?.metadata ?? {};
  return deletionTimestamp ? undefined : uid;
}

test('a StatefulSet that is replaced keeps its pods and PVCs, even with whenDeleted: Delete', async () => {
  const db = (labels: object) => {
    const { metadata, spec, ...type } = workload('StatefulSet', 'db', { db: 'db:1' });
    const storage = {
      persistentVolumeClaimRetentionPolicy: { whenDeleted: 'Delete' },
      volumeClaimTemplates: [{ metadata: { name: 'data', labels }, spec: PVC_SPEC }],
    };
    return {
      'components/db/manifests/db.yaml': {
        ...type,
        metadata: { ...metadata, ...RECREATE },
        spec: { ...spec, ...storage },
      },
    };
  };
  const s = scenario(db({ tier: 'old' }));
  await s.deploy();
  await expect.poll(async () => (await s.kube.get(PVCS, 'data-db-0')).metadata.ownerReferences).toHaveLength(1);
  const uids = async () => ({ pvc: await uidOf(s, PVCS, 'data-db-0'), pod: await uidOf(s, 'pods', 'db-0') });
  const before = await uids();

  s.commit(db({ tier: 'new' }));
  await s.deploy();

  expect((await s.kube.get('statefulsets', 'db')).spec.volumeClaimTemplates[0].metadata.labels).toEqual({
    tier: 'new',
  });
  expect(await uids()).toEqual(before);
});

test('any other object that owns a PVC is not replaced', async () => {
  const owner = (value: string) => ({
    'components/db/manifests/owner.yaml': { ...configMap('owner', { value }, RECREATE), immutable: true },
  });
  const s = scenario(owner('one'));
  await s.deploy();
  const uid = await uidOf(s, 'configmaps', 'owner');
  const ownerReferences = [{ apiVersion: 'v1', kind: 'ConfigMap', name: 'owner', uid }];
  const pvc = await s.kube.create(PVCS, { metadata: { name: 'data', ownerReferences }, spec: PVC_SPEC });

  s.commit(owner('two'));
  await expectExit(s.sync(), 1);

  expect(await s.component('db')).toMatchObject({ state: 'failed', message: expect.stringContaining('owner') });
  expect(await uidOf(s, 'configmaps', 'owner')).toBe(uid);
  expect(await uidOf(s, PVCS, 'data')).toBe(pvc.metadata.uid);
});

test('a rollback deletes what the release created, and leaves what it adopted', async () => {
  const app = (tag: number) => component('app', { services: { web: { image: `app:${tag}` } } });
  const secret = (name: string) => ({
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { name },
    stringData: { key: 'hush-value' },
  });
  const s = scenario(app(1));
  await s.deploy();
  await s.kube.create('secrets', secret('hand-made'));
  s.commit({ ...app(2), 'components/app/manifests/secrets.yaml': [secret('hand-made'), secret('new')] });
  await s.deploy();

  await expectExit(s.trueup('rollback', 'app'), 0);

  expect(await running(s)).toEqual(['web app:1']);
  expect(await namesOf(s, 'secrets')).toEqual(['hand-made']);
});

test('an approved removal is no longer called held, and ends although a finished Job had mounted its PVC', async () => {
  const { s, files } = sampleScenario('shop');
  s.daemon();
  await s.healthy();
  await s.healthy(s.commit({ 'values.yaml': files['values.yaml'].replace('"3.12"', '"3.13"') }));
  // This finalizer keeps the removal under way for as long as the test looks at it.
  const finalizers = ['example.com/test'];
  const patchPvc = (metadata: object) =>
    s.kube.request(
      'PATCH',
      `/api/v1/namespaces/${s.name}/${PVCS}/backups`,
      { metadata },
      'application/strategic-merge-patch+json',
    );
  await patchPvc({ finalizers });
  const message = async () => (await s.component('shop')).message;
  s.commit({ 'components/shop': null });
  await expect.poll(message).toMatch(/held/i);

  const approval = s.trueup('resync', '--allow-prune');
  await expect.poll(() => uidOf(s, PVCS, 'backups')).toBeUndefined();
  await expect.poll(message).not.toMatch(/\bheld:/i);
  await patchPvc({ '$deleteFromPrimitiveList/finalizers': finalizers });

  await expectExit(approval, 0);
  expect(await s.kube.get(PVCS, 'backups')).toBeUndefined();
  expect(await s.component('shop')).toBeUndefined();
});

const PVC = { apiVersion: 'v1', kind: 'PersistentVolumeClaim', metadata: { name: 'backups' }, spec: PVC_SPEC };
const BACKUP = { image: 'tools:1', volumes: { '/backups': { claim: 'backups' } } };

test.for([
  ['with their component', { 'components/app': null }],
  ['and their component stays', { 'components/app/component.yaml': null, 'components/app/manifests/pvc.yaml': null }],
] as const)(
  'sync --allow-prune deletes a PVC and the finished Job that mounted it, when they leave git %s',
  async ([, removal]) => {
    const s = scenario({
      ...setting('one'),
      ...setting('one', 'bystander'),
      ...component('app', { jobs: { backup: { ...BACKUP, when: 'install' } } }),
      'components/app/manifests/pvc.yaml': PVC,
    });
    await s.deploy();

    s.commit(removal);
    await s.deploy('--allow-prune');

    expect(await s.kube.list(PVCS)).toEqual([]);
  },
);

test("destroy --allow-prune deletes a PVC that another component's finished Job had mounted", async () => {
  const s = scenario({
    ...component('tools', { jobs: { backup: BACKUP } }),
    ...component('app', { dependsOn: ['tools'] }),
    'components/app/manifests/pvc.yaml': PVC,
  });
  await s.deploy();
  await expectExit(s.trueup('run', 'backup'), 0);

  await expectExit(s.trueup('destroy', '--yes', '--allow-prune'), 0);

  expect(await s.kube.list(PVCS)).toEqual([]);
});
