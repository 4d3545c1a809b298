import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { LIMITS } from '../../../src/stack/limits.ts';
import { nearest } from '../../../src/stack/nearest.ts';
import { decodeText, isText } from '../../../src/stack/text.ts';

const CLEAN = 'name: café 😀\nlist:\n  - 日本\n';
const ENCODINGS = {
  'UTF-8': (text) => Buffer.from(text),
  'UTF-16 LE': (text) => Buffer.from(text, 'utf16le'),
  'UTF-16 BE': (text) => Buffer.from(text, 'utf16le').swap16(),
};

describe.each(Object.entries(ENCODINGS))('text in %s', (_name, encode) => {
  test.each(['', '\uFEFF'].flatMap((bom) => ['\n', '\r\n', '\r'].map((end) => [bom, end])))(
    'BOM %j, line end %j',
    (bom, end) => {
      const bytes = encode(bom + CLEAN.replaceAll('\n', end));
      expect(isText(bytes)).toBe(true);
      expect(decodeText(bytes, 'f')).toBe(CLEAN);
    },
  );
});

test.each([
  ['Latin-1', Buffer.from('a: 1\r\nb: café\n', 'latin1'), 'f:2:7'],
  ['a NUL', Buffer.from('a: 1\nb: \0\n'), 'f:2:4'],
  ['a PNG', Buffer.from('89504e470d0a1a0a0000000d49484452', 'hex'), 'f:1:1'],
  ['zeros', Buffer.alloc(64), 'f:1:1'],
  ['cut UTF-16', Buffer.from('fffe610062', 'hex'), 'f'],
])('%s is not text', (_name, bytes, place) => {
  expect(isText(bytes)).toBe(false);
  expect(() => decodeText(bytes, 'f')).toThrow(`${place}  this is not UTF-8`);
});

test('an empty file is text, and a huge one is refused', () => {
  expect(decodeText(Buffer.alloc(0), 'f')).toBe('');
  expect(() => decodeText(Buffer.alloc(LIMITS.fileBytes + 1, 'a'), 'f')).toThrow('limit of 16 MiB');
});

test('decodeText reads whatever isText takes', () => {
  const property = fc.property(fc.uint8Array({ maxLength: 8 }), (array) => {
    const bytes = Buffer.from(array);
    if (isText(bytes)) expect(decodeText(bytes, 'f')).not.toContain('\0');
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});

test.each([
  ['replcas', 'replicas'],
  ['imgae', 'image'],
  ['IMAGE', 'image'],
  ['dependson', 'dependsOn'],
  ['port', 'ports'],
  ['volumes', undefined],
  ['y', undefined],
  ['', undefined],
])('the nearest to %j is %j', (word, expected) => {
  expect(nearest(word, ['replicas', 'image', 'dependsOn', 'ports', 'x'])).toBe(expected);
});
