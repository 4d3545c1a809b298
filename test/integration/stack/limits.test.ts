import { execFileSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { buildSync } from 'esbuild';
import { expect, test } from 'vitest';

// Each case runs in a process with a small heap, so a limit that comes too late is a crash and not a slow pass.
const [{ text: library }] = buildSync({
  stdin: {
    resolveDir: fileURLToPath(new URL('../../../src', import.meta.url)),
    contents: `export { parseYaml } from './stack/yaml.ts';
      export { Templates } from './render/template/engine.ts';
      export { ProblemError } from './stack/problem.ts';`,
  },
  bundle: true,
  platform: 'node',
  format: 'iife',
  globalName: 'library',
  write: false,
}).outputFiles;

function outcome(code) {
  const input = `${library}
  {
    const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
    const yaml = (text) => library.parseYaml(text, 'f', 'config');
    const data = { list: times(1000, String), big: 'x'.repeat(1e6) };
    const render = (text, partials = []) =>
      new library.Templates(new Map(partials.map((text, index) => ['p' + index, { text, file: 'p' }]))).text(text, { file: 'f' }, { data });
    try { ${code}; console.log('accepted'); }
    catch (error) { if (!(error instanceof library.ProblemError)) throw error; console.log(error.message); }
  }`;
  return execFileSync(process.execPath, ['--max-old-space-size=256', '-'], {
    input,
    encoding: 'utf8',
    timeout: 110_000,
  });
}

test.each([
  ['a huge file', `yaml('a'.repeat(17 << 20))`, 'limit of 16 MiB'],
  ['a large file', `yaml(times(1e5, (i) => 'key' + i + ': {a: b, c: [d]}').join('\\n'))`, 'accepted'],
  ['many nodes', `yaml('[' + '[],'.repeat(5e6) + ']')`, 'keys and values'],
  ['deep YAML', `yaml('['.repeat(1e6))`, 'nested more than 200'],
  [
    'aliases of aliases',
    `yaml('a0: &a0 [x]\\n' + times(40, (i) => 'a' + (i + 1) + ': &a' + (i + 1) + ' [*a' + i + ', *a' + i + ']').join('\\n'))`,
    'aliases add more',
  ],
  [
    'merges of merges',
    `yaml('a0: &a0 {x: 1}\\n' + times(40, (i) => 'a' + (i + 1) + ': &a' + (i + 1) + ' {<<: [*a' + i + ', *a' + i + ']}').join('\\n'))`,
    'aliases add more',
  ],
  ['aliases of long text', `yaml('a: &a ' + data.big + '\\nb: [' + '*a,'.repeat(1000) + ']')`, 'aliases add more'],
  ['a huge template', `render('{{big}}' + 'a'.repeat(5 << 20))`, 'limit of 4 MiB'],
  ['many expressions', `render('{{a}}'.repeat(1e5))`, 'expressions'],
  ['many arguments', `render('{{add ' + '1 '.repeat(2e6) + '}}')`, 'expressions'],
  ['many comments', `render(('{{!-- note --}}' + 'a'.repeat(150) + '\\n').repeat(19000))`, 'comments'],
  [
    'long white space',
    `render('{{#if big}}' + ' \\n'.repeat(1e6) + 'a {{~/if}}' + ' '.repeat(1e6) + 'a{{> p0}}', ['a'])`,
    'accepted',
  ],
  ['an unclosed comment', `render('{{!--' + '{ -'.repeat(1e6))`, 'not a valid'],
  ['a long chain of else', `render('{{#if no}}' + '{{else if no}}'.repeat(9000) + '{{/if}}')`, 'nested more than 200'],
  ['deep blocks', `render('{{#if big}}'.repeat(5000) + '{{/if}}'.repeat(5000))`, 'nested more than 200'],
  [
    'deep subexpressions',
    `render('{{not ' + '(not '.repeat(9000) + '1' + ')'.repeat(9000) + '}}')`,
    'nested more than 200',
  ],
  [
    'partials that double',
    `render('{{> p0}}', [...times(30, (i) => ('{{> p' + (i + 1) + '}}').repeat(2)), ''])`,
    'steps',
  ],
  ['loops in loops', `render('{{#each list}}'.repeat(4) + '{{/each}}'.repeat(4))`, 'steps'],
  ['huge output', `render('{{#each list}}{{big}}{{/each}}')`, 'limit of 16 MiB'],
  ['a huge indent', `render('{{indent 999999999 "a"}}')`, 'limit of 16 MiB'],
  ['a huge join', `render('{{join list big}}')`, 'limit of 16 MiB'],
  ['text that doubles', `render('{{' + 'json ('.repeat(60) + 'json big' + ')'.repeat(60) + '}}')`, 'MiB'],
  ['work that prints nothing', `render('{{#each list}}{{#if (base64 big)}}{{/if}}{{/each}}')`, 'helpers handle more'],
])('%s', (_name, code, expected) => {
  expect(outcome(code)).toContain(expected);
});
