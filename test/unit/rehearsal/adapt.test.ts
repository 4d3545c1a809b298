import { expect, test } from 'vitest';
import { adaptObject } from '../../../src/rehearsal/adapt.ts';

test.each([
  [{ clusterIP: '10.96.0.10', clusterIPs: ['10.96.0.10'] }, {}, 1],
  [{ clusterIP: 'None' }, { clusterIP: 'None' }, 0],
])('a Service with %j is rehearsed with %j', (spec, expected, remarks) => {
  const noted: string[] = [];
  const service = { apiVersion: 'v1', kind: 'Service', metadata: { name: 'dns' }, spec };
  expect(adaptObject(service, { remark: (text) => noted.push(text) }).spec).toEqual(expected);
  expect(noted).toHaveLength(remarks);
});
