import { keyKind, type ObjectKey, refKey } from '../kube/object.ts';
import { podTemplate } from '../kube/workload.ts';
import { at, listAt, recordAt, stringAt } from '../lib/json.ts';
import type { DesiredObject } from '../render/desired.ts';

/** Whether a Service sends traffic to a workload's pods. */
export function selects(service: DesiredObject, workload: DesiredObject): boolean {
  if (keyKind(service.key) !== '/Service') return false;
  if (service.object.metadata.namespace !== workload.object.metadata.namespace) return false;
  const selector = Object.entries(recordAt(service.object, 'spec', 'selector') ?? {});
  const labels = recordAt(podTemplate(workload.object), 'metadata', 'labels');
  return selector.length > 0 && selector.every(([name, value]) => at(labels, name) === value);
}

/** The Services that an admission webhook configuration or an APIService is served by. */
export function backendsOf({ object }: DesiredObject): ObjectKey[] {
  const hooks = listAt(object, 'webhooks').map((hook) => at(hook, 'clientConfig', 'service'));
  return [at(object, 'spec', 'service'), ...hooks].flatMap((service) => {
    const name = stringAt(service, 'name');
    return name ? [refKey({ apiVersion: 'v1', kind: 'Service', namespace: stringAt(service, 'namespace'), name })] : [];
  });
}
