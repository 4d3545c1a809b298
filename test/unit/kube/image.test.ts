import fc from 'fast-check';
import { expect, test } from 'vitest';
import { imageLabel, inRange, parseImage } from '../../../src/kube/image.ts';

const digest = `sha256:${'0123456789abcdef'.repeat(4)}`;

test.each([
  ['nginx', { repository: 'nginx' }, 'latest'],
  ['nginx:1.27', { repository: 'nginx', tag: '1.27' }, '1.27'],
  ['example.com:5000/a/b', { repository: 'example.com:5000/a/b' }, 'latest'],
  ['[::1]:5000/a:v1', { repository: '[::1]:5000/a', tag: 'v1' }, 'v1'],
  [`a@${digest}`, { repository: 'a', digest }, '0123456789ab'],
  [`example.com:5000/a:2@${digest}`, { repository: 'example.com:5000/a', tag: '2', digest }, '2'],
  ['a:@', { repository: 'a' }, 'latest'],
  ['', { repository: '' }, 'latest'],
])('%j', (ref, image, label) => {
  expect(parseImage(ref)).toStrictEqual(image);
  expect(imageLabel(ref)).toBe(label);
});

test.each([
  ['a:17', '>=17', true],
  ['a:16', '17', false],
  ['a:v1.10', '>1.9', true],
  ['a:22.04', '>=22.04 <23', true],
  ['a:20161216', '<20170101', true],
  ['a:1.2.3-rc.1', '1.x', true],
  [`a:v2.0.0@${digest}`, '<2', false],
  ['a:latest', '*', undefined],
  ['a:3f2a9c1', '*', undefined],
  ['a:0123456', '*', undefined],
  ['a:17-alpine', '*', undefined],
  ['example.com:5000/a', '*', undefined],
  ['a:1', 'soon', undefined],
  ['a:1', '>=1 soon', undefined],
])('%s in %j is %j', (ref, range, expected) => {
  expect(inRange(ref, range)).toBe(expected);
});

test('any text has a label, and never throws', () => {
  const text = fc.string({ unit: fc.constantFrom(...'a1v.:/@-> '.split('')) });
  const property = fc.property(text, text, (ref, range) => {
    expect(ref.startsWith(parseImage(ref).repository)).toBe(true);
    expect(imageLabel(ref)).not.toBe('');
    expect([true, false, undefined]).toContain(inRange(ref, range));
  });
  fc.assert(property, { seed: 1, numRuns: 1000 });
});
