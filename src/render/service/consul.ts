import { type ConsulEntry, entryId, type Registration } from '../../kube/consul.ts';
import { ANNOTATION } from '../../kube/names.ts';
import { annotate, type KubeObject, keyOf } from '../../kube/object.ts';
import { podTemplate } from '../../kube/workload.ts';
import { hostPort } from '../../lib/host.ts';
import { sortedEntries } from '../../stack/merge.ts';
import { Rendered } from '../../stack/rendered.ts';
import type { ConsulSpec } from '../../stack/schema/consul.ts';
import { isMap } from '../../stack/yaml.ts';
import { jsonOf } from '../template/values.ts';
import { calledPort, portsOf } from './network.ts';
import { type Fault, isEnabled, type ResolvedUnit, type UnitContext } from './unit.ts';

// Consul's own default limit.
const VALUE_BYTES = 512 * 1024;

function secretsIn(value: unknown): string[] {
  if (value instanceof Rendered) return [value.text];
  return Array.isArray(value) || isMap(value) ? Object.values(value).flatMap(secretsIn) : [];
}

function valueOf({ config, key, restart }: ConsulSpec, fault: Fault): string | undefined {
  if (config === undefined || config === null) {
    if (key !== undefined || restart) fault([restart ? 'restart' : 'key'], 'needs "config".');
    return undefined;
  }
  const value =
    config instanceof Rendered ? config.text : typeof config === 'string' ? config : jsonOf(config, sortedEntries);
  const bytes = Buffer.byteLength(value);
  if (bytes > VALUE_BYTES)
    fault(['config'], `it comes to ${bytes} bytes, and a value in Consul holds at most 512 KiB. Use a file for it.`);
  return value.toWellFormed();
}

function registrationOf(unit: ResolvedUnit, spec: ConsulSpec, fault: Fault): Registration | undefined {
  if (spec.register === false) return undefined;
  const ports = portsOf(unit.spec);
  if (ports.length === 0 && spec.address === undefined)
    fault([], 'a service with no ports has no address to register. Add "ports" or "address", or set register: false.');
  const numberOf = (port: string | number | undefined, ...path: string[]): number | undefined => {
    // At an address of the author's own, a number is not one of the Service's.
    if (typeof port !== 'string' && spec.address !== undefined) return port;
    if (typeof port !== 'string')
      return (
        calledPort(
          unit.spec,
          ports.find((each) => each.port === port),
        ) ?? port
      );
    const found = ports.find(({ name }) => name === port);
    if (!found) fault(path, `the service has no port named "${port}". Give a number, or a name from "ports".`);
    return calledPort(unit.spec, found);
  };
  const Address = spec.address ?? `${unit.name}.${unit.namespace}.svc`;
  const Port = numberOf(spec.port, 'port') ?? calledPort(unit.spec, ports[0]);
  const registration = { Address, ...(Port && { Port }), Tags: [...new Set(spec.tags)] };
  if (!spec.check) return registration;
  const { http, scheme = 'http', interval = 10_000, timeout = 5000 } = spec.check;
  const port = numberOf(spec.check.port, 'check', 'port') ?? Port;
  if (port === undefined) fault(['check'], 'there is no port to check. Add "port".');
  const target = hostPort(Address, port ?? 0);
  const way: Record<string, string> = http === undefined ? { TCP: target } : { HTTP: `${scheme}://${target}${http}` };
  return { ...registration, Check: { ...way, Interval: `${interval}ms`, Timeout: `${timeout}ms` } };
}

/** What a service keeps in Consul. With `restart`, the config's hash goes into the workload's pod template. */
export function buildConsul(unit: ResolvedUnit, workload: KubeObject, context: UnitContext): ConsulEntry[] {
  const { consul: spec } = unit.spec;
  if (!spec || !isEnabled(spec)) return [];
  const fault: Fault = (path, message) => context.fault(['consul', ...path], message);
  const hash = (content: unknown): string => context.hash([keyOf(workload), content]);
  const entries: ConsulEntry[] = [];
  const value = valueOf(spec, fault);
  if (value !== undefined) {
    const id = entryId('key', spec.key ?? unit.name);
    entries.push({ id, hash: hash(value), value, secrets: secretsIn(spec.config).sort() });
    if (spec.restart) annotate(podTemplate(workload) ?? {}, ANNOTATION.consulConfig, hash(value));
  }
  const registration = registrationOf(unit, spec, fault);
  if (registration)
    entries.push({ id: entryId('service', spec.name ?? unit.name), hash: hash(registration), registration });
  return entries;
}
