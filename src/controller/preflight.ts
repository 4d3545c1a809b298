import { UnknownKind } from '../cluster/cluster.ts';
import { ApiError, hasStatus, isOutage, isWebhookDown } from '../cluster/errors.ts';
import type { KubeObject, ObjectKey } from '../kube/object.ts';
import { keyKind, keyOf } from '../kube/object.ts';
import { pauses } from '../lib/backoff.ts';
import { sleep } from '../lib/clock.ts';
import type { PlanInput } from '../plan/input.ts';
import { CRD, PVC, phaseOf } from '../plan/phases.ts';
import type { ComponentRecord } from '../plan/record.ts';
import type { Action, ActionOf, Gate, Step } from '../plan/step.ts';
import type { DesiredObject } from '../render/desired.ts';
import type { Clients, StepContext, StepFailure } from '../steps/context.ts';
import { LAG_MS } from '../steps/foundation.ts';
import type { Handlers } from '../steps/handlers.ts';
import { writes } from '../steps/handlers.ts';
import { instanceOf } from '../steps/job.ts';
import { prepareApply } from '../steps/prepare.ts';
import { classify, isPortTaken, mayRecreate, rejected, rivalIn } from '../steps/rejection.ts';
import { whyNotReplaced } from '../steps/replace.ts';
import { writeObject } from '../steps/write-object.ts';
export interface Preflight {
  readonly failures: readonly StepFailure[];
  /** Refused for now. A CRD, a quota or a role that the revision changes may be all that they lack. */
  readonly deferred: readonly Action[];
  /** For those of such objects that other components have yet to apply. */
  readonly gates: readonly Gate[];
}

/**
 * Asks the API server whether it would take a release's objects, before the first is written. Otherwise a typo in one
 * manifest would be found after the migration has run. A lone write needs no dry run, nor does a first install.
 */
export async function preflight(
  context: StepContext,
  handlers: Handlers,
  input: PlanInput,
  steps: readonly Step[],
): Promise<Preflight> {
  const changes = steps
    .map(({ action }) => action)
    .filter((action) => writes(handlers, action) && !(action.do === 'apply' && action.desired.version));
  const isWorthIt = changes.length > 1 && changes.some((action) => action.do === 'apply' && action.change !== 'create');
  const results = await Promise.all(
    (isWorthIt ? changes : []).map((action) => dryRun(context, input, context.record, action)),
  );
  return {
    failures: results.flatMap(({ failure, deferred }) => (failure && !deferred ? [failure] : [])),
    deferred: changes.filter((_, index) => results[index]?.deferred),
    gates: results.flatMap(({ awaits = [] }) => awaits).flatMap((key) => gateFor(input, context.record.name, key)),
  };
}

/** Repeats deferred dry runs once the foundation is applied. It throws for one that is still refused. */
export async function recheck(context: StepContext, input: PlanInput, deferred: readonly Action[]): Promise<void> {
  const { clock, record, signal } = context;
  const deadline = clock.elapsed() + LAG_MS;
  for (let left = deferred, pause = pauses(100, 1000); ; await sleep(clock, pause.next().value, signal)) {
    const results = await Promise.all(left.map((action) => dryRun(context, input, record, action)));
    const refused = results.find(({ failure }) => failure);
    if (!refused?.failure) return;
    if (!refused.deferred || clock.elapsed() > deadline) throw refused.failure;
    left = left.filter((_, index) => results[index]?.failure);
  }
}

export interface DryRunResult {
  readonly result?: KubeObject;
  /** An immutable field differs, and the object may be replaced for that. */
  readonly recreates?: true;
  /** Set only when the real write would fail too, as things stand. */
  readonly failure?: StepFailure;
  /** Things may stand otherwise once the revision's foundation is applied. */
  readonly deferred?: boolean;
  /** The objects of the foundation that are still to be applied, and may mend it. */
  readonly awaits?: readonly ObjectKey[];
  readonly outdated?: readonly string[];
}

export async function dryRun(
  clients: Clients,
  input: PlanInput,
  record: ComponentRecord,
  action: Action,
): Promise<DryRunResult> {
  const { cluster, redactor } = clients;
  if (action.do !== 'apply' && action.do !== 'run') return {};
  const subject = action.do === 'apply' ? action.desired : jobSubject(action);
  try {
    if (action.do === 'run') return { result: await cluster.create(subject.object, { dryRun: true }) };
    const prepared = await prepareApply(clients, record, action);
    return { result: await writeObject(cluster, prepared, true), outdated: prepared.outdated };
  } catch (error) {
    if (isOutage(error) || !(error instanceof ApiError || error instanceof UnknownKind)) throw error;
    const rejection = classify(error).is;
    if (action.do === 'apply' && rejection === 'immutable' && mayRecreate(action.desired)) {
      const failure = await whyNotReplaced(clients, action.desired);
      return failure ? { failure } : { recreates: true };
    }
    // This very release may bring a webhook back, or free a port or a name.
    const mendable = isWebhookDown(error) || isPortTaken(error) || (action.do === 'apply' && rivalIn(error, action));
    if (mendable || !['final', 'immutable'].includes(rejection)) return {};
    const awaits = pendingFoundation(input, subject, error);
    const deferred = awaits.length > 0 || clients.lag.mayExplain(error, subject.key);
    return { failure: rejected(subject, error, redactor), deferred, awaits };
  }
}

type Subject = Pick<DesiredObject, 'key' | 'object' | 'origin' | 'uses'>;

function jobSubject({ job, prefix }: ActionOf<'run'>): Subject {
  const object = instanceOf(job, prefix);
  return { key: keyOf(object), object, origin: `job ${job.name}`, uses: job.uses };
}

/** A schema depends on the object's own CRD. Admission, which answers 403, may depend on any quota, limit, role or class. */
function pendingFoundation({ index, live, records }: PlanInput, { key, uses }: Subject, error: unknown): ObjectKey[] {
  const changes = (each: ObjectKey): boolean => {
    const owned = index.objects.get(each);
    if (!owned || each === key || phaseOf(each) !== 'foundation' || keyKind(each) === PVC) return false;
    return live(each)
      ? live(each)?.applied !== owned.desired.hash
      : records.get(owned.component)?.released !== undefined;
  };
  return (hasStatus(error, 403) ? [...index.objects.keys()] : uses.filter((each) => keyKind(each) === CRD)).filter(
    changes,
  );
}

function gateFor({ index }: PlanInput, waiter: string, key: ObjectKey): Gate[] {
  const component = index.objects.get(key)?.component ?? waiter;
  return component === waiter || index.reaches(component, waiter) ? [] : [{ on: 'object', component, key }];
}
