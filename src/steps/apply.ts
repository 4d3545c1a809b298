import { setTimeout as sleep } from 'node:timers/promises';
import { UnknownKind } from '../cluster/cluster.ts';
import { ApiError, hasStatus, isOutage } from '../cluster/errors.ts';
import { type KubeObject, keyKind, refOf } from '../kube/object.ts';
import { pauses } from '../lib/backoff.ts';
import { messageOf } from '../lib/errors.ts';
import { stringAt } from '../lib/json.ts';
import { bodyOf } from '../plan/body.ts';
import { fingerprint, handOver, hasForeignFields } from '../plan/ownership.ts';
import { JOB } from '../plan/phases.ts';
import type { Apply } from '../plan/step.ts';
import type { StepContext } from './context.ts';
import { awaitGone, deleteAndAwait } from './delete.ts';
import { awaitJobEnd } from './job-watch.ts';
import { classify, mayRecreate, rejected } from './rejection.ts';

// How long to go on trying when something is missing and nothing in the stack is still coming up to provide it.
const GRACE_MS = 3000;
const MOST_MENDS = 10;

/** Applies one object, clearing what a bare apply cannot: others' fields, leftovers, immutable fields, races. */
export async function applyObject(context: StepContext, action: Apply): Promise<void> {
  const { cache, record, redactor, signal } = context;
  const { desired } = action;
  const began = performance.now();
  const pause = pauses(200, 3000);
  if (cache.get(desired.key)?.deleting) await awaitGone(context, refOf(desired.object));
  let mend: (() => Promise<unknown>) | undefined =
    action.change === 'recreate' ? () => recreate(context, action) : undefined;
  for (let mends = 0, lastHope = began; ; ) {
    try {
      await mend?.();
      const applied = await write(context, action);
      const { uid } = applied.metadata;
      const facts = { uid, hash: desired.hash, fields: fingerprint(applied), done: undefined };
      record.objects[desired.key] = { apiVersion: desired.object.apiVersion, ...record.objects[desired.key], ...facts };
      context.deadlines.delete(desired.key);
      context.explain(desired.key);
      return await cache.watch(refOf(desired.object));
    } catch (error) {
      if (isOutage(error) || !(error instanceof ApiError || error instanceof UnknownKind)) throw error;
      mend = mends < MOST_MENDS ? remedy(context, action, error) : undefined;
      mends += mend ? 1 : 0;
      if (mend) continue;
      const { is } = classify(error);
      if (is === 'webhook-down' || context.rolloutsPending()) lastHope = performance.now();
      const hopeful = ['early', 'no-namespace', 'webhook-down'].includes(is) && performance.now() - lastHope < GRACE_MS;
      if (!hopeful || performance.now() - began > context.timeoutMs) throw rejected(desired, error, redactor);
      context.explain(desired.key, `not accepted yet: ${redactor.clean(messageOf(error))}`);
      await sleep(pause.next().value, undefined, { signal });
    }
  }
}

async function write({ cluster, cache }: StepContext, action: Apply): Promise<KubeObject> {
  const { key, object } = action.desired;
  const live = cache.get(key);
  const ref = refOf(object);
  return cache.through(key, async () => {
    let current = live && (live.foreign || action.kept.length > 0) ? await cluster.get(ref) : undefined;
    if (current && hasForeignFields(current)) {
      const { resourceVersion } = current.metadata;
      current = await cluster.patch(ref, { metadata: { resourceVersion, managedFields: handOver(current) } });
    }
    return cluster.apply(bodyOf(action, current));
  });
}

function remedy(context: StepContext, action: Apply, error: unknown): (() => Promise<unknown>) | undefined {
  const { cluster, cache, namespace } = context;
  const { key, object } = action.desired;
  const rejection = classify(error);
  switch (rejection.is) {
    case 'race':
      return () => cache.fetch(refOf(object));
    case 'no-namespace':
      return namespace && object.metadata.namespace === namespace
        ? () => cluster.ensureNamespace(namespace)
        : undefined;
    case 'leftover': {
      const strategy = { type: stringAt(object, 'spec', rejection.field, 'type'), rollingUpdate: null };
      return () => cache.through(key, () => cluster.patch(refOf(object), { spec: { [rejection.field]: strategy } }));
    }
    case 'immutable':
      return mayRecreate(action.desired) ? () => recreate(context, action) : undefined;
    default:
      return undefined;
  }
}

async function recreate(context: StepContext, action: Apply): Promise<void> {
  const { key, object } = action.desired;
  await assertCreatable(context, action);
  if (keyKind(key) === JOB) await awaitJobEnd(context, key, { abandonIfStuck: true });
  await deleteAndAwait(context, refOf(object), 'Foreground');
}

/** The server checks a new object before it looks for the name, so "already exists" means that it is valid. */
async function assertCreatable({ cluster, redactor }: StepContext, action: Apply): Promise<void> {
  try {
    await cluster.create(bodyOf(action), { dryRun: true });
  } catch (error) {
    if (isOutage(error)) throw error;
    if (!hasStatus(error, 409) && !/already allocated/.test(messageOf(error)))
      throw rejected(action.desired, error, redactor);
  }
}
