import type { EntryId } from '../kube/consul.ts';
import { type KubeObject, type ObjectKey, refKey } from '../kube/object.ts';
import { stringAt } from '../lib/json.ts';
import type { DesiredComponent, DesiredObject } from '../render/desired.ts';
import { AUTOSCALER } from './phases.ts';

const AUTOSCALER_KEYS = `${AUTOSCALER}/`;

export interface Owned {
  readonly component: string;
  readonly desired: DesiredObject;
}

/** Look-ups across the components of one revision. */
export class StackIndex {
  readonly components: ReadonlyMap<string, DesiredComponent>;
  readonly objects = new Map<ObjectKey, Owned>();
  /** The workloads that an autoscaler of this stack targets. */
  readonly autoscaled = new Set<ObjectKey>();
  /** Each Consul key and registration → its component. */
  readonly consul = new Map<EntryId, string>();
  private readonly needed = new Map<string, readonly string[]>();

  constructor(components: ReadonlyMap<string, DesiredComponent>) {
    this.components = components;
    for (const { name, objects, services } of components.values()) {
      for (const { consul = [] } of services) for (const { id } of consul) this.consul.set(id, name);
      for (const desired of objects) {
        this.objects.set(desired.key, { component: name, desired });
        if (desired.key.startsWith(AUTOSCALER_KEYS)) this.autoscaled.add(scaleTarget(desired.object));
      }
    }
  }

  /** The objects of other components that this one uses. */
  borrowed(component: DesiredComponent): ObjectKey[] {
    const keys = new Set([...component.objects, ...component.jobs].flatMap((user) => user.uses));
    return [...keys].filter((key) => (this.objects.get(key)?.component ?? component.name) !== component.name);
  }

  /** Whether `from` needs `to`, by any chain of dependencies and used objects. */
  reaches(from: string, to: string): boolean {
    return reachable(from, (name) => this.needs(name)).has(to);
  }

  /** The components that this one depends on, or uses objects of. */
  needs(name: string): readonly string[] {
    const component = this.components.get(name);
    let names = this.needed.get(name);
    if (!names && component) {
      const lenders = this.borrowed(component).map((key) => this.objects.get(key)?.component ?? name);
      names = [...new Set([...dependenciesOf(component), ...lenders])];
      this.needed.set(name, names);
    }
    return names ?? [];
  }
}

/** The other components that any part of this one depends on. */
export function dependenciesOf(component: DesiredComponent): string[] {
  const all = [component, ...component.services, ...component.jobs].flatMap((part) => part.dependsOn);
  return [...new Set(all.map((dependency) => dependency.component))].filter((name) => name !== component.name);
}

/** Everything that a start leads to. It includes the start only if a cycle leads back there. */
export function reachable<T>(start: T, next: (from: T) => Iterable<T>): Set<T> {
  const seen = new Set(next(start));
  for (const item of seen) for (const further of next(item)) seen.add(further);
  return seen;
}

export function scaleTarget(autoscaler: KubeObject): ObjectKey {
  const target = (field: string): string | undefined => stringAt(autoscaler, 'spec', 'scaleTargetRef', field);
  return refKey({
    apiVersion: target('apiVersion') ?? 'apps/v1',
    kind: target('kind') ?? '',
    namespace: autoscaler.metadata.namespace,
    name: target('name') ?? '',
  });
}
