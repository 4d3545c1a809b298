import { expect, test } from 'vitest';
import { whyKept } from '../../../src/plan/guards.ts';

function deletion({ kind = 'ConfigMap', tracked = {}, live = {} }) {
  return {
    key: `/${kind}/shop/a`,
    stack: 'shop',
    tracked: { uid: '1', ...tracked },
    live: { uid: '1', stack: 'shop', ours: true, ...live },
    dataOwners: new Set(['owner']),
  };
}

test.each([
  ['our own object', {}, [], undefined],
  ['a namesake', { live: { uid: '2' } }, ['marked', 'adopted', 'data'], 'foreign'],
  ["another stack's object", { live: { stack: 'other' } }, [], 'foreign'],
  ['an apply whose answer was lost', { tracked: { uid: undefined } }, [], undefined],
  ['an object that only has our label', { tracked: { uid: undefined }, live: { ours: false } }, [], 'foreign'],
  ['a marked object', { live: { keep: true } }, ['adopted', 'data'], 'marked'],
  ['an adopted object', { tracked: { adopted: true } }, [], 'adopted'],
  ['an adopted object that git gave up', { tracked: { adopted: true } }, ['adopted'], undefined],
  ['a PVC', { kind: 'PersistentVolumeClaim' }, ['adopted'], 'data'],
  ['a PVC, with approval', { kind: 'PersistentVolumeClaim' }, ['data'], undefined],
  ['the owner of a PVC', { tracked: { uid: 'owner' }, live: { uid: 'owner' } }, [], 'data'],
])('the guard that keeps %s', (_what, facts, waived, guard) => {
  expect(whyKept(deletion(facts), waived)?.guard).toBe(guard);
});
