import type { ListedPort, Unit, UnitContext } from './unit.ts';

const ANNOTATION = 'msb.onap.org/service-info';

/** The annotation by which ONAP's Microservices Bus finds a Service's APIs. It reads numbers only from strings. */
export function announcements(
  { name: service, spec }: Unit,
  ports: readonly ListedPort[],
  { fault }: UnitContext,
): Record<string, string> | undefined {
  const seen = new Set<string>();
  const entries = ports.flatMap(({ at, port, protocol: transport, gateway = [] }) =>
    gateway.map(({ name = service, version = 'v1', url = '/', protocol, public: isPublic, tls = false }) => {
      if (seen.has(`${name} ${version}`))
        fault([...at, 'gateway'], `"${name}" ${version} is announced twice. Give one another name or version.`);
      seen.add(`${name} ${version}`);
      return {
        serviceName: name,
        version,
        url,
        protocol: protocol ?? (transport === 'UDP' ? 'UDP' : 'REST'),
        port: String(port),
        visualRange: isPublic ? '0|1' : '1',
        enable_ssl: tls,
      };
    }),
  );
  if (entries.length === 0) return undefined;
  if (spec.annotations?.service?.[ANNOTATION] !== undefined)
    fault(['annotations', 'service', ANNOTATION], 'a port\'s "gateway" writes this annotation. Remove one of them.');
  return { [ANNOTATION]: JSON.stringify(entries) };
}
