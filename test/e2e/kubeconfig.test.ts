import { once } from 'node:events';
import { chmodSync } from 'node:fs';
import { createServer } from 'node:http';
import { type AddressInfo, connect } from 'node:net';
import { join } from 'node:path';
import { expect, inject, onTestFinished, test } from 'vitest';
import { Client } from '../../src/cluster/client.ts';
import { loadConnection } from '../../src/cluster/connection.ts';
import { tempFolder, writeFiles } from '../support/git.ts';
import { credentialsOf } from '../support/kube.ts';
import { scenario } from '../support/scenario.ts';
import { openTerminal } from '../support/terminal.ts';

const { server, ca, token } = credentialsOf(inject('kubeconfig'));
const exec = { apiVersion: 'client.authentication.k8s.io/v1', command: './plugin', interactiveMode: 'IfAvailable' };
const PRINT = `printf '{"status": {"token": "%s"}}'`;

function kubeconfig(user: object, cluster = {}, plugin = '') {
  const folder = tempFolder();
  const config = {
    'current-context': 'c',
    contexts: [{ name: 'c', context: { cluster: 'c', user: 'u' } }],
    clusters: [{ name: 'c', cluster: { server, 'certificate-authority-data': ca.toString('base64'), ...cluster } }],
    users: [{ name: 'u', user }],
  };
  writeFiles(folder, { config: JSON.stringify(config), plugin: `#!/bin/sh\n${plugin}` });
  chmodSync(join(folder, 'plugin'), 0o755);
  return join(folder, 'config');
}

function clientOf(file: string, env = {}) {
  const client = Client.connect(loadConnection({ kubeconfig: file }, env));
  onTestFinished(() => client.close());
  return client;
}

async function whoAmI(client: Client) {
  const body = { apiVersion: 'authentication.k8s.io/v1', kind: 'SelfSubjectReview' };
  const path = '/apis/authentication.k8s.io/v1/selfsubjectreviews';
  return (await client.request<{ status: { userInfo: object } }>({ method: 'POST', path, body })).status.userInfo;
}

test("the server sees the kubeconfig's impersonation, and --impersonate replaces all of it", async () => {
  const extra = { 'example.com/team (a)': ['x', 'y'] };
  const user = { token, as: 'zoë', 'as-uid': '7', 'as-groups': ['a,b', 'system:masters'], 'as-user-extra': extra };
  const client = clientOf(kubeconfig(user));
  const groups = ['a,b', 'system:masters', 'system:authenticated'];
  expect(await whoAmI(client)).toEqual({ username: 'zoë', uid: '7', groups, extra });
  expect(await whoAmI(client.as('other'))).toEqual({ username: 'other', groups: ['system:authenticated'] });
});

test('a plugin whose token is refused runs again', async () => {
  const plugin = `if [ -e "$0.ran" ]; then ${PRINT} ${token}; else : > "$0.ran"; ${PRINT} revoked; fi`;
  const client = clientOf(kubeconfig({ exec: { ...exec, interactiveMode: 'Never' } }, {}, plugin));
  expect(await whoAmI(client)).toMatchObject({ username: 'admin' });
});

test('HTTPS_PROXY leads to a server whose name only the proxy knows', async () => {
  const asked: unknown[] = [];
  const proxy = createServer().on('connect', (request, socket) => {
    asked.push([request.url, request.headers['proxy-authorization']]);
    const onward = connect(Number(new URL(server).port), '127.0.0.1');
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    socket.on('error', () => onward.destroy()).pipe(onward);
    onward.on('error', () => socket.destroy()).pipe(socket);
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void proxy.close());
  const file = kubeconfig({ token }, { server: 'https://cluster.invalid:6443', 'tls-server-name': 'kubernetes' });
  const client = clientOf(file, { HTTPS_PROXY: `me:pw@127.0.0.1:${(proxy.address() as AddressInfo).port}` });
  expect(await whoAmI(client)).toMatchObject({ username: 'admin' });
  expect(asked).toEqual([['cluster.invalid:6443', `Basic ${btoa('me:pw')}`]]);
});

test("a plugin's prompt stays on the screen during a sync, and it reads the answer", async () => {
  const stack = scenario({
    'components/app/manifests/map.yaml': { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'app' } },
  });
  const plugin = `echo "$KUBERNETES_EXEC_INFO" >&2; printf 'Token: ' >&2; read -r token; ${PRINT} "$token"`;
  const terminal = await openTerminal({ env: { KUBECONFIG: kubeconfig({ exec }, {}, plugin) } });
  await terminal.type(`trueup sync ${stack.repo.dir}; echo "exit $?"\n`);
  await expect.poll(terminal.text).toMatch(/"interactive":true}}\nToken:$/);
  await terminal.type(`${token}\n`);
  await expect.poll(terminal.text).toMatch(new RegExp(`Token: ${token}\\n[^]*exit 0`));
});
