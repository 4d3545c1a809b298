import type { KubeObject } from '../kube/object.ts';
import { at, canonical } from '../lib/json.ts';
import { conditionFindings, nestedFindings, SUMMARIES } from './conditions.ts';
import { fieldFindings, isEmptyStatus } from './fields.ts';
import type { Health } from './health.ts';
import {
  blocks,
  conditionOf,
  conditionWith,
  degraded,
  explain,
  healthy,
  noted,
  progressing,
  staleStatus,
  suspended,
} from './status.ts';

/** Kubernetes' kstatus conventions, for a built-in kind with no rules of its own. One that reports nothing is healthy. */
export function judgeByKstatus(object: KubeObject): Health {
  const stale = staleStatus(object);
  if (stale) return stale;
  const stalled = conditionWith(object, 'Stalled', 'True');
  if (stalled) return degraded(explain(stalled) || 'stalled');
  const reconciling = conditionWith(object, 'Reconciling', 'True');
  if (reconciling) return progressing(explain(reconciling) || 'reconciling');
  const ready = conditionOf(object, 'Ready');
  return ready === undefined || ready.status === 'True' ? healthy() : progressing(explain(ready) || 'not ready');
}

/** A custom kind. Each convention gives its findings, and the gravest is the verdict. */
export function judgeByConventions(object: KubeObject): Health {
  const pause = ['suspend', 'suspended', 'paused'].find((field) => at(object, 'spec', field) === true);
  if (pause) return suspended(`spec.${pause} is true`);
  // It may have no controller that ever writes one.
  if (isEmptyStatus(object)) return noted(progressing('it reports no status'));
  const stale = staleStatus(object);
  if (stale) return stale;
  const { status, metadata } = object;
  const isReady = SUMMARIES.map((type) => conditionOf(object, type)).find(Boolean)?.status === 'True';
  const findings = [
    ...conditionFindings(status, metadata.generation),
    ...fieldFindings(object, isReady),
    ...nestedFindings(status, metadata.generation).map((finding) =>
      isReady && blocks(finding) ? noted(finding) : finding,
    ),
  ];
  if (findings.length === 0 && canonical(at(status, 'conditions')) === '[]')
    return noted(progressing('it reports no conditions'));
  return findings.reduce((worst, finding) => (gravity(finding) > gravity(worst) ? finding : worst), healthy());
}

/** What was stopped on purpose is not expected to be ready, so only a failure outranks it. */
function gravity(finding: Health): number {
  const ranks = blocks(finding) ? { degraded: 5, progressing: 3 } : { degraded: 2, progressing: 1 };
  return { healthy: 0, suspended: 4, ...ranks }[finding.health];
}
