import type { KubeObject } from '../../kube/object.ts';
import { containersOf, podSpec, podTemplate } from '../../kube/workload.ts';
import { at, isRecord, listAt, recordAt, stringAt } from '../../lib/json.ts';
import { portsOf } from './network.ts';
import { overlay } from './overlay.ts';
import type { ListedPort, Unit, UnitContext } from './unit.ts';

const INJECT = 'sidecar.istio.io/inject';
// Kubernetes ends a native sidecar with the pod's last container. An ordinary one would run for ever.
const FOR_JOBS = { 'sidecar.istio.io/nativeSidecar': 'true' };
const FOR_SERVICES = { 'proxy.istio.io/config': '{"holdApplicationUntilProxyStarts":true}' };
const NAMED = /^(grpc-web|grpc|http2|https|http|tcp|tls|mongo|mysql|redis)(-|$)/;

/** Opaque TCP carries anything, so it stands wherever nothing shows that the port speaks HTTP. */
function protocolOf({ name, port, targetPort = port, ingress, gateway }: ListedPort, workload: KubeObject): string {
  const named = NAMED.exec(name ?? '')?.[1];
  if (named) return named;
  const probe = containersOf(podSpec(workload))
    .flatMap(({ readinessProbe, livenessProbe, startupProbe }) => [readinessProbe, livenessProbe, startupProbe])
    .map((each) => recordAt(each, 'httpGet'))
    .find((get) => get && (get.port === targetPort || get.port === name));
  const [api] = gateway?.filter(({ protocol }) => protocol !== 'TCP') ?? [];
  if (stringAt(probe, 'scheme') === 'HTTPS' || api?.tls) return 'https';
  return probe || api || ingress ? 'http' : 'tcp';
}

/** Marks the built objects for Istio. What the user wrote wins. */
export function joinMesh(
  { spec }: Unit,
  workload: KubeObject,
  network: readonly KubeObject[],
  { defaults }: UnitContext,
): void {
  const mesh = spec.mesh ?? defaults.mesh;
  const template = podTemplate(workload);
  if (mesh === undefined || !template) return;
  const annotations = ['Job', 'CronJob'].includes(workload.kind) ? FOR_JOBS : FOR_SERVICES;
  const marks = mesh === 'istio' ? { labels: { [INJECT]: 'true' }, annotations } : { labels: { [INJECT]: 'false' } };
  template.metadata = overlay(marks, template.metadata);
  if (mesh !== 'istio') return;
  const ports = portsOf(spec);
  for (const service of network.filter(({ kind }) => kind === 'Service')) {
    listAt(service, 'spec', 'ports').forEach((port, index) => {
      const written = ports[index];
      if (written && isRecord(port) && at(port, 'protocol') === 'TCP')
        port.appProtocol ??= protocolOf(written, workload);
    });
  }
}
