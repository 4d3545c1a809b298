import { expect, test } from 'vitest';
import { scenario } from '../support/scenario.ts';
import { configMap, deployment, namesOf, writesOfSync } from '../support/stacks.ts';

async function templates({ kube }) {
  const workloads = [...(await kube.list('deployments')), ...(await kube.list('cronjobs'))];
  return Object.fromEntries(
    workloads.map(({ metadata, spec }) => [metadata.name, JSON.stringify((spec.jobTemplate?.spec ?? spec).template)]),
  );
}

/** The workloads that a commit gives a new pod template. */
async function restartedBy(stack, files) {
  const before = await templates(stack);
  stack.commit(files);
  await stack.deploy();
  const after = await templates(stack);
  return Object.keys(after)
    .filter((name) => after[name] !== before[name])
    .toSorted();
}

const secret = (name, stringData) => ({ apiVersion: 'v1', kind: 'Secret', metadata: { name }, stringData });

test('a change restarts exactly the services whose config differs', async () => {
  const service = (name, file) => ({ image: `${name}:1`, files: { '/etc/app.conf': file } });
  const services = {
    value: service('value', 'value.hbs'),
    file: service('file', 'plain.conf'),
    partial: service('partial', 'partial.hbs'),
    env: { image: 'env:1', env: { A: '{{values.a}}', B: 'b' } },
  };
  const stack = scenario({
    'values.yaml': 'colour: red\na: 1.10\nunused: 1\n',
    'partials/log.hbs': 'level=info\n',
    'components/app/component.yaml': { services },
    'components/app/files/value.hbs': 'colour={{values.colour}}\n',
    'components/app/files/plain.conf': 'one\n',
    'components/app/files/partial.hbs': '{{> log}}',
  });
  await stack.deploy();
  expect(await writesOfSync(stack)).toEqual([]);
  const pods = await namesOf(stack, 'pods');

  const reordered = { ...services, env: { env: { B: 'b', A: '{{values.a}}' }, image: 'env:1' } };
  stack.commit({
    'README.md': 'Unrelated.\n',
    'values.yaml': '# A comment.\nunused: 2\na: 1.10\ncolour: red\n',
    'components/app/component.yaml': { services: Object.fromEntries(Object.entries(reordered).toReversed()) },
  });
  expect((await writesOfSync(stack)).filter((write) => !write.includes('/trueup-system/'))).toEqual([]);
  expect(await namesOf(stack, 'pods')).toEqual(pods);

  expect(await restartedBy(stack, { 'values.yaml': 'colour: blue\na: 1.10\n' })).toEqual(['value']);
  const after = await namesOf(stack, 'pods');
  expect(pods.filter((name) => !after.includes(name))).toEqual([expect.stringMatching(/^value-/)]);
  expect(await restartedBy(stack, { 'components/app/files/plain.conf': 'two\n' })).toEqual(['file']);
  expect(await restartedBy(stack, { 'partials/log.hbs': 'level=debug\n' })).toEqual(['partial']);

  const { volumes } = (await stack.kube.get('deployments', 'value')).spec.template.spec;
  expect(await stack.kube.get('configmaps', volumes[0].configMap.name)).toMatchObject({
    immutable: true,
    data: { 'app.conf': 'colour=blue\n' },
  });
});

test('an old version stays while a pod, a running Job or a rollback may need it', async () => {
  const stack = scenario({
    'components/app/component.yaml': { services: { web: { image: 'web:1', files: { '/conf': 'conf' } } } },
    'components/app/files/conf': '1',
  });
  const { kube } = stack;
  const versions = async () => (await kube.list('configmaps')).flatMap(({ data }) => data.conf ?? []).toSorted();
  const release = async (text) => {
    stack.commit({ 'components/app/files/conf': text });
    await stack.deploy();
    await expect.poll(async () => (await kube.list('pods', 'trueup.dev/service=web')).length).toBe(1);
    return (await kube.get('deployments', 'web')).spec.template.spec;
  };
  // Somebody's own copies of the pod, which carry no label of trueup's.
  const copy = ({ containers, volumes }) => ({ containers, volumes, restartPolicy: 'Never' });
  const held = { annotations: { 'sandbox.trueup.dev/play': 'hold' } };
  await kube.create('pods', { metadata: { name: 'debug', ...held }, spec: copy(await release('1')) });
  const template = { metadata: held, spec: copy(await release('2')) };
  await kube.create('jobs', { metadata: { name: 'report' }, spec: { suspend: true, template } });
  for (const text of ['3', '4', '5']) await release(text);
  expect(await versions()).toEqual(['1', '2', '4', '5']);

  await kube.remove('jobs', 'report');
  await kube.remove('pods', 'debug');
  await expect.poll(() => kube.get('pods', 'debug')).toBeUndefined();
  await stack.deploy();
  expect(await versions()).toEqual(['4', '5']);
});

test('every kind of reference follows its config', async () => {
  const name = 'shared';
  const keyed = (kind) => ({ env: [{ name: 'A', valueFrom: { [kind]: { name, key: 'a' } } }] });
  const mounted = (source) => ({ volumes: [{ name: 'v', ...source }] });
  const cron = { restartPolicy: 'Never', containers: [{ name: 'c', image: 'c:1', ...keyed('configMapKeyRef') }] };
  const stack = scenario({
    'components/config/manifests/map.yaml': configMap(name, { a: '1' }),
    'components/config/manifests/secret.yaml': secret(name, { a: 'first-password' }),
    'components/app/component.yaml': {
      services: { 'secret-service': { image: 's:1', env: { A: { secretKeyRef: { name, key: 'a' } } } } },
    },
    'components/app/manifests/all.yaml': [
      deployment('bystander'),
      deployment('map-volume', {}, mounted({ configMap: { name } })),
      deployment('map-projected', {}, mounted({ projected: { sources: [{ configMap: { name } }] } })),
      deployment('map-env', keyed('configMapKeyRef')),
      deployment('map-from', { envFrom: [{ configMapRef: { name } }] }),
      deployment('secret-volume', {}, mounted({ secret: { secretName: name } })),
      deployment('secret-projected', {}, mounted({ projected: { sources: [{ secret: { name } }] } })),
      deployment('secret-from', { envFrom: [{ secretRef: { name } }] }),
      deployment('secret-init', {}, { initContainers: [{ name: 'i', image: 'i:1', ...keyed('secretKeyRef') }] }),
      {
        apiVersion: 'batch/v1',
        kind: 'CronJob',
        metadata: { name: 'map-cron' },
        spec: { schedule: '0 0 1 1 *', suspend: true, jobTemplate: { spec: { template: { spec: cron } } } },
      },
    ],
  });
  await stack.deploy();
  expect(await restartedBy(stack, { 'components/config/manifests/map.yaml': configMap(name, { a: '2' }) })).toEqual(
    ['cron', 'env', 'from', 'projected', 'volume'].map((way) => `map-${way}`),
  );
  expect(
    await restartedBy(stack, { 'components/config/manifests/secret.yaml': secret(name, { a: 'second-password' }) }),
  ).toEqual(['from', 'init', 'projected', 'service', 'volume'].map((way) => `secret-${way}`));
});

test('every hash that rests on a secret is keyed, with a random key for each stack', async () => {
  const stack = scenario({
    'components/app/manifests/all.yaml': [
      secret('db', { password: 'guessable' }),
      deployment('web', { envFrom: [{ secretRef: { name: 'db' } }] }),
    ],
  });
  const install = async () => {
    await stack.deploy();
    const [web, db] = [await stack.kube.get('deployments', 'web'), await stack.kube.get('secrets', 'db')];
    return [web.spec.template, web, db].map(({ metadata }) =>
      Object.entries(metadata.annotations).filter(([key]) => key.startsWith('trueup.dev/')),
    );
  };
  const first = await install();
  expect((await stack.trueup('destroy', '--yes')).code).toBe(0);
  const second = await install();
  for (const [index, hashes] of first.entries()) expect(second[index]).not.toEqual(hashes);
});
