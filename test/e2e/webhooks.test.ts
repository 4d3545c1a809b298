import { createHmac } from 'node:crypto';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { tempFolder, writeFiles } from '../support/git.ts';
import { serveRepo } from '../support/git-server.ts';
import { startGitea } from '../support/gitea.ts';
import { scenario } from '../support/scenario.ts';
import { sshKey } from '../support/sshd.ts';

const SECRET = 'hook-s3cret';
const env = { TRUEUP_WEBHOOK_SECRET: SECRET, TRUEUP_API_TOKEN: 'api-s3cret' };

const setting = (value) => ({
  'components/app/manifests/map.yaml': {
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { name: 'app' },
    data: { value },
  },
});
const valueIn = async (stack) => (await stack.kube.get('configmaps', 'app'))?.data.value;
const becomes = (stack, value) => expect.poll(() => valueIn(stack)).toBe(value);

/** A daemon that never polls, so that only a request can make it fetch. */
async function startDaemon(stack, source, role, ...flags) {
  const running = stack.start(
    'daemon',
    source,
    '--listen',
    '127.0.0.1:0',
    '--interval',
    '24h',
    '--resync-cron',
    'off',
    ...flags,
  );
  await expect.poll(() => running.stderr).toMatch(/"url":"[^"]+"/);
  const [, url] = /"url":"([^"]+)"/.exec(running.stderr);
  await expect.poll(async () => (await fetch(`${url}/readyz`)).text()).toBe(`${role}\n`);
  return {
    running,
    url,
    async hook() {
      const headers = { 'x-hub-signature-256': `sha256=${createHmac('sha256', SECRET).update('{}').digest('hex')}` };
      expect((await fetch(`${url}/webhook`, { method: 'POST', headers, body: '{}' })).status).toBe(202);
    },
    async api(route, body?) {
      const response = await fetch(`${url}/api/v1/${route}`, {
        headers: { authorization: `Bearer ${env.TRUEUP_API_TOKEN}` },
        ...(body && { method: 'POST', body: JSON.stringify(body) }),
      });
      return { code: response.status, body: JSON.parse(await response.text()) };
    },
  };
}

test('webhooks and the API work on the leader and the standby, and no push is missed', async () => {
  const stack = scenario(setting('0'), { env });
  const git = await serveRepo(stack.repo);
  const leader = await startDaemon(stack, git.url, 'leader');
  const standby = await startDaemon(stack, git.url, 'standby');
  await becomes(stack, '0');
  stack.commit(setting('1'));
  await standby.hook();
  await becomes(stack, '1');

  for (const [name, daemon] of Object.entries({ leader, standby })) {
    // The remote's list of refs is held back, so the pushes and their webhooks fall inside a fetch that cannot see them.
    let release;
    let answers = 0;
    const held = new Promise((resolve) => (release = resolve));
    let fetches = 0;
    git.beforeAnswer = async (method) => (method === 'GET' ? fetches++ : answers++ === 0 && held);
    await daemon.hook();
    await expect.poll(() => answers).toBe(1);
    for (const value of ['early', name]) stack.commit(setting(value));
    await Promise.all(Array.from({ length: 30 }, () => daemon.hook()));
    release();
    await becomes(stack, name);
    if (daemon === leader) expect(fetches).toBe(2);

    const revision = stack.commit(setting(`${name} asked`));
    expect(await daemon.api('resync', {})).toMatchObject({ code: 200, body: { ok: true, revision } });
    expect(await valueIn(stack)).toBe(`${name} asked`);
    const error = expect.stringContaining('no component "ap"');
    expect(await daemon.api('resync', { only: ['ap'] })).toEqual({ code: 422, body: { error } });
  }

  const status = await stack.status();
  for (const daemon of [leader, standby]) expect(await daemon.api('status')).toEqual({ code: 200, body: status });
  stack.commit(setting('last'));
  expect((await standby.api('resync?wait=false', {})).code).toBe(202);
  await becomes(stack, 'last');
});

test('a refused commit is never deployed, and the last signed one stays enforced, also after a restart', async () => {
  const stack = scenario(setting('unsigned'), { env });
  const key = await sshKey();
  const folder = tempFolder();
  writeFiles(folder, { signers: `test@example.com ${key.public}\n` });
  const flags = ['--allowed-signers', join(folder, 'signers')];
  const push = (value, signed) => {
    stack.repo.git('config', 'commit.gpgsign', String(signed));
    return stack.commit(setting(value));
  };
  const repairs = async () => {
    await stack.kube.remove('configmaps', 'app');
    await expect.poll(() => valueIn(stack)).toBeDefined();
    expect(await valueIn(stack)).toBe('signed');
  };
  stack.repo.git('config', 'gpg.format', 'ssh');
  stack.repo.git('config', 'user.signingkey', key.file);
  const good = push('signed', true);
  const first = await startDaemon(stack, stack.repo.url, 'leader', ...flags);
  expect((await first.api('resync', {})).body.ok).toBe(true);

  const refused = push('refused', false);
  const refusal = expect.stringContaining('is not signed');
  expect(await first.api('resync', { force: true })).toEqual({ code: 422, body: { error: refusal } });
  expect((await first.api('status')).body).toMatchObject({ revision: good, problems: [refusal] });
  expect(await stack.trueup('wait', '--revision', refused)).toMatchObject({ code: 1, stderr: refusal });
  await repairs();
  await first.running.kill('SIGTERM');
  const second = await startDaemon(stack, stack.repo.url, 'leader', ...flags);
  await repairs();

  push('mended', true);
  await second.hook();
  await becomes(stack, 'mended');
});

test("a private Gitea repository is read with a token, and Gitea's own webhook deploys a push", async () => {
  const gitea = await startGitea();
  const stack = scenario(setting('0'), {
    env: { ...env, TRUEUP_GIT_TOKEN: gitea.token, TRUEUP_STATUS_TOKEN: gitea.token },
  });
  stack.repo.git('remote', 'set-url', 'origin', gitea.url.replace('//', `//team:${gitea.token}@`));
  stack.repo.git('push', 'origin', 'main');
  const daemon = await startDaemon(stack, gitea.url, 'leader', '--commit-status', 'gitea');
  await becomes(stack, '0');
  const config = { url: `${daemon.url}/webhook`, content_type: 'json', secret: SECRET };
  await gitea.api('/hooks', { type: 'gitea', active: true, events: ['push'], config });

  const revision = stack.commit(setting('1'));
  await becomes(stack, '1');
  await expect.poll(async () => (await gitea.api(`/commits/${revision}/status`)).state).toBe('success');
  const records = await stack.kube.list('/api/v1/namespaces/trueup-system/configmaps');
  expect(JSON.stringify([records, await daemon.api('status')]) + daemon.running.stderr).not.toContain(gitea.token);
});
