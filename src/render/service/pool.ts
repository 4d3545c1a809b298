import { annotate, type KubeObject } from '../../kube/object.ts';
import { POOL_ANNOTATION, POOL_LABEL } from '../../kube/pool.ts';
import { podTemplate } from '../../kube/workload.ts';
import { canonical, listAt, stringAt } from '../../lib/json.ts';
import { type ClaimRequest, claimTermsSchema } from '../../stack/schema/pool.ts';
import { portsOf } from './network.ts';
import type { Fault, Unit } from './unit.ts';

const ON_CLAIM_MS = 10_000;

/** The kind of a unit's workload. A pool is a Deployment of its idle pods. */
export function workloadKind({ section, spec }: Pick<Unit, 'section' | 'spec'>): string {
  if (section === 'jobs') return 'Job';
  return spec.kind === undefined || spec.kind === 'Pool' ? 'Deployment' : spec.kind;
}

/** What a unit selects its pods by, beside its name. */
export function idleSelector({ spec }: Unit): Record<string, string> {
  return spec.kind === 'Pool' ? { [POOL_LABEL.idle]: 'true' } : {};
}

/** Writes on a pool's Deployment all that a claim has to know, so that claiming needs no git and follows a rollback. */
export function describePool(unit: Unit, workload: KubeObject, network: readonly KubeObject[], fault: Fault): void {
  const { name, spec } = unit;
  const service = network.find(({ kind }) => kind === 'Service');
  if (!service && /^\d/.test(name))
    fault([], "a claim's Service is named after its pool. Start the name with a letter.");
  if (spec.serviceType === 'LoadBalancer')
    return fault(['serviceType'], 'each claim would wait for a load balancer of its own. Use NodePort or ClusterIP.');
  // The schema drops a fixed nodePort, which the pool's own Service holds. It fails only for ports that have a fault.
  const { data: terms } = claimTermsSchema.safeParse({
    type: stringAt(service, 'spec', 'type') ?? 'ClusterIP',
    ports: listAt(service, 'spec', 'ports'),
    ttlMs: spec.ttl,
  });
  if (terms) annotate(workload, POOL_ANNOTATION.terms, canonical(terms));
  const request = claimRequest(unit, fault);
  if (request) annotate(podTemplate(workload) ?? {}, POOL_ANNOTATION.onClaim, canonical(request));
}

function claimRequest({ spec }: Unit, fault: Fault): ClaimRequest | undefined {
  if (spec.onClaim?.http === undefined) return undefined;
  const { http: path, port: wanted, timeout: timeoutMs = ON_CLAIM_MS } = spec.onClaim;
  const listed = portsOf(spec).find(
    ({ name, protocol = 'TCP' }) => protocol === 'TCP' && (wanted === undefined || name === wanted),
  );
  const port = typeof wanted === 'number' ? wanted : (listed?.targetPort ?? listed?.port);
  if (port !== undefined) return { path, port, timeoutMs };
  if (wanted === undefined)
    fault(['onClaim'], 'there is no TCP port to send it to. Add "port", or "ports" to the pool.');
  else fault(['onClaim', 'port'], `the pool has no TCP port named "${wanted}". Add it to "ports", or give a number.`);
  return undefined;
}
