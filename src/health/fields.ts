import type { KubeObject } from '../kube/object.ts';
import { at, isRecord, numberAt, recordAt, stringAt } from '../lib/json.ts';
import type { Health } from './health.ts';
import { degraded, healthy, noted, phrase, progressing, suspended } from './status.ts';
import { toneOf } from './vocabulary.ts';

/** Fields that name the state of the whole object. */
const PHASE = /^(phase|state|status|health|(current|overall|health)(Phase|State|Status|Health))$/;
/** Fields that name the state of a part or of a past operation. */
const PART = /[a-z](Phase|State|Status|Health)$/;
const FLAG = /^(ready|readyToUse|healthy)$/;
const ERROR = /^(error|errors|errorMessage|failureMessage|failureReason)$/;
const READY_COUNTS = ['readyReplicas', 'availableReplicas', 'readyInstances', 'updatedReplicas'];
/** Deep enough for `status.members.NAME.state`. */
const PART_DEPTH = 3;

/** What the plain fields of a status say. `isReady`: a condition has summed the object up as ready. */
export function fieldFindings(object: KubeObject, isReady: boolean): Health[] {
  const status = recordAt(object, 'status') ?? {};
  const own = Object.entries(status).flatMap(([key, value]) => judgeField(status, key, value, isReady) ?? []);
  const isSummed = isReady || own.some(({ health }) => health === 'healthy');
  return [...own, ...(isSummed ? [] : partFindings(status, 'status', PART_DEPTH)), ...countFindings(object, isSummed)];
}

function judgeField(status: unknown, key: string, value: unknown, isReady: boolean): Health | undefined {
  if (FLAG.test(key) && typeof value === 'boolean') return value ? healthy() : progressing(`it is not ${key}`);
  if (ERROR.test(key)) {
    // Some controllers never clear an old error.
    const error = stringAt(value) ?? stringAt(value, 'message') ?? stringAt(value, 0) ?? stringAt(value, 0, 'message');
    return error && !isReady ? noted(degraded(error)) : undefined;
  }
  const word = stringAt(value) ?? stringAt(value, 'status') ?? stringAt(value, 'state') ?? stringAt(value, 'phase');
  if (!PHASE.test(key) || !word) return undefined;
  const message = phrase(`its ${key} is ${word}`, stringAt(status, 'message') ?? stringAt(status, 'reason'));
  const finding = judgeWord(word, message);
  if (finding) return isReady && finding.health !== 'healthy' ? noted(finding) : finding;
  // There are few ways to say that all is well, and many to say that it is not.
  return isReady ? undefined : noted(progressing(message));
}

function judgeWord(word: string, message: string): Health | undefined {
  const tone = toneOf(word);
  if (tone === undefined) return /warn/i.test(word) ? noted(degraded(message)) : undefined;
  return tone === 'good' ? healthy() : { failed: degraded, paused: suspended, busy: progressing }[tone](message);
}

/** With no word on the whole, the states of its parts are the best there is. They never hold a release up. */
function partFindings(value: unknown, path: string, depth: number): Health[] {
  if (depth === 0 || !(isRecord(value) || Array.isArray(value))) return [];
  return Object.entries(value).flatMap(([key, item]: [string, unknown]) => {
    if (/^(conditions|last|previous)|history/i.test(key)) return [];
    if (typeof item !== 'string') return partFindings(item, `${path}.${key}`, depth - 1);
    const isState = PART.test(key) || (depth < PART_DEPTH && PHASE.test(key));
    const finding = isState ? judgeWord(item, `${path}.${key} is ${item}`) : undefined;
    return finding?.health === 'degraded' || finding?.health === 'progressing' ? [noted(finding)] : [];
  });
}

function countFindings(object: KubeObject, isSummed: boolean): Health[] {
  const wanted = numberAt(object, 'spec', 'replicas') ?? numberAt(object, 'status', 'replicas');
  if (wanted === undefined) return [];
  return READY_COUNTS.flatMap((field) => {
    const count = at(object, 'status', field);
    if (typeof count !== 'number' || count >= wanted) return [];
    const finding = progressing(`${field} is ${count} of ${wanted}`);
    return [isSummed ? noted(finding) : finding];
  });
}

export function isEmptyStatus(object: KubeObject): boolean {
  const isBlank = (value: unknown): boolean =>
    value === null || value === '' || (typeof value === 'object' && Object.keys(value).length === 0);
  return Object.values(recordAt(object, 'status') ?? {}).every(isBlank);
}
