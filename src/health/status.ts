import type { KubeObject } from '../kube/object.ts';
import { at, listAt, numberAt, stringAt } from '../lib/json.ts';
import type { Health } from './health.ts';

export interface Condition {
  readonly status: string;
  readonly reason: string;
  readonly message: string;
}

export function conditionOf(object: KubeObject, type: string): Condition | undefined {
  const found = listAt(object, 'status', 'conditions').find((condition) => stringAt(condition, 'type') === type);
  return found === undefined ? undefined : readCondition(found);
}

export function readCondition(found: unknown): Condition {
  // Not every CRD's schema insists on the text "True".
  const status = at(found, 'status');
  const word = typeof status === 'string' || typeof status === 'boolean' ? String(status).toLowerCase() : '';
  return {
    status: word === 'true' ? 'True' : word === 'false' ? 'False' : 'Unknown',
    reason: stringAt(found, 'reason') ?? '',
    message: stringAt(found, 'message') ?? '',
  };
}

/** The condition of that type, if it has that status. */
export function conditionWith(object: KubeObject, type: string, status: 'True' | 'False'): Condition | undefined {
  const condition = conditionOf(object, type);
  return condition?.status === status ? condition : undefined;
}

/** `summary: detail: …`, without the parts that are missing. */
export function phrase(...parts: readonly (string | undefined)[]): string {
  return parts.filter(Boolean).join(': ');
}

export function explain(condition: Condition | undefined): string {
  return phrase(condition?.reason, condition?.message);
}

export function healthy(message = ''): Health {
  return { health: 'healthy', message };
}

export function progressing(message: string): Health {
  return { health: 'progressing', message };
}

export function degraded(message: string): Health {
  return { health: 'degraded', message };
}

/** Someone paused it on purpose, so no release waits for it. */
export function suspended(message: string): Health {
  return { health: 'suspended', message, passes: true };
}

/** Worth showing, but too little to hold a release up. */
export function noted(finding: Health): Health {
  return { ...finding, passes: true };
}

export const STALE = 'its controller has not seen the latest change yet';

/** Set when the status describes an older spec, so nothing in it can be believed yet. */
export function staleStatus(object: KubeObject): Health | undefined {
  const observed = numberAt(object, 'status', 'observedGeneration');
  const { generation } = object.metadata;
  if (observed === undefined || generation === undefined || observed >= generation) return undefined;
  return progressing(STALE);
}

/** Whether a release has to wait. */
export function blocks({ health, passes }: Health): boolean {
  return health !== 'healthy' && passes !== true;
}
