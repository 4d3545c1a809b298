import { expect, test } from 'vitest';
import { runCli } from '../support/cli.ts';
import { tempFolder, writeFiles } from '../support/git.ts';

const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));

async function validate(files) {
  const folder = tempFolder();
  writeFiles(folder, { 'trueup.yaml': 'name: shop', ...files });
  // With a small heap, a limit that comes too late is a crash and not a slow pass.
  const { code, stderr } = await runCli(['validate', folder], { env: { NODE_OPTIONS: '--max-old-space-size=256' } });
  expect(code, stderr.slice(0, 2000)).toBe(1);
  return stderr;
}

test('each limit on a file is refused by name, in one run with a small heap', async () => {
  const cases = {
    'size.yaml': ['a'.repeat(17 << 20), 'limit of 16 MiB'],
    'deep.yaml': ['['.repeat(1e6), 'nested more than 200'],
    'nodes.yaml': [`[${'1,'.repeat(3e6)}]`, 'more than 2000000 keys and values'],
    'aliases.yaml': [
      `a0: &a0 [x]\n${times(40, (i) => `a${i + 1}: &a${i + 1} [*a${i}, *a${i}]`).join('\n')}`,
      'aliases add more',
    ],
    'size.yaml.hbs': [`{{stack}}${'a'.repeat(5 << 20)}`, 'limit of 4 MiB'],
    'tokens.yaml.hbs': ['{{a}}'.repeat(1e5), 'expressions'],
    'comments.yaml.hbs': ['{{!-- a --}}'.repeat(1001), 'comments'],
    'deep.yaml.hbs': ['{{#if stack}}'.repeat(5000) + '{{/if}}'.repeat(5000), 'nested more than 200'],
    'partials.yaml.hbs': ['{{> self}}', '32'],
    'steps.yaml.hbs': ['{{#each @root.values.list}}'.repeat(4) + '{{/each}}'.repeat(4), 'steps'],
    'output.yaml.hbs': ['{{#each values.list}}{{@root.values.big}}{{/each}}', 'limit of 16 MiB'],
    'work.yaml.hbs': ['{{#each values.list}}{{#if (base64 @root.values.big)}}{{/if}}{{/each}}', 'helpers handle more'],
  };
  const stderr = await validate({
    'values.yaml': JSON.stringify({ list: times(1000, String), big: 'x'.repeat(1e6) }),
    'partials/self.hbs': '{{> self}}',
    ...Object.fromEntries(Object.entries(cases).map(([name, [text]]) => [`components/app/manifests/${name}`, text])),
  });
  for (const [name, [, part]] of Object.entries(cases)) {
    const file = name.startsWith('partials') ? 'partials/self.hbs' : name;
    expect(stderr).toMatch(new RegExp(`${file}[: ].*${part}`));
  }
});

test('node patterns past their limits are refused', async () => {
  const nodes = { [`(${'a|'.repeat(600)}b)`]: { roles: ['r'] }, ['[a-z]{1000}'.repeat(6)]: { roles: ['r'] } };
  const stderr = await validate({ 'topology.yaml': JSON.stringify({ nodes, roles: { r: [] } }, null, 1) });
  expect(stderr.match(/^topology\.yaml:\d+:.*pattern/gm)).toHaveLength(2);
});
