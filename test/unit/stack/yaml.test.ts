import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { formatPlace, ProblemError } from '../../../src/stack/problem.ts';
import { decodeText } from '../../../src/stack/text.ts';
import { dumpYaml, Literal, parseYaml, plain } from '../../../src/stack/yaml.ts';

const values = (text, mode = 'manifest') => parseYaml(text, 'f', mode).map((document) => document.value);
const config = (text) => values(text, 'config')[0];

describe('scalars', () => {
  test.each([
    ['1.10', 1.1],
    ['0644', 420],
    ['0o644', 420],
    ['1e3', 1000],
    ['007', 7],
    ['1_000', 1000],
    ['0x1F', 31],
    ['yes', true],
    ['N', false],
    ['True', true],
    ['+9007199254740991', 9007199254740991],
  ])('%s is %j, and config keeps how it was typed', (text, value) => {
    expect(values(`v: ${text}`)).toEqual([{ v: value }]);
    const parsed = config(`v: [${text}]`);
    expect(parsed.v[0]).toStrictEqual(new Literal(text, value));
    expect(plain(parsed)).toEqual({ v: [value] });
    expect(JSON.stringify(parsed)).toBe(JSON.stringify({ v: [value] }));
    expect(dumpYaml(parsed)).toBe(`v:\n  - ${text}\n`);
  });

  test.each([
    ['20161216', 20161216],
    ['1.5', 1.5],
    ['true', true],
    ['~', null],
    ['', null],
    ['"1.10"', '1.10'],
    ['!!str 1.10', '1.10'],
    ['22:22', '22:22'],
    ['2001-01-01', '2001-01-01'],
    ['<<', '<<'],
  ])('%j is %j in both modes', (text, value) => {
    expect([values(`v: ${text}`)[0], config(`v: ${text}`)]).toStrictEqual([{ v: value }, { v: value }]);
  });

  test('config keeps keys as typed', () => {
    expect(Object.keys(config('on: 1\ny: 2\n1.10: 3\n1.1: 4\n~: 5'))).toEqual(['on', 'y', '1.10', '1.1', '~']);
  });
});

describe('documents', () => {
  test.each([
    ['empty documents', '---\n# nothing\n---\na: 1\n---\n~\n---\nb: 2\n...\n---\n', [{ a: 1 }, { b: 2 }]],
    ['an empty file', '', []],
    ['JSON with tabs', '\t{\n\t"a": [\n\t\t1\n\t],\n\t"b":{"c":"\\ud83d\\ude00\\/"}\n}', [{ a: [1], b: { c: '😀/' } }]],
    ['JSON objects in a row', '{"a":"}\\""}{"b":2}\n{"c":3}', [{ a: '}"' }, { b: 2 }, { c: 3 }]],
    ['JSON documents', '{"a":1}\n---\n{"b":2}', [{ a: 1 }, { b: 2 }]],
    ['a bracket at the indentation of its key', 'a:\n  b: [\n    1\n  ]', [{ a: { b: [1] } }]],
    [
      'merges',
      'a: &a {p: 1, q: 1}\nb: {<<: [*a, {p: 2, r: 2}], q: 3}',
      [{ a: { p: 1, q: 1 }, b: { p: 1, q: 3, r: 2 } }],
    ],
    ['two merge keys', '<<: {a: 1}\n<<: {b: 2}', [{ a: 1, b: 2 }]],
    ['a number key over a merge', '<<: {80: a}\n80: b', [{ 80: 'b' }]],
  ])('%s', (_name, text, expected) => {
    expect(values(text)).toEqual(expected);
    expect(values(text, 'config')).toEqual(expected);
  });

  test('a key above a merge wins in config, and loses in a manifest as it does for kubectl', () => {
    expect([config('a: 1\n<<: {a: 2}'), ...values('a: 1\n<<: {a: 2}')]).toEqual([{ a: 1 }, { a: 2 }]);
  });

  test('aliases share nothing', () => {
    const { a, b, c } = config('a: &a {list: [1]}\nb: *a\nc: {<<: *a}');
    a.list.push(2);
    expect([b.list, c.list]).toEqual([[1], [1]]);
    expect(b.list).not.toBe(c.list);
  });

  test('__proto__ is a key like any other', () => {
    const parsed = config('a: &a {__proto__: {admin: true}}\nb: {<<: *a}');
    for (const map of [parsed.a, parsed.b, plain(parsed).a]) {
      expect(Object.keys(map)).toEqual(['__proto__']);
      expect(map.admin).toBeUndefined();
    }
  });
});

describe('errors', () => {
  test.each([
    ['a: 1\nb: {{hunter2}}', /^f:2:\d+ .*unquoted \{\{/],
    ['a: 1\nb:\n  - {{ hunter2 }}', /^f:3:\d+ .*unquoted \{\{/],
    ['a: 1\nb: {{hunter2}}-x\nc: 1', /^f:2:4 .*unquoted \{\{/],
    ['a: 1\nb: [x, {{hunter2}}]', /^f:2:\d+ .*unquoted \{\{/],
    ['a: 1\n{{hunter2}}: 1', /^f:2:1 .*unquoted \{\{/],
    ['a: 1\n{{#if hunter2}}\nb: 1\n{{/if}}', /^f:2:1 .*unquoted \{\{/],
    ["a: 1\nb: {{address 'hunter2'}}:80", /^f:2:4 .*unquoted \{\{/],
    ['a:\n\tb: hunter2', /^f:2:1 .*tab.*spaces/],
    ['a:\n  b: 1\n\tc: hunter2', /^f:3:\d .*tab.*spaces/],
    ['a: 1\nb: 2\na: hunter2', /^f:3:1 .*duplicate key/],
    ['{"a":1}\n{"b":1,\n "b":"hunter2"}', /^f:3:2 .*duplicate key/],
    ['a: *hunter2', /^f:1:\d+ .*alias.*quote it/],
    ['a: !hunter2', /^f:1:\d+ .*tag.*quote it/],
    ['a: !hunter2!x y', /^f:1:\d+ .*tag.*quote it/],
    ['a: !!int hunter2', /^f:1:\d+ .*tag/],
    ['a: 1\nb: "hunter2\nc: 1\nd: 1', /^f:2:4 .*never closed/],
    ['a: hunter2: x', /^f:1:\d+ .*needs quotes/],
    ['a: 1\nb: .inf', /^f:2:1 .*infinity/],
    ['a: 1\nb: &b [*b]', /^f:2:\d+ .*inside its own anchor/],
    ['a: 1\nb:\n  <<: hunter2', /^f:[23]:\d+ .*merges maps/],
  ])('%j', (text, expected) => {
    expect(() => config(text)).toThrow(expected);
    expect(() => config(text)).not.toThrow(/hunter2/);
  });
});

describe('places', () => {
  const text = `---\n---\n# note\nfirst: &first\n  # note\n  on: {a, b: 1}\nlist:\n-\n- x\n-   name: a\n    port: [1, p: 2, 3]\nalias: *first\nscript: |\n  echo\n"quoted": 'text'\n`;
  test.each([
    [[], 'f:4:1'],
    [['first', 'on'], 'f:6:3'],
    [['first', 'on', 'b'], 'f:6:11'],
    [['first', 'nothing', 'more'], 'f:4:1'],
    [['list', 1], 'f:9:3'],
    [['list', 2, 'name'], 'f:10:5'],
    [['list', 2, 'port', 2], 'f:11:21'],
    [['alias', 'on'], 'f:12:1'],
    [['quoted'], 'f:15:1'],
  ])('%j is at %s', (path, expected) => {
    expect(formatPlace(parseYaml(text, 'f', 'config')[0].placeOf(path))).toBe(expected);
  });

  test('the text of a value', () => {
    const [{ placeOf }] = parseYaml(text, 'f', 'config');
    expect([placeOf(['script'], 'text'), placeOf(['quoted'], 'text')].map(formatPlace)).toEqual(['f:14:3', 'f:15:12']);
  });

  test('in the second of two JSON objects', () => {
    expect(formatPlace(parseYaml('{"a":1}\n{\n\t"b": 2}', 'f', 'manifest')[1].placeOf(['b']))).toBe('f:3:2');
  });
});

describe('properties', () => {
  test('a dump, and JSON, read back as the same value', () => {
    const property = fc.property(fc.jsonValue({ stringUnit: 'binary-ascii' }), fc.jsonValue(), (a, b) => {
      const value = JSON.parse(JSON.stringify({ a, b }));
      expect(values(dumpYaml(value))).toEqual([value]);
      expect(values(JSON.stringify(value, null, '\t'))).toEqual([value]);
    });
    fc.assert(property, { seed: 1, numRuns: 500 });
  });

  test('any text gives documents or a located error', () => {
    const pieces =
      'a|b: |: |- |? |\n|\n  |\t| |[|]|{|}|{{|, |"|\'|&x |*x|<<: |!|!!int |!!binary |!!null |!!merge |!<?> |>|#|%|\n---\n|1.10|~|\\|__proto__|toString: ';
    const texts = fc
      .array(fc.constantFrom(...pieces.split('|'), '|'), { maxLength: 12 })
      .map((parts) => parts.join(''));
    const property = fc.property(texts, fc.constantFrom('manifest', 'config'), (text, mode) => {
      let lines;
      try {
        lines = parseYaml(text, 'f', mode).map((document) => document.placeOf(['b', 0], 'text').line);
      } catch (error) {
        if (!(error instanceof ProblemError)) throw error;
        lines = error.problems.map((problem) => problem.place.line);
      }
      expect(lines.filter((line) => !(line >= 1 && line <= text.split('\n').length))).toEqual([]);
    });
    fc.assert(property, { seed: 1, numRuns: 10_000 });
  });
});

const corpus = process.env.TRUEUP_CORPUS;

test.skipIf(!corpus)('every file of the corpus parses, dumps and has places', () => {
  // Of a chart's files, only its values and its Chart.yaml have to be YAML.
  const isYaml = (file) => (file.includes('/charts/') ? /\/(values|Chart)\.yaml$/ : /\.(ya?ml|json)$/).test(file);
  const files = readdirSync(corpus, { recursive: true }).filter(isYaml);
  expect(files.length).toBeGreaterThan(0);
  for (const file of files) {
    const text = decodeText(readFileSync(join(corpus, file)), file);
    const lines = text.split('\n');
    for (const { value, placeOf } of parseYaml(text, file, 'manifest')) {
      expect(values(dumpYaml(value)), file).toEqual([value]);
      if (!value.metadata?.name) continue;
      const { line, column } = placeOf(['metadata', 'name']);
      expect(lines[line - 1].slice(column - 1), file).toMatch(/^"?name"?:/);
    }
  }
});
