// The names that the API server takes. A test compares these rules with a real one, kind by kind.
import { at, stringAt } from '../lib/json.ts';
import { isBuiltInKind } from './kinds.ts';
import { groupKind, type KubeObject } from './object.ts';
import { isClusterScoped } from './scope.ts';

export interface NameFault {
  readonly field: 'name' | 'namespace';
  /** Completes the sentence "It must …". */
  readonly rule: string;
  /** False where some cluster may take the name. */
  readonly isCertain: boolean;
}

const LABEL = /^[a-z\d]([-a-z\d]*[a-z\d])?$/;

/** Kinds whose names are no DNS names. The server takes nearly any text for most of them. */
const FREE = /^(rbac\.authorization|certificates)\.k8s\.io\/|^\/Event$|\/(PodDisruptionBudget|IPAddress)$/;
const LABELLED = ['/Namespace', '/Service', 'apps/StatefulSet'];

function labelRule(name: string): string | undefined {
  if (name.length <= 63 && LABEL.test(name)) return undefined;
  return 'be at most 63 lower-case letters, digits and "-", with a letter or digit at each end';
}

function subdomainRule(name: string, longest: number): string | undefined {
  if (name.length <= longest && name.split('.').every((part) => LABEL.test(part))) return undefined;
  return `be at most ${longest} lower-case letters, digits, "-" and ".", with a letter or digit at each end and around each "."`;
}

/** The two kinds that are named after what they add to the API. */
function derivedName(object: KubeObject): string | undefined {
  const group = stringAt(object, 'spec', 'group') ?? '';
  const first = {
    'apiextensions.k8s.io/CustomResourceDefinition': stringAt(object, 'spec', 'names', 'plural'),
    'apiregistration.k8s.io/APIService': stringAt(object, 'spec', 'version'),
  }[groupKind(object)];
  return first && `${first}.${group}`;
}

function longestName(object: KubeObject): number {
  // A Job's name becomes the value of a label, and a CronJob adds 11 characters to name its Jobs.
  if (groupKind(object) === 'batch/Job' && at(object, 'spec', 'manualSelector') !== true) return 63;
  return groupKind(object) === 'batch/CronJob' ? 52 : 253;
}

function builtInRule(object: KubeObject): string | undefined {
  const [kind, { name }, derived] = [groupKind(object), object.metadata, derivedName(object)];
  if (derived) return name === derived ? undefined : `be "${derived}", after its spec`;
  if (FREE.test(kind)) return undefined;
  return LABELLED.includes(kind) ? labelRule(name) : subdomainRule(name, longestName(object));
}

export function nameFault(object: KubeObject): NameFault | undefined {
  const [kind, { name, namespace }] = [groupKind(object), object.metadata];
  // A custom resource needs a DNS name, but an aggregated API has its own rules, and no manifest tells the two apart.
  const isCertain = isBuiltInKind(object);
  const rule = isCertain ? builtInRule(object) : subdomainRule(name, 253);
  if (rule) return { field: 'name', rule, isCertain };
  const ofNamespace = namespace && !isClusterScoped(kind) ? labelRule(namespace) : undefined;
  if (ofNamespace) return { field: 'namespace', rule: ofNamespace, isCertain };
  // The feature gate RelaxedServiceNameValidation lifts this rule.
  if (kind === '/Service' && /^\d/.test(name)) return { field: 'name', rule: 'start with a letter', isCertain: false };
  return undefined;
}
