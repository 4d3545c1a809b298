import { at, isRecord, listAt, numberAt, stringAt } from '../lib/json.ts';
import type { Health } from './health.ts';
import {
  blocks,
  type Condition,
  degraded,
  explain,
  healthy,
  noted,
  phrase,
  progressing,
  readCondition,
  STALE,
  suspended,
} from './status.ts';
import { toneOf, wordsOf } from './vocabulary.ts';

interface Typed extends Condition {
  readonly type: string;
  readonly generation: number | undefined;
}

/** Types that sum an object up, the most telling first. */
export const SUMMARIES = ['Ready', 'Available', 'Healthy', 'Succeeded', 'Programmed'];
/** Types that say whether the spec was taken up. What ran before can stay ready while these are false. */
const UPTAKE = /^(Synced|Reconciled|ReconcileSuccess|Accepted|Admitted|ResolvedRefs|Valid|Healthy|Installed)$/;
/** Types that are false on many a working object: an idle scaler, a feature that is off, a step that is over. */
const OPTIONAL = /\b(active|enabled|running|started|updated|latest|current|stable)$/;

/** What each of the conditions in a status has to say. */
export function conditionFindings(status: unknown, generation: number | undefined): Health[] {
  const all = listAt(status, 'conditions').flatMap((raw): Typed[] => {
    const type = stringAt(raw, 'type');
    return type ? [{ ...readCondition(raw), type, generation: numberAt(raw, 'observedGeneration') || undefined }] : [];
  });
  const isOld = (condition: Typed): boolean => (condition.generation ?? Infinity) < (generation ?? 0);
  const dated = all.filter((condition) => condition.generation !== undefined);
  // Some controllers stamp a condition only when it changes, so one that is current shows that the spec was seen.
  const isSeen = numberAt(status, 'observedGeneration') === generation || !dated.every(isOld);
  if (dated.length > 0 && !isSeen) return [progressing(STALE)];
  // Some keep a history in the list, in which the last of a type counts.
  const latest = new Map(all.map((condition) => [condition.type, condition]));
  const summary = SUMMARIES.map((type) => latest.get(type)).find(Boolean);
  return [...latest.values()].flatMap((condition) => {
    if (condition === summary) return judgeSummary(condition);
    return isOld(condition) ? [] : (judgeDetail(condition, summary?.status === 'True') ?? []);
  });
}

/** Conditions that are kept for each parent, listener or member. They block only when all agree. */
export function nestedFindings(status: unknown, generation: number | undefined): Health[] {
  const entries = Object.values(isRecord(status) ? status : {}).flat();
  const verdicts = entries
    .filter((entry) => at(entry, 'conditions') !== undefined)
    .map((entry) => conditionFindings(entry, generation));
  const isUnanimous = verdicts.every((findings) => findings.some(blocks));
  return verdicts.flat().map((finding) => (isUnanimous || !blocks(finding) ? finding : noted(finding)));
}

function describe(condition: Typed): string {
  return phrase(`${condition.type} is ${condition.status}`, explain(condition));
}

function judgeSummary(condition: Typed): Health {
  if (condition.status === 'True') return healthy();
  const tone = toneOf(condition.reason);
  if (tone === 'paused') return suspended(describe(condition));
  const hasFailed = tone === 'failed' || condition.type === 'Succeeded';
  return (hasFailed && condition.status === 'False' ? degraded : progressing)(describe(condition));
}

/** Beside a summary that is true, most other conditions are worth a note and no more. */
function judgeDetail(condition: Typed, isReady: boolean): Health | undefined {
  const { type, status } = condition;
  const [tone, why, message] = [toneOf(type), toneOf(condition.reason), describe(condition)];
  const soften = (finding: Health): Health => (isReady ? noted(finding) : finding);
  if (tone === 'good' && status !== 'True') return judgeUnmet(condition, isReady);
  if (type === 'Progressing' && status === 'False' && why === 'failed') return degraded(message);
  // A type that we do not know may be of either polarity, so only its reason can be read.
  if (tone === undefined) return why === 'failed' && !isReady ? noted(degraded(message)) : undefined;
  if (status !== 'True') return tone === 'failed' && status === 'False' ? healthy() : undefined;
  if (type === 'Stalled') return degraded(message);
  if (type === 'Reconciling') return progressing(message);
  if (tone === 'failed') return soften(degraded(message));
  if (tone === 'paused') return /^(Paused|Suspended|Hibernated)$/.test(type) ? suspended(message) : undefined;
  // As on a Deployment, Progressing stays true once all is done, and only its reason tells.
  if (tone === 'busy')
    return why === 'good' && !/updated$/i.test(condition.reason) ? undefined : soften(progressing(message));
  return why === 'failed' ? noted(degraded(message)) : healthy();
}

function judgeUnmet(condition: Typed, isReady: boolean): Health | undefined {
  const why = toneOf(condition.reason);
  if (why === 'paused' || (why !== 'failed' && OPTIONAL.test(wordsOf(condition.type)))) return undefined;
  const isFalse = condition.status === 'False';
  const finding = (isFalse && why === 'failed' ? degraded : progressing)(describe(condition));
  if (UPTAKE.test(condition.type)) return isFalse || !isReady ? finding : undefined;
  if (isReady) return finding.health === 'degraded' ? noted(finding) : undefined;
  return why === 'failed' || why === 'busy' ? finding : noted(finding);
}
