import { expect, test } from 'vitest';
import { intended } from '../../../src/plan/transitions.ts';

test.each([
  ['create', undefined, false],
  ['adopt', undefined, true],
  ['adopt', { adopted: false }, true],
  ['update', { adopted: true }, true],
  ['update', {}, undefined],
])('after a %s of an object that was on record as %j, it counts as adopted: %s', (change, tracked, adopted) => {
  const action = { do: 'apply', change, desired: { object: { apiVersion: 'v1' }, hash: 'h' } };
  expect(intended(tracked, action, false).adopted).toBe(adopted);
});
