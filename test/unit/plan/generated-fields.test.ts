import { expect, test } from 'vitest';
import { renewMixedFields } from '../../../src/plan/generated-fields.ts';
import { RANDOM_PART } from '../../../src/render/desired.ts';

const holding = (text: string) => ({ apiVersion: 'v1', kind: 'ConfigMap', metadata: {}, data: { key: text } });
const madeOf = (how: string, pattern: string) => [
  { pointer: ['data', 'key'], how, steady: pattern.replaceAll('*', RANDOM_PART) },
];

test.each([
  ['spliced', 'app-prod-*', 'app-*', 'app-prod-abc', 'app-abc'],
  ['spliced', '*:*@one', '*:*@two', 'a:b@one', 'a:b@two'],
  ['spliced', '*@one', '*:*@two', 'a@one', undefined],
  ['spliced', undefined, '*@two', 'a@one', undefined],
  ['spliced', undefined, '*@one', 'a@one', 'a@one'],
  ['salted', 'one', 'two', 'old', 'fresh'],
  ['salted', 'one', 'one', 'old', 'old'],
  ['opaque', 'one', 'two', 'old', undefined],
])('a %s field that was made of %j and is now made of %j goes from %j to %j', (how, was, now, live, expected) => {
  const action = { change: 'update', desired: { object: holding('fresh'), mixed: madeOf(how, now) } };
  const body = holding(live);
  const first = renewMixedFields(body, action, was && { object: holding(live), mixed: madeOf(how, was) });
  // The next apply must come to the same.
  const second = renewMixedFields(body, action, { object: structuredClone(body), mixed: first.mixed });
  const outdated = expected ? [] : ['/data/key'];
  expect([body.data.key, first.outdated, second.outdated]).toEqual([expected ?? live, outdated, outdated]);
});
