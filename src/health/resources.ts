// The built-in kinds that run no pods. Most depend on something outside the stack, so they are noted and pass.

import type { KubeObject } from '../kube/object.ts';
import { listAt, numberAt, stringAt } from '../lib/json.ts';
import type { Health } from './health.ts';
import {
  conditionOf,
  conditionWith,
  degraded,
  explain,
  healthy,
  noted,
  phrase,
  progressing,
  staleStatus,
} from './status.ts';

export function judgePvc(pvc: KubeObject): Health {
  const phase = stringAt(pvc, 'status', 'phase');
  if (phase === 'Bound') return healthy();
  if (phase === 'Lost') return degraded('its volume is lost');
  // A PVC may bind only once a pod uses it, and that pod is waited for anyway.
  return pending('not bound yet; it may get its volume when a pod first uses it');
}

export function judgeService(service: KubeObject): Health {
  return stringAt(service, 'spec', 'type') === 'LoadBalancer' ? judgeAddress(service) : healthy();
}

export function judgeAddress(object: KubeObject): Health {
  return listAt(object, 'status', 'loadBalancer', 'ingress').length > 0 ? healthy() : pending('it has no address yet');
}

export function judgeDefinition(definition: KubeObject): Health {
  const refused = conditionWith(definition, 'NamesAccepted', 'False');
  if (refused) return degraded(phrase('its names were refused', explain(refused)));
  return conditionWith(definition, 'Established', 'True') ? healthy() : progressing('not established yet');
}

export function judgeApiService(service: KubeObject): Health {
  const available = conditionOf(service, 'Available');
  return available?.status === 'True' ? healthy() : pending(phrase('not available', explain(available)));
}

export function judgeNamespace(namespace: KubeObject): Health {
  return stringAt(namespace, 'status', 'phase') === 'Terminating' ? progressing('being deleted') : healthy();
}

/** A budget is applied before the pods that meet it exist. */
export function judgeBudget(budget: KubeObject): Health {
  const stale = staleStatus(budget);
  if (stale) return pending(stale.message);
  const current = numberAt(budget, 'status', 'currentHealthy') ?? 0;
  const desired = numberAt(budget, 'status', 'desiredHealthy') ?? 0;
  return healthy(current < desired ? `${current} of the ${desired} pods that it needs are healthy` : '');
}

export function judgeAutoscaler(autoscaler: KubeObject): Health {
  const fault =
    conditionWith(autoscaler, 'AbleToScale', 'False') ?? conditionWith(autoscaler, 'ScalingActive', 'False');
  // ScalingDisabled only says that the target rests at zero.
  if (fault === undefined || fault.reason === 'ScalingDisabled') return healthy();
  return pending(phrase('cannot scale', explain(fault)));
}

function pending(message: string): Health {
  return noted(progressing(message));
}
