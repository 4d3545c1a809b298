import { UnknownKind } from '../cluster/cluster.ts';
import { ApiError, hasStatus, isOutage, isWebhookDown } from '../cluster/errors.ts';
import { type KubeObject, keyKind, keyOf, refOf } from '../kube/object.ts';
import { bodyOf } from '../plan/body.ts';
import type { PlanInput } from '../plan/input.ts';
import { CRD } from '../plan/phases.ts';
import type { Apply, Step } from '../plan/step.ts';
import type { Clients, StepFailure } from '../steps/context.ts';
import { type Handlers, writes } from '../steps/handlers.ts';
import { instanceOf } from '../steps/job.ts';
import { classify, isPortTaken, mayRecreate, rejected } from '../steps/rejection.ts';
import { whyNotReplaced } from '../steps/replace.ts';

/**
 * Asks the API server whether it would take a release's objects, before the first is written. Otherwise a typo in one
 * manifest would be found after the migration has run. A lone write needs no dry run, nor does a first install.
 */
export async function preflight(
  clients: Clients,
  handlers: Handlers,
  input: PlanInput,
  steps: readonly Step[],
): Promise<StepFailure[]> {
  const changes = steps
    .map(({ action }) => action)
    .filter((action) => writes(handlers, action) && !(action.do === 'apply' && action.desired.version));
  if (changes.length < 2 || !changes.some((action) => action.do === 'apply' && action.change !== 'create')) return [];
  const checks = changes.map(async (action): Promise<StepFailure | undefined> => {
    if (action.do === 'apply') return (await dryRunApply(clients, input, action)).failure;
    if (action.do !== 'run') return undefined;
    const object = instanceOf(action.job, action.prefix);
    return clients.cluster.create(object, { dryRun: true }).then(
      () => undefined,
      (error: unknown) =>
        isFinal(error)
          ? rejected({ key: keyOf(object), object, origin: `job ${action.job.name}` }, error, clients.redactor)
          : undefined,
    );
  });
  return (await Promise.all(checks)).filter((failure) => failure !== undefined);
}

export interface DryRunResult {
  readonly result?: KubeObject;
  /** An immutable field differs, and the object may be replaced for that. */
  readonly recreates?: true;
  /** Set only when the real apply is certain to fail too. */
  readonly failure?: StepFailure;
}

export async function dryRunApply(clients: Clients, input: PlanInput, action: Apply): Promise<DryRunResult> {
  const { cluster, redactor } = clients;
  const { desired } = action;
  try {
    const current = action.kept.length > 0 ? await cluster.get(refOf(desired.object)) : undefined;
    return { result: await cluster.apply(bodyOf(action, current), { dryRun: true }) };
  } catch (error) {
    const immutable = classify(error).is === 'immutable';
    if (immutable && mayRecreate(desired)) {
      const failure = await whyNotReplaced(clients, desired);
      return failure ? { failure } : { recreates: true };
    }
    if (!isFinal(error) && !immutable) return {};
    // What comes before it in the plan may be just what it lacks: a newer CRD, a freed port, others' fields removed.
    const crdChanges = desired.uses.some(
      (key) => keyKind(key) === CRD && input.live(key)?.applied !== input.index.objects.get(key)?.desired.hash,
    );
    const mendable = isPortTaken(error) || (input.live(desired.key)?.foreign && !immutable && hasStatus(error, 422));
    return crdChanges || mendable ? {} : { failure: rejected(desired, error, redactor) };
  }
}

function isFinal(error: unknown): boolean {
  if (isOutage(error) || !(error instanceof ApiError || error instanceof UnknownKind)) throw error;
  // This very release may be what brings a webhook back.
  return !isWebhookDown(error) && classify(error).is === 'final';
}
