import { expect, test } from 'vitest';
import { ApiError } from '../../../src/cluster/errors.ts';
import { rivalIn } from '../../../src/steps/rejection.ts';

const DENIED = 'admission webhook "x" denied the request:';

test.each([
  [400, `${DENIED} host "a.example.com" and path "/" is already defined in ingress shop/shop`, true],
  [403, 'ingresses "shop-v2" is forbidden: old is already marked as default', true],
  [400, `${DENIED} Ingress/shop/shop-v2 was blocked`, false],
  [400, `${DENIED} shop-v2 in shop has a host that is already taken`, false],
  [403, 'ingresses "shop-v2" is forbidden: exceeded quota: old', false],
  [422, 'spec.rules: Duplicate value: "old"', false],
])('after a %i that says %j, an old object makes way: %s', (status, message, expected) => {
  const rivals = ['shop', 'old'].map((name) => ({ key: `networking.k8s.io/Ingress/shop/${name}`, component: 'app' }));
  const action = { rivals, desired: { object: { metadata: { name: 'shop-v2', namespace: 'shop' } } } };
  expect(rivalIn(new ApiError(status, message), action) !== undefined).toBe(expected);
});
