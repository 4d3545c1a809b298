import { dump } from 'js-yaml';
import { expect, test } from 'vitest';
import { render } from '../render/render.ts';
import { Simulation } from './simulation.ts';

const object = (apiVersion: string, kind: string, more = {}, metadata = {}) => ({
  apiVersion,
  kind,
  metadata: { name: 'a', ...metadata },
  ...more,
});

test('a post hook waits for a new webhook, and not for what that webhook could refuse', async () => {
  const objects = [
    object('admissionregistration.k8s.io/v1', 'ValidatingWebhookConfiguration'),
    object('networking.k8s.io/v1', 'Ingress'),
    object('example.com/v1', 'Widget'),
    object('batch/v1', 'Job', { spec: {} }, { annotations: { 'helm.sh/hook': 'post-install' } }),
  ];
  const simulation = new Simulation();
  simulation.adopt(
    await render({ 'components/app/manifests/a.yaml': objects.map((each) => dump(each)).join('---\n') }),
  );
  const before = new Set(simulation.plan('app').steps.find(({ action }) => action.do === 'run').needs);
  for (const step of before) for (const earlier of step.needs) before.add(earlier);
  expect([...before].flatMap(({ action }) => action.desired?.object.kind ?? [])).toEqual([
    'ValidatingWebhookConfiguration',
  ]);
});
