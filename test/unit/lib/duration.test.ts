import { expect, test } from 'vitest';
import { parseDuration } from '../../../src/lib/duration.ts';

test.each([
  ['90', 90_000],
  ['250ms', 250],
  ['1.5s', 1500],
  ['1h30m', 5_400_000],
  ['2d', 172_800_000],
  ['0', 0],
  ['', undefined],
  ['5 m', undefined],
  ['-1s', undefined],
  ['1h30', undefined],
  ['5min', undefined],
])('%j is %s ms', (text, expected) => {
  expect(parseDuration(text)).toBe(expected);
});
