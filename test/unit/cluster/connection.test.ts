import { chmodSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { loadConnection } from '../../../src/cluster/connection.ts';
import { tempFolder, writeFiles } from '../../support/git.ts';

const V1 = 'client.authentication.k8s.io/v1';
const SERVER = 'https://cluster.invalid:6443';
/** Notes each run, and prints a token that counts them. */
const PLUGIN = `#!/bin/sh
cd "$(dirname "$0")"; printf '%s\\n' "$KUBERNETES_EXEC_INFO" >> runs
printf '{"status": {"token": "%s%s" %s}}' "$1" $(wc -l < runs) "$MORE"`;

function connection(user: object | undefined, cluster = {}, env = {}, script = PLUGIN) {
  const folder = tempFolder();
  const config = {
    'current-context': 'c',
    contexts: [{ name: 'c', context: { cluster: 'c', user: user && 'u' } }],
    clusters: [{ name: 'c', cluster: { server: SERVER, 'certificate-authority': 'ca', ...cluster } }],
    users: [{ name: 'u', user }],
  };
  writeFiles(folder, { config: JSON.stringify(config), ca: 'authority', 'bin/plugin': script });
  chmodSync(join(folder, 'bin/plugin'), 0o755);
  const loaded = loadConnection({ kubeconfig: join(folder, 'config') }, { PATH: process.env.PATH, ...env });
  return {
    ...loaded,
    bearer: async () => (await loaded.credentials()).headers?.Authorization,
    info: () => JSON.parse(readFileSync(join(folder, 'bin/runs'), 'utf8')),
  };
}

const exec = (more = {}) => ({
  exec: { apiVersion: V1, command: 'bin/plugin', args: ['t'], interactiveMode: 'Never', ...more },
});

test('a plugin beside the kubeconfig runs once, until its token is refused', async () => {
  const { bearer, credentials, refused, info } = connection(exec());
  expect(await Promise.all([bearer(), bearer()])).toEqual(['Bearer t1', 'Bearer t1']);
  expect(info()).toEqual({ kind: 'ExecCredential', apiVersion: V1, spec: { interactive: false } });
  const first = await credentials();
  refused(first);
  expect(await bearer()).toBe('Bearer t2');
  refused(first);
  expect(await bearer()).toBe('Bearer t2');
});

test.each([
  ['2001-01-01T00:00:00Z', 'Bearer t2'],
  ['2999-01-01T00:00:00Z', 'Bearer t1'],
])('a token that expires at %s is followed by %s', async (time, second) => {
  const { bearer } = connection(exec({ env: [{ name: 'MORE', value: `, "expirationTimestamp": "${time}"` }] }));
  expect([await bearer(), await bearer()]).toEqual(['Bearer t1', second]);
});

test('provideClusterInfo gives the plugin the cluster and its extension', async () => {
  const extensions = [{ name: 'client.authentication.k8s.io/exec', extension: { audience: 'a' } }];
  const { bearer, info } = connection(exec({ provideClusterInfo: true }), { extensions, 'tls-server-name': 'name' });
  await bearer();
  expect(info().spec.cluster).toEqual({
    server: SERVER,
    'tls-server-name': 'name',
    'certificate-authority-data': btoa('authority'),
    config: { audience: 'a' },
  });
});

test("a plugin's certificate is used, and a user's own token wins over a plugin", async () => {
  const script = `#!/bin/sh\necho '{"status": {"clientCertificateData": "c", "clientKeyData": "k"}}'`;
  expect(await connection(exec(), {}, {}, script).credentials()).toMatchObject({ cert: 'c', key: 'k' });
  expect(await connection({ ...exec({ command: './absent' }), token: 'own' }).bearer()).toBe('Bearer own');
});

test.each<[object, string, RegExp]>([
  [{ command: './absent', installHint: 'Get it from us.' }, '', /absent cannot be run .*Get it from us/],
  [{}, 'echo hush; exit 3', /plugin ended with code 3/],
  [{}, 'echo hush', /printed no ExecCredential/],
  [{}, `echo '{"status": {"clientKeyData": "hush"}}'`, /printed no ExecCredential/],
  [{ interactiveMode: 'Always' }, '', /standard input is not a terminal/],
])('a plugin with %j that runs %j fails, and its output is not quoted', async (more, script, message) => {
  const error = await connection(exec(more), {}, {}, `#!/bin/sh\n${script}`).credentials().catch(String);
  expect(error).toMatch(message);
  expect(error).not.toContain('hush');
});

test("a context with no user still trusts the cluster's authority", async () => {
  expect(String((await connection(undefined).credentials()).ca)).toBe('authority');
});

test('a plain HTTP server gets no token', async () => {
  expect(await connection({ token: 'own' }, { server: 'http://127.0.0.1:8001' }).bearer()).toBeUndefined();
});

test('groups with nobody to act as are refused', () => {
  expect(() => connection({ 'as-groups': ['a'] })).toThrow('Add "as"');
});

test('proxy-url wins over HTTPS_PROXY, which does not apply to the service account of a pod', () => {
  const env = { HTTPS_PROXY: 'http://variable.invalid' };
  expect(connection({}, {}, env).proxy).toBe('http://variable.invalid');
  expect(connection({}, { 'proxy-url': 'http://file.invalid' }, env).proxy).toBe('http://file.invalid');
  const folder = tempFolder();
  writeFiles(folder, { token: 't' });
  const pod = { ...env, TRUEUP_SERVICE_ACCOUNT_DIR: folder, KUBERNETES_SERVICE_HOST: 'cluster.invalid' };
  expect(loadConnection({}, pod).proxy).toBeUndefined();
});
