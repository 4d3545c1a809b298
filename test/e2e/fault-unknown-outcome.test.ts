import { expect, inject, test } from 'vitest';
import {
  createsJob,
  historyOf,
  liveSetting,
  loseAnswer,
  setting,
  writesComponentRecord,
  writesRequest,
} from '../support/faults.ts';
import { startProxy } from '../support/proxy.ts';
import { component, created, expectExit, expectOrder, running, shop } from '../support/releases.ts';
import { scenario } from '../support/scenario.ts';

// In each test the API server carries out a write, and trueup is not told so.

test('a migration whose Job was created in spite of a 500 is awaited, and runs once', async () => {
  const s = scenario(shop(1));
  await s.deploy();
  const timeline = await s.timeline();
  const proxy = await startProxy(inject('kubeconfig'));
  const fault = loseAnswer(proxy, createsJob('migrate'));

  s.commit(shop(2));
  await s.deploy('--kubeconfig', proxy.kubeconfig);

  expect(fault.hits).toBe(1);
  const lines = await timeline.read();
  expect(created(lines)).toEqual(['backup', 'migrate', 'web', 'worker']);
  expectOrder(lines, 'gone worker', 'created migrate', 'succeeded migrate', 'created worker');
  expect(await running(s)).toEqual(['web shop:2', 'worker shop:2']);
});

test('a job run by hand whose Job was created in spite of a 500 is awaited, and runs once', async () => {
  const s = scenario(component('app', { jobs: { report: { image: 'report:1' } } }));
  await s.deploy();
  const proxy = await startProxy(inject('kubeconfig'));
  const fault = loseAnswer(proxy, createsJob('report'));

  await expectExit(s.trueup('run', 'report', '--kubeconfig', proxy.kubeconfig), 0);

  expect(fault.hits).toBe(1);
  expect(await s.kube.list('jobs')).toHaveLength(1);
});

test.for([
  ['an object', ({ url }) => url.includes('/configmaps/app')],
  ['a record', writesComponentRecord],
] as const)('a release goes on when %s was written in spite of a 500', async ([, matches]) => {
  const s = scenario(setting('one'));
  const first = s.repo.git('rev-parse', 'HEAD');
  await s.deploy();
  const proxy = await startProxy(inject('kubeconfig'));
  const fault = loseAnswer(proxy, matches);

  const second = s.commit(setting('two'));
  await s.deploy('--kubeconfig', proxy.kubeconfig);

  expect(fault.hits).toBe(1);
  expect(await liveSetting(s)).toBe('two');
  expect(await historyOf(s, 'app')).toEqual([`released ${first}`, `released ${second}`]);
});

test('a rollback whose request was stored with no answer succeeds, and goes back one release', async () => {
  const s = scenario(setting('one'));
  s.daemon();
  await s.healthy();
  await s.healthy(s.commit(setting('two')));
  await s.healthy(s.commit(setting('three')));
  const proxy = await startProxy(inject('kubeconfig'));
  const fault = loseAnswer(proxy, writesRequest, { cut: true });

  await expectExit(s.trueup('rollback', 'app', '--kubeconfig', proxy.kubeconfig), 0);

  expect(fault.hits).toBe(1);
  expect(await liveSetting(s)).toBe('two');
  expect((await historyOf(s, 'app')).filter((entry) => entry.startsWith('rolled-back'))).toHaveLength(1);
});
