import { expect, test } from 'vitest';
import { apiOf, type Forge, statusMessage } from '../../../../src/daemon/notify/forge.ts';
import { notifiers } from '../../../../src/daemon/notify/setup.ts';

test.each<[Forge, string, string]>([
  ['github', 'https://github.com/a/b.git', 'https://api.github.com/repos/a/b'],
  ['github', 'git@github.com:a/b.js.git', 'https://api.github.com/repos/a/b.js'],
  ['github', 'ssh://git@ssh.github.com:443/a/b', 'https://api.github.com/repos/a/b'],
  ['github', 'https://git.example:8443/a/b/', 'https://git.example:8443/api/v3/repos/a/b'],
  ['github', 'https://github.com.example/a/b', 'https://github.com.example/api/v3/repos/a/b'],
  ['github', 'acme@acme.ghe.com:a/b.git', 'https://api.acme.ghe.com/repos/a/b'],
  ['gitlab', 'git@gitlab.com:a/sub/b.git', 'https://gitlab.com/api/v4/projects/a%2Fsub%2Fb'],
  ['gitlab', 'ssh://git@git.example:2222/a/b.git', 'https://git.example/api/v4/projects/a%2Fb'],
  ['gitea', 'http://127.0.0.1:3000/a/b.git', 'http://127.0.0.1:3000/api/v1/repos/a/b'],
  ['gitea', 'https://git.example/tea/a/b.git/', 'https://git.example/tea/api/v1/repos/a/b'],
  ['gitea', 'git@[::1]:a/b.git', 'https://[::1]/api/v1/repos/a/b'],
])('%s: %s', (forge, source, api) => expect(apiOf(forge, source)).toBe(api));

test.each(['.', '/srv/a/b', 'x/a/b', 'file:///srv/a/b', 'https://git.example/a'])('%s has no forge', (source) =>
  expect(() => apiOf('github', source)).toThrow('--commit-status-url'),
);

test.each<[Forge, string, object]>([
  ['github', 'Bearer t', { state: 'failure', context: 'c' }],
  ['gitlab', 'Bearer t', { state: 'failed', name: 'c', ref: 'prod' }],
  ['gitea', 'token t', { state: 'failure', context: 'c' }],
])('a status for %s', (forge, authorization, fields) => {
  const message = statusMessage(
    { forge, api: 'api', token: 't', refName: () => 'prod' },
    { revision: 'abc', context: 'c', state: 'failure', description: `🐛 a\n${'b'.repeat(200)}` },
  );
  expect(message).toMatchObject({ url: 'api/statuses/abc', headers: { authorization } });
  expect(JSON.parse(message.body)).toEqual({ ...fields, description: `a ${'b'.repeat(137)}…` });
});

test.each<[string, object]>([
  ['TRUEUP_SLACK_URL_OPS is no web address', { variables: { TRUEUP_SLACK_URL_OPS: 'hooks.example/hush' } }],
  ['Put it in TRUEUP_STATUS_TOKEN', { forge: 'gitea' }],
  ['the token alone', { forge: 'gitea', variables: { TRUEUP_STATUS_TOKEN: 'hush\nhush' } }],
  ['needs --commit-status', { forgeUrl: 'https://git.example/hush' }],
])('settings are refused, and not quoted: %s', (message, settings) => {
  const start = () => notifiers({ variables: {}, source: '.', log: console, countLosses() {}, ...settings });
  expect(start).toThrow(message);
  expect(start).not.toThrow('hush');
});
