import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeEach, expect, onTestFinished, test } from 'vitest';
import { type Agent, startConsul, startRelay } from '../support/consul.ts';
import { tempFolder } from '../support/git.ts';
import { startReceiver } from '../support/receiver.ts';
import { component, expectExit, jobRule } from '../support/releases.ts';
import { type Files, scenario, uniqueName } from '../support/scenario.ts';
import { ageKey, encrypt } from '../support/sops.ts';

let agent: Agent;
let token: string;

// A test can be skipped for want of Consul, which a hook for the whole file cannot.
beforeEach(async () => {
  agent ??= await startConsul();
  token ??= await agent.newToken();
});
afterAll(() => agent?.stop());

/** A service whose key and registration carry the stack's name, since all tests share one agent. */
function user(name: string, consul: object, rest = {}) {
  const own = { key: `{{stack}}/${name}`, name: `{{stack}}-${name}`, config: 'one' };
  return { image: `${name}:1`, ports: [8080], consul: { ...own, ...consul }, ...rest };
}

async function stackWith(files: Files, env = {}) {
  const relay = await startRelay(agent);
  const name = uniqueName();
  const s = scenario(files, { name, env: { TRUEUP_CONSUL_URL: relay.url, TRUEUP_CONSUL_TOKEN: token, ...env } });
  const inConsul = async () => ({ keys: await agent.keys(name), services: await agent.services(name) });
  return { ...s, relay, inConsul };
}

const PLAIN = component('plain', { services: { plain: { image: 'plain:1' } } });

test('config and registration follow a service through changes, rollbacks, moves and removal', async () => {
  const target = await startReceiver();
  const { identity, recipient } = await ageKey();
  const port = Number(new URL(target.url).port);
  const first = {
    config: { size: 1, password: '{{secrets.password}}' },
    tags: ['blue', 'a b&c'],
    address: '127.0.0.1',
    port,
    check: { http: '/healthz', interval: '1s' },
  };
  const app = (services: object) => component('app', { services, jobs: { smoke: { image: 'smoke:1', when: 'test' } } });
  const s = await stackWith(
    { 'secrets.yaml': encrypt('password: hunter2-in-consul', { age: recipient }), ...app({ web: user('web', first) }) },
    { SOPS_AGE_KEY: identity },
  );
  const printed: string[] = [];
  const run = async (result: ReturnType<typeof s.trueup>, code = 0, text?: RegExp) => {
    await expectExit(result, code, text);
    const { stdout, stderr } = await result;
    printed.push(stdout, stderr);
    return stdout + stderr;
  };

  expect(await run(s.plan(), 2)).toMatch(/create +Consul key .*create +Deployment.*wait.*create +Consul service/s);
  expect(await s.inConsul()).toEqual({ keys: {}, services: {} });
  await run(s.sync());
  const installed = {
    keys: { web: '{"password":"hunter2-in-consul","size":1}' },
    services: { web: ['a b&c', 'blue'] },
  };
  expect(await s.inConsul()).toEqual(installed);
  const passing = () => agent.call('GET', `health/service/${s.name}-web?passing`);
  await expect.poll(passing).toMatchObject([{ Service: { Address: '127.0.0.1', Port: port } }]);
  expect(target.requests[0]?.path).toBe('/healthz');
  const pods = async () => (await s.pods()).map((pod) => pod.metadata.uid);
  const before = await pods();

  s.commit(app({ web: user('web', { config: 'two', tags: ['green'] }) }));
  await run(s.sync(), 0, /update Consul key.*run job smoke/s);
  expect(await s.inConsul()).toEqual({ keys: { web: 'two' }, services: { web: ['green'] } });
  expect(await agent.call('GET', `health/checks/${s.name}-web`)).toEqual([]);
  await run(s.trueup('rollback', 'app'));
  expect(await s.inConsul()).toEqual(installed);
  expect(await pods()).toEqual(before);

  // The job's log quotes a secret that only Consul was given.
  await s.rules([jobRule('smoke', 'fail', { log: 'hunter2-in-consul is wrong' })]);
  s.commit(app({ web: user('web', { config: 'three', name: '{{stack}}-next' }), extra: user('extra', {}) }));
  await run(s.sync(), 1, /rolled-back/);
  expect(await s.inConsul()).toEqual(installed);

  s.commit({
    'components/app/component.yaml': null,
    ...component('moved', { services: { web: user('web', { key: '{{stack}}/a?b=c&d' }) } }),
  });
  expect(await run(s.plan(), 2)).toMatch(/delete +Consul key \w+\/web/);
  await run(s.sync());
  expect(await s.inConsul()).toEqual({ keys: { 'a?b=c&d': 'one' }, services: { web: [] } });
  expect((await s.status()).components.map(({ name }) => name)).toEqual(['moved']);
  expect(await pods()).toEqual(before);

  await run(s.trueup('destroy', '--yes'));
  expect(await s.inConsul()).toEqual({ keys: {}, services: {} });
  expect(printed.join()).toContain('*** is wrong');
  for (const secret of ['hunter2', token]) expect(printed.join()).not.toContain(secret);
});

test('an outage blocks only the users of Consul, and a resync puts back what it lost', async () => {
  const app = (tag: number, config: string) =>
    component('app', {
      services: { web: user('web', { config }, { image: `web:${tag}` }) },
      upgrade: [{ stop: ['web'] }],
    });
  const s = await stackWith({ ...app(1, 'one'), ...PLAIN });
  const states = async () => (await s.status()).components.map(({ name, state }) => `${name} ${state}`);
  s.relay.isCut = true;
  s.daemon();
  await expect.poll(states).toEqual(['app blocked', 'plain healthy']);
  expect((await s.component('app')).message).toMatch(/Consul key \w+\/web: Consul at .* cannot be reached/);
  expect(await s.kube.get('deployments', 'web')).toBeUndefined();
  s.relay.isCut = false;
  await expect.poll(states).toEqual(['app healthy', 'plain healthy']);

  // Neither polls, another component's release nor a repair in the cluster asks Consul anything.
  s.relay.requests.length = 0;
  await s.kube.remove('services', 'web');
  await s.healthy(s.commit(component('plain', { services: { plain: { image: 'plain:2' } } })));
  await expect.poll(() => s.kube.get('services', 'web')).toBeDefined();
  expect(s.relay.requests).toEqual([]);

  await agent.call('PUT', `kv/${s.name}/web`, 'edited by hand');
  await agent.call('PUT', `agent/service/deregister/${s.name}-web`);
  expect((await s.plan()).stdout).toMatch(/repair +Consul key .*edited in Consul.*Consul service .*missing in Consul/s);
  await expectExit(s.trueup('resync'), 0);
  expect(await s.inConsul()).toEqual({ keys: { web: 'one' }, services: { web: [] } });

  s.relay.isCut = true;
  s.commit(app(2, 'two'));
  await expect.poll(states).toEqual(['app blocked', 'plain healthy']);
  expect((await s.kube.get('deployments', 'web')).spec.replicas).toBe(1);
  s.relay.isCut = false;
  await expect.poll(states).toEqual(['app healthy', 'plain healthy']);
  expect(await agent.keys(s.name)).toEqual({ web: 'two' });
  expect((await s.trueup('history')).stdout).not.toMatch(/failed|rolled-back/);
});

test('an upgrade stops nothing when the token may read its entries but not write them', async () => {
  const app = (tag: string) =>
    component('app', {
      services: { web: user('web', { config: tag, tags: [tag] }, { image: `web:${tag}` }) },
      upgrade: [{ stop: ['web'] }],
    });
  const s = await stackWith(app('1'));
  await s.deploy();
  s.commit(app('2'));
  const file = join(tempFolder(), 'token');
  for (const [keys, services, cause] of [
    ['read', 'write', /blocked.*Consul key \S+: Consul answered 403/s],
    ['write', 'read', /blocked.*Consul service \S+: the token may not register it/s],
  ] as const) {
    const Rules = `key_prefix "" { policy = "${keys}" }\nservice_prefix "" { policy = "${services}" }`;
    const { ID } = await agent.call('PUT', 'acl/policy', { Name: uniqueName(), Rules });
    writeFileSync(file, (await agent.call('PUT', 'acl/token', { Policies: [{ ID }] })).SecretID);
    await expectExit(s.sync('--consul-token-file', file), 1, cause);
    expect((await s.kube.get('deployments', 'web')).spec.replicas).toBe(1);
    expect(await s.inConsul()).toEqual({ keys: { web: '1' }, services: { web: ['1'] } });
  }
});

test("what is not the stack's is left alone, and entries go only when their service does", async () => {
  const kept = user('kept', {}, { annotations: { workload: { 'trueup.dev/prune': 'false' } } });
  const db = user('db', {}, { kind: 'StatefulSet' });
  const s = await stackWith(component('app', { services: { web: user('web', {}), db, kept } }));
  await agent.call('PUT', `kv/${s.name}/web`, 'theirs');
  await agent.call('PUT', 'agent/service/register', { Name: `${s.name}-db`, Tags: ['theirs'] });
  const wrong = join(tempFolder(), 'token');
  writeFileSync(wrong, 'a-token-that-is-wrong\n');
  await expectExit(s.sync('--consul-token-file', wrong), 1, /blocked.*Consul answered 403/s);
  await expectExit(s.sync(), 1, /(?=.*is not this stack's)(?=.*registered by somebody else)/s);
  expect(await s.inConsul()).toEqual({
    keys: { web: 'theirs', db: 'one', kept: 'one' },
    services: { db: ['theirs'], kept: [] },
  });

  await agent.call('DELETE', `kv/${s.name}/web`);
  await agent.call('PUT', `agent/service/deregister/${s.name}-db`);
  await s.deploy();
  // Another agent of the same Consul, as a load balancer would pick one.
  const other = await startConsul(agent);
  onTestFinished(() => other.stop());
  await expectExit(s.plan('--consul-url', other.url), 0, new RegExp(`registered with the agent ${agent.name}`));
  await agent.call('DELETE', `kv/${s.name}/web`);
  await agent.call('PUT', `kv/${s.name}/web`, 'theirs again');

  s.commit(component('app', { services: { web: { image: 'web:1', ports: [8080] } } }));
  await expectExit(s.sync(), 1, /Deletions are held/);
  const stays = { keys: { web: 'theirs again', kept: 'one' }, services: { kept: [] } };
  expect(await s.inConsul()).toEqual({ keys: { ...stays.keys, db: 'one' }, services: { ...stays.services, db: [] } });
  await s.deploy('--allow-prune');
  expect(await s.inConsul()).toEqual(stays);
  s.relay.requests.length = 0;
  await expectExit(s.trueup('destroy', '--yes'), 0);
  expect(s.relay.requests).toEqual([]);
});

test('there is no default address, and install passes the settings on', async () => {
  const s = scenario(component('app', { services: { web: user('web', {}) } }), { env: { TRUEUP_CONSUL_URL: '' } });
  await expectExit(s.sync(), 1, /blocked.*no Consul address is set/s);
  await expectExit(s.trueup('destroy', '--yes'), 0);
  const refused = await s.sync('--consul-url', 'http://me:hunter2@127.0.0.1');
  expect(refused.stderr).toMatch(/--consul-url is not valid/);
  expect(refused.stderr).not.toContain('hunter2');
  const { stdout } = await s.trueup('install', s.repo.url, '--consul-url', agent.url, '--consul-token-file', 'token');
  expect(stdout).toContain(`--consul-url=${agent.url}`);
  expect(stdout).toContain('--consul-token-file=/etc/trueup/consul-token-file');
});

test('an outage leaves a running service whole, and the one that a new user of Consul replaces', async () => {
  const app = (port: number) =>
    component('app', { services: { web: user('web', { config: `${port}` }, { ports: [port] }) } });
  const s = await stackWith({ ...app(80), ...PLAIN });
  s.daemon();
  await s.healthy();
  s.relay.isCut = true;
  const successor = component('next', { services: { next: user('next', { config: 'a' }) } });
  s.commit({ ...app(90), ...successor, 'components/plain/component.yaml': null });
  const states = async () => (await s.status()).components.map(({ name, state }) => `${name} ${state}`);
  await expect.poll(states).toEqual(['app blocked', 'next blocked', 'plain blocked']);
  expect((await s.kube.get('services', 'web')).spec.ports[0].port).toBe(80);
  expect(await s.kube.get('deployments', 'plain')).toBeDefined();
  s.relay.isCut = false;
  await expect.poll(states).toEqual(['app healthy', 'next healthy']);
  expect((await s.kube.get('services', 'web')).spec.ports[0].port).toBe(90);
});
