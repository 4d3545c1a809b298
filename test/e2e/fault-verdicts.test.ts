import { setTimeout as sleep } from 'node:timers/promises';
import { expect, inject, test } from 'vitest';
import { createsJob, killHolder, proxiedDaemon, setting, writesStackRecord } from '../support/faults.ts';
import { startProxy } from '../support/proxy.ts';
import { startReceiver } from '../support/receiver.ts';
import { component, created, expectExit, jobRule, running, shop } from '../support/releases.ts';
import { scenario } from '../support/scenario.ts';

const JOBS = ['backup', 'migrate'];

test("a push that is fetched during the last revision's final record write gets a commit status of its own", async () => {
  const forge = await startReceiver();
  const { s, proxy } = await proxiedDaemon(setting('one'), {
    env: { TRUEUP_STATUS_TOKEN: 'token' },
    flags: ['--commit-status', 'github', '--commit-status-url', forge.url],
  });
  const states = (revision: string) => forge.bodies(`/statuses/${revision}`).map(({ state }) => state);
  let failing = '';
  proxy.before = async (seen) => {
    if (failing || !writesStackRecord(seen)) return false;
    const { revision, pending } = JSON.parse(JSON.parse(seen.body).data.record);
    if (revision !== good || pending) return false;
    failing = s.commit(component('db', { jobs: { migrate: { image: 'db:1-fail', when: 'install' } } }));
    // A daemon may just as well fetch only after this write, so it is held for a limited time.
    for (let tries = 0; tries < 20 && states(failing).length === 0; tries += 1) await sleep(100);
    return false;
  };

  const good = s.commit(setting('two'));

  await expect.poll(() => failing && states(failing).some((state) => state !== 'pending')).toBe(true);
  expect(states(failing)).toEqual(['pending', 'failure']);
});

/** The jobs that `plan` announces, and those that the `sync` after it starts. */
async function plannedAndRun(s: ReturnType<typeof scenario>) {
  const timeline = await s.timeline();
  const { components } = JSON.parse(await expectExit(s.plan('-o', 'json'), 2));
  const subjects = components
    .flatMap(({ steps }) => steps.filter(({ verb }) => verb === 'run'))
    .map(({ subject }) => subject);
  await s.deploy();
  return {
    planned: JOBS.filter((job) => subjects.some((subject) => subject.includes(job))),
    run: created(await timeline.read()).filter((name) => JOBS.includes(name)),
  };
}

test('plan shows the migration that follows the start of a service that a killed sync left stopped', async () => {
  const s = scenario(shop(1, { rollback: false }));
  await s.deploy();
  await s.rules([jobRule('migrate', 'fail', { image: 'shop:2' })]);
  s.commit(shop(2, { rollback: false }));
  const proxy = await startProxy(inject('kubeconfig'));
  let startsWorker = false;
  proxy.before = ({ write, url }) => {
    startsWorker ||=
      write &&
      url.includes('/deployments/worker') &&
      proxy.requests.some((seen) => seen.body && createsJob('migrate')(seen));
    return startsWorker;
  };
  const victim = s.start('sync', s.repo.url, '--kubeconfig', proxy.kubeconfig);
  await expect.poll(() => startsWorker).toBe(true);
  await killHolder(s, victim);
  expect(await running(s)).toEqual(['web shop:1']);

  s.commit(shop(3, { rollback: false }));

  expect(await plannedAndRun(s)).toEqual({ planned: JOBS, run: JOBS });
});

test('plan shows the migration that follows the end of a Job that a killed sync left running', async () => {
  const s = scenario(shop(1));
  await s.deploy();
  await s.rules([jobRule('backup', 'hold')]);
  s.commit(shop(2));
  const victim = s.start('sync', s.repo.url);
  await expect.poll(() => s.pods('trueup.dev/job=backup')).toHaveLength(1);
  await killHolder(s, victim);
  await s.rules([]);

  s.commit(shop(3));

  expect(await plannedAndRun(s)).toEqual({ planned: JOBS, run: JOBS });
});

test('starting a service that an upgrade stopped is not reported as the repair of an edit', async () => {
  const services = { worker: { image: 'worker:1' } };
  const s = scenario(shop(1, { services }));
  await s.deploy();
  await s.rules([jobRule('migrate', 'fail', { image: 'shop:2' })]);

  s.commit(shop(2, { services }));
  const failed = await s.sync();
  expect(failed.code).toBe(1);
  expect(await running(s)).toEqual(['web shop:1', 'worker worker:1']);
  expect(failed.stderr).not.toMatch(/repair|edited/);

  s.commit(shop(3, { services }));
  expect((await s.deploy()).stderr).not.toMatch(/repair|edited/);
});
