import { expect } from 'vitest';

// A custom kind with one field of each sort that a schema can describe.

export const GADGET_GROUP = 'differential.example.com';

const text = { type: 'string' };
const map = (properties, more = {}) => ({ type: 'object', properties, ...more });
const list = (items, more = {}) => ({ type: 'array', items, ...more });
const member = map({ name: text, role: text, weight: { type: 'integer', default: 1 } }, { required: ['name'] });

const spec = map({
  size: { type: 'integer' },
  note: text,
  mode: { type: 'string', default: 'plain' },
  owner: { type: 'string', nullable: true },
  auto: map({ heal: { type: 'boolean' }, prune: { type: 'boolean' } }),
  extras: { type: 'object', additionalProperties: text },
  selector: { type: 'object', additionalProperties: text, 'x-kubernetes-map-type': 'atomic' },
  free: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true },
  tags: list(text, { 'x-kubernetes-list-type': 'set' }),
  members: list(member, { 'x-kubernetes-list-type': 'map', 'x-kubernetes-list-map-keys': ['name'] }),
  rules: list(map({ name: text, limits: map({ cpu: text }) })),
  store: map(
    { disk: map({ path: text, sync: { type: 'boolean', default: true } }), bucket: map({ url: text }) },
    { 'x-kubernetes-validations': [{ rule: 'has(self.disk) != has(self.bucket)' }] },
  ),
});

export function gadget(fields) {
  return { apiVersion: `${GADGET_GROUP}/v1`, kind: 'Gadget', spec: { size: 1, ...fields } };
}

/** Both sides share the CRD, so neither deploys it. */
export async function installGadgets(kube) {
  const name = `gadgets.${GADGET_GROUP}`;
  const crd = {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name },
    spec: {
      group: GADGET_GROUP,
      scope: 'Namespaced',
      names: { kind: 'Gadget', plural: 'gadgets' },
      versions: [{ name: 'v1', served: true, storage: true, schema: { openAPIV3Schema: map({ spec }) } }],
    },
  };
  const path = `/apis/${crd.apiVersion}/customresourcedefinitions/${name}?fieldManager=test`;
  await kube.request('PATCH', path, crd, 'application/apply-patch+yaml');
  await expect.poll(() => kube.request('GET', `/apis/${GADGET_GROUP}/v1`)).toBeDefined();
}
