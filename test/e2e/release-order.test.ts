import { expect, test } from 'vitest';
import {
  chapters,
  component,
  created,
  expectExit,
  expectOrder,
  jobRule,
  mounted,
  running,
  shop,
  workload,
} from '../support/releases.ts';
import { sampleScenario } from '../support/samples.ts';
import { scenario } from '../support/scenario.ts';

test('an install, an upgrade and changes that are no upgrade, with every `when`', async () => {
  const version = (tag, { conf = 'one', proxy = 1, seed = 'a' } = {}) =>
    shop(tag, {
      conf,
      dependsOn: ['db'],
      services: {
        web: {
          image: `shop:${tag}`,
          files: { '/etc/shop.conf': 'shop.conf' },
          sidecars: { proxy: { image: `proxy:${proxy}` } },
          dependsOn: ['setup'],
        },
      },
      jobs: {
        setup: { like: 'web', when: 'install' },
        assets: { like: 'web', when: 'release' },
        seed: { image: 'tools:1', command: ['seed', seed], when: 'change' },
        smoke: { like: 'web', when: 'test' },
      },
    });
  const db = component('db', {
    services: { db: { kind: 'StatefulSet', image: 'db:1' } },
    jobs: { users: { like: 'db', when: 'install', dependsOn: ['db'] } },
  });
  const s = scenario({ ...db, ...version(1) });
  const next = await chapters(s);
  await s.deploy();
  let lines = await next();
  expect(created(lines)).toEqual(['assets', 'db', 'seed', 'setup', 'smoke', 'users', 'web', 'worker']);
  expectOrder(lines, 'ready db', 'created users', 'succeeded users', 'created setup', 'succeeded setup', 'created web');
  expectOrder(
    lines,
    'succeeded users',
    'created assets',
    'succeeded assets',
    'created worker',
    'ready worker',
    'created smoke',
  );

  s.commit(version(2, { conf: 'two' }));
  const plan = await expectExit(s.plan(), 2);
  expect(plan).toMatch(
    /run .*backup.*1 → 2[^]*stop .*worker[^]*run .*migrate[^]*\/web .*web: 1 → 2[^]*smoke.*verifies/,
  );
  await s.rules([jobRule('migrate', 'hold')]);
  const upgrade = s.deploy();
  await expect.poll(() => running(s)).toEqual(['db db:1', 'migrate shop:2', 'web shop:1']);
  expect(await mounted(s, 'web')).toBe('one');
  await s.rules([]);
  await upgrade;
  lines = await next();
  expect(created(lines)).toEqual(['assets', 'backup', 'migrate', 'smoke', 'web', 'worker']);
  expectOrder(
    lines,
    'succeeded backup',
    'gone worker shop:1',
    'created migrate shop:2',
    'succeeded migrate',
    'created web shop:2',
    'ready web',
    'created worker shop:2',
    'ready worker',
    'created smoke',
  );
  expectOrder(lines, 'succeeded assets shop:2', 'created web');
  expect(await mounted(s, 'web')).toBe('two');
  expect((await s.kube.list('jobs')).map((job) => job.metadata.name)).toContainEqual(
    expect.stringMatching(/^shop-1-2-migrate-/),
  );

  s.commit(version(2, { conf: 'three', proxy: 2, seed: 'b' }));
  await s.deploy();
  expect(created(await next())).toEqual(['seed', 'smoke', 'web', 'worker']);

  await s.kubectl('set', 'image', 'deployment/web', 'web=shop:9');
  await s.kubectl('delete', 'jobs', '--all', '--wait=false');
  await expect.poll(() => running(s)).toEqual(['db db:1', 'web shop:9', 'worker shop:2']);
  await s.deploy();
  expect(created(await next())).toEqual(['web', 'web']);
  expect(await running(s)).toEqual(['db db:1', 'web shop:2', 'worker shop:2']);
});

test('components may need each other, but a cycle is an error that prints it', async () => {
  const files = (needs) => ({
    ...component('a', {
      services: { base: { image: 'x:1', dependsOn: needs }, top: { image: 'x:1', dependsOn: ['mid'] } },
    }),
    ...component('b', { services: { mid: { image: 'x:1', dependsOn: ['base'] } } }),
  });
  const s = scenario(files(['top']));
  const next = await chapters(s);
  await expectExit(s.sync(), 1, /(base|top|mid)(\W+(base|top|mid)){2}\W+\1/);
  expect(await s.kube.list('deployments')).toEqual([]);
  s.commit(files([]));
  await s.deploy();
  expectOrder(await next(), 'ready base', 'created mid', 'ready mid', 'created top');
});

test('plain manifests that already run get upgrade steps from a five-line component.yaml', async () => {
  const manifests = (containers, value) => {
    const api = workload('Deployment', 'api', containers);
    api.spec.template.spec.containers.find(({ name }) => name === 'api').envFrom = [{ configMapRef: { name: 'api' } }];
    return [
      { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'api' }, data: { VALUE: value } },
      {
        apiVersion: 'v1',
        kind: 'Service',
        metadata: { name: 'api', labels: { value } },
        spec: { selector: { app: 'api' }, ports: [{ port: 80 }] },
      },
      api,
    ];
  };
  const file = 'components/api/manifests/api.yaml';
  const s = scenario({
    [file]: manifests({ api: 'api:1', log: 'log:1' }, 'one'),
    'components/api/component.yaml': `jobs:
  migrate: {like: api, command: api migrate, when: install}
upgrade:
  - run: migrate
  - roll: [api]
`,
  });
  await s.rules([jobRule('migrate', 'hold')]);
  await s.kubectl('apply', '-f', `${s.repo.dir}/${file}`);
  await s.kubectl('rollout', 'status', 'deployment/api');
  const next = await chapters(s);
  await expectExit(s.plan(), 2, /skip .*migrate.*running before/);

  // With no record, the live image is where the upgrade starts from.
  s.commit({ [file]: manifests({ api: 'api:2', log: 'log:1' }, 'two') });
  const values = async () => [
    (await s.kube.get('configmaps', 'api')).data.VALUE,
    (await s.kube.get('services', 'api')).metadata.labels.value,
  ];
  const upgrade = s.deploy();
  await expect.poll(() => running(s)).toEqual(['api api:1', 'migrate api:2']);
  expect(await values()).toEqual(['one', 'one']);
  await s.rules([]);
  await upgrade;
  expect(await values()).toEqual(['two', 'two']);
  expectOrder(await next(), 'succeeded migrate api:2', 'created api api:2');

  s.commit({ [file]: manifests({ log: 'log:1', api: 'api:2' }, 'two') });
  await s.deploy();
  expect(created(await next())).toEqual(['log']);
  s.commit({ [file]: manifests({ log: 'log:2', api: 'api:2' }, 'two') });
  await s.deploy();
  expectOrder(await next(), 'succeeded migrate api:2', 'created log log:2');
});

test('a takeover skips install jobs for good', async () => {
  const file = 'components/api/manifests/api.yaml';
  const s = scenario({
    [file]: workload('Deployment', 'api', { api: 'api:1' }),
    ...component('api', { jobs: { setup: { like: 'api', when: 'install' } } }),
  });
  await s.rules([]);
  await s.kubectl('apply', '-f', `${s.repo.dir}/${file}`);
  await s.deploy();
  s.commit({ [file]: workload('Deployment', 'api', { api: 'api:2' }) });
  await s.deploy();
  expect(await s.kube.list('jobs')).toEqual([]);
  expect(await running(s)).toEqual(['api api:2']);
});

test('every form of image starts an upgrade, and ranges and upgradeOn pick the steps', async () => {
  const [a, b] = ['a', 'b'].map((letter) => `sha256:${letter.repeat(64)}`);
  const images = {
    port: ['host.example:5000/app:1', 'host.example:5000/app:2'],
    digest: [`app@${a}`, `app@${b}`],
    both: [`app:1@${a}`, `app:1@${b}`],
    bare: ['host.example:5000/app', 'host.example:5000/app:V_2.0'],
    [`long${'g'.repeat(40)}`]: [`app:${'1'.repeat(100)}`, `app:${'2'.repeat(100)}`],
  };
  const forms = (index) =>
    Object.entries(images).map(([name, pair]) =>
      component(name, {
        services: { [name]: { image: pair[index] } },
        jobs: { [`${name}-step`]: { like: name } },
        upgrade: [{ run: `${name}-step` }],
      }),
    );
  const ranged = (tag, cache) =>
    component('ranged', {
      services: { cache: { image: `cache:${cache}` }, db: { image: `db:${tag}` } },
      jobs: { inside: { like: 'db' }, early: { like: 'db' }, late: { like: 'db' }, always: { like: 'db' } },
      upgradeOn: ['db'],
      upgrade: [
        { run: 'always' },
        { run: 'inside', from: '>=1.9 <2', to: '17' },
        { run: 'early', from: '<1.9' },
        { run: 'late', to: '>=18' },
      ],
    });
  const s = scenario(Object.assign(ranged('v1.10', 1), ...forms(0)));
  await s.deploy();
  const next = await chapters(s);
  s.commit(Object.assign(ranged('17', 'edge'), ...forms(1)));
  await s.deploy();
  const lines = await next();
  for (const [name, [, image]] of Object.entries(images))
    expectOrder(lines, `succeeded ${name}-step ${image}`, `created ${name} ${image}`);
  expect(created(lines).filter((name) => ['always', 'inside', 'early', 'late'].includes(name))).toEqual([
    'always',
    'inside',
  ]);

  s.commit(ranged('17', 3));
  await s.deploy();
  expect(created(await next())).toEqual(['cache']);
  s.commit(ranged('latest', 3));
  await expectExit(s.sync(), 1, /"latest".*no version/);
  expect(created(await next())).toEqual([]);
});

test('stop works for every kind, and restores the count, also under an autoscaler', async () => {
  const version = (tag) => {
    const image = `app:${tag}`;
    return component('app', {
      services: {
        plain: { image, replicas: 2 },
        scaled: { image },
        set: { image, kind: 'StatefulSet', replicas: 2 },
        agent: { image, kind: 'DaemonSet' },
        nightly: { image, kind: 'CronJob', schedule: '0 0 29 2 *' },
      },
      jobs: { migrate: { image } },
      upgrade: [{ stop: 'all' }, { run: 'migrate' }],
    });
  };
  const all = (tag) =>
    Object.entries({ agent: 3, plain: 2, scaled: 3, set: 2 }).flatMap(([name, count]) =>
      Array(count).fill(`${name} app:${tag}`),
    );
  const autoscaler = {
    apiVersion: 'autoscaling/v2',
    kind: 'HorizontalPodAutoscaler',
    metadata: { name: 'scaled' },
    spec: { scaleTargetRef: { apiVersion: 'apps/v1', kind: 'Deployment', name: 'scaled' }, maxReplicas: 5 },
  };
  const s = scenario({ ...version(1), 'components/app/manifests/autoscaler.yaml': autoscaler });
  const suspended = async () => (await s.kube.get('cronjobs', 'nightly')).spec.suspend;
  await s.deploy();
  await s.kube.patch('deployments', 'scaled/scale', { spec: { replicas: 3 } }, 'kube-controller-manager');
  await expect.poll(() => running(s)).toEqual(all(1));
  const next = await chapters(s);

  s.commit(version(2));
  await s.rules([jobRule('migrate', 'hold')]);
  const failing = s.sync();
  await expect.poll(() => running(s)).toEqual(['migrate app:2']);
  expect(await suspended()).toBe(true);
  await s.rules([jobRule('migrate', 'fail')]);
  await expectExit(failing, 1);
  expect(await running(s)).toEqual(all(1));
  expect(await suspended()).toBe(false);
  await next();

  await s.rules([]);
  await s.deploy('--retry');
  const lines = await next();
  for (const name of ['agent', 'plain', 'scaled', 'set'])
    expectOrder(lines, `gone ${name} app:1`, 'created migrate', 'succeeded migrate', `created ${name}`);
  expect(await running(s)).toEqual(all(2));
  expect(await suspended()).toBe(false);
  await expectExit(s.plan(), 0);
});

test.for([
  {
    sample: 'shop',
    from: '"3.12"',
    to: '"3.13"',
    order: ['succeeded backup', 'gone worker', 'succeeded migrate', 'ready web', 'created worker', 'succeeded smoke'],
  },
  {
    sample: 'cloud',
    from: 'v12.2.12',
    to: 'v13.0.7',
    order: [
      'succeeded identity-backup',
      'succeeded identity-expand',
      'succeeded identity-migrate',
      'ready identity',
      'succeeded identity-contract',
    ],
  },
])('the $sample sample installs and upgrades', async ({ sample, from, to, order }) => {
  const { s, files } = sampleScenario(sample);
  await s.deploy();
  const next = await chapters(s);
  s.commit({ 'values.yaml': files['values.yaml'].replace(`version: ${from}`, `version: ${to}`) });
  await s.deploy();
  expectOrder(await next(), ...order);
});
