import { Buffer } from 'node:buffer';
import { describe, expect, test } from 'vitest';
import { attempt, brokenOf, find, sealed } from './render.ts';

const FILE = 'components/app/manifests/a.yaml.hbs';
const HEAD = 'apiVersion: v1\nkind: Secret\nmetadata: {name: &anchor a}\n';

/** The value of the key `p`, or the errors. */
async function print(template: string, secret: string) {
  const stack = await attempt({
    'secrets.yaml': sealed(`db: {p: ${JSON.stringify(secret)} }`),
    'partials/conf.hbs': 'key:\n{{secrets.db.p}}\n',
    [FILE]: `${HEAD}${template.replaceAll('§', 'secrets.db.p')}\n`,
  });
  const errors = brokenOf(stack);
  return errors.length > 0 ? errors : Buffer.from(find(stack, 'Secret', 'a').data.p, 'base64').toString();
}

const SECRETS = [
  ['hunter', '!hunter', '!!str hunter', 'hunter #c', '#hunter', '&hunter', '&x hunter', '*anchor', '*hunter'],
  ['"hunter"', "'hunter'", "hun''ter", 'hun"ter', 'hun\\tter', 'hun\\\\ter', 'hunter\\', 'hunter,', 'hun: ter'],
  [' hunter', 'hunter ', 'hunter\t', 'hunter\n', '\nhunter', 'hun\nter', 'hun\n  ter', 'hun\n\n  ter', 'hun\r\nter'],
  ['hunter\n  q: b', ' ', '\n', 'null', '~', '0123', '1.10', 'yes', '{hunter}', '{', '[hunter]', '|', '>-', '- hunter'],
].flat();

describe('a secret arrives whole or is refused', () => {
  test.each<[string, (secret: string) => string]>([
    ['stringData:\n  p: {{§}}', (secret) => secret],
    ['stringData:\n  p: "{{§}}"', (secret) => secret],
    ["stringData:\n  p: '{{§}}'", (secret) => secret],
    ['stringData:\n  p: user:{{§}}@db', (secret) => `user:${secret}@db`],
    ['stringData: {p: {{§}} }', (secret) => secret],
    ['stringData: {p: {{yaml §}} }', (secret) => secret],
    ['stringData:\n  p: |-\n    a={{§}};', (secret) => `a=${secret};`],
    ['stringData:\n  p: >-\n{{indent 4 §}};', (secret) => `${secret};`],
    ["stringData:\n  p: '{{json secrets.db}}'", (secret) => JSON.stringify({ p: secret })],
    ['stringData:\n  p: a={{quote §}}', (secret) => `a=${JSON.stringify(secret)}`],
  ])('%j', async (template, whole) => {
    expect(await print(template, 'hunter')).toBe(whole('hunter'));
    for (const secret of SECRETS) {
      const result = await print(template, secret);
      if (typeof result === 'string') expect(result).toBe(whole(secret));
      else expect(result.join()).not.toMatch(/hun/);
    }
  });
});

describe('every secret arrives', () => {
  test.each<[string, (secret: string) => string]>([
    ['stringData:\n  p: {{quote §}}', (secret) => secret],
    ['stringData:\n  p: &other {{yaml §}}', (secret) => secret],
    ['data:\n  p: {{base64 §}}', (secret) => secret],
    ['stringData: {{json secrets.db}}', (secret) => secret],
    ['stringData:\n{{indent 2 (yaml secrets.db)}}\n  z: z', (secret) => secret],
    ['stringData:\n{{#each secrets.db}}\n  {{@key}}: {{quote this}}\n{{/each}}', (secret) => secret],
    ['stringData:\n  p: |-\n    {"a": {{quote §}} }', (secret) => `{"a": ${JSON.stringify(secret)} }`],
    ['stringData:\n  p: |-\n{{indent 4 (json secrets.db)}}', (secret) => JSON.stringify({ p: secret })],
  ])('%j', async (template, whole) => {
    for (const secret of SECRETS) expect(await print(template, secret)).toBe(whole(secret));
  });
});

const PEM = 'BEGIN\n  hunter #1\n\nEND\n';

test.each([
  ['stringData:\n  p: |\n{{indent 4 §}}', PEM, PEM],
  ['stringData:\n  p: |-\n{{indent 4 §}}\n  z: z', PEM, PEM.trimEnd()],
  ['stringData:\n  p: |\n{{indent 4 §}}', 'hunter', 'hunter\n'],
  ['stringData:\n  p: |\n    key: |\n{{indent 6 §}}', 'a\nb', 'key: |\n  a\n  b\n'],
  ['stringData:\n  p: |\n    {{> conf}}', PEM, `key:\n${PEM}`],
  ['stringData:\n  p: |\n{{indent 4 (yaml secrets)}}', 'a #b', 'db:\n  p: "a #b"\n'],
  ['stringData:\n  p: "{{§}}"', "!a #b 'c' ", "!a #b 'c' "],
  ["stringData:\n  p: '{{§}}'", '"\\n 123', '"\\n 123'],
  ['stringData:\n  p: {{§}} # note', 'a#b!c', 'a#b!c'],
  ['data:\n  p: {{§}}', 'YWJj\n', 'abc'],
])('%j takes %j', async (template, secret, expected) => {
  expect(await print(template, secret)).toBe(expected);
});

test('the error is at the expression, and gives the remedy', async () => {
  expect(await print('stringData:\n  fine: {{quote §}}\n  p: {{§}}', '!hunter')).toEqual([
    expect.stringMatching(/a\.yaml\.hbs:6:6 {2}YAML would not read the secret .* the quote helper/),
  ]);
});
