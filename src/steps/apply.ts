import { UnknownKind } from '../cluster/cluster.ts';
import { isRefusal } from '../cluster/errors.ts';
import { type KubeObject, refOf } from '../kube/object.ts';
import { pauses } from '../lib/backoff.ts';
import { sleep } from '../lib/clock.ts';
import { messageOf } from '../lib/errors.ts';
import { stringAt } from '../lib/json.ts';
import { bodyOf } from '../plan/body.ts';
import { summarise } from '../plan/live.ts';
import { fingerprint, handOver, hasForeignFields } from '../plan/ownership.ts';
import type { Apply } from '../plan/step.ts';
import { amendObject } from '../plan/transitions.ts';
import { type StepContext, type StepHandler, withDeadline } from './context.ts';
import { awaitGone } from './delete.ts';
import { classify, mayRecreate, rejected } from './rejection.ts';
import { clearStrandedPods, replace } from './replace.ts';

// How long to go on trying when something is missing and nothing in the stack is still coming up to provide it.
const GRACE_MS = 3000;
const MOST_MENDS = 10;

type Mend = () => Promise<unknown>;

export const applyStep: StepHandler<Apply> = {
  writes: true,
  run: (context, action) =>
    withDeadline(context, `apply ${action.desired.key}`, (deadline) => applyObject(context, action, deadline)),
  assume({ record, live, setLive }, action) {
    const { key, hash } = action.desired;
    const summary = summarise(bodyOf(action), () => ({ health: 'healthy', message: '' }));
    const uid = live(key)?.uid ?? key;
    setLive(key, { ...summary, uid, ours: true, foreign: false, ownsReplicas: summary.replicas !== undefined });
    amendObject(record, key, { uid, hash, fields: summary.fields });
  },
};

/** Applies one object, clearing what a bare apply cannot: others' fields, leftovers, immutable fields, races. */
async function applyObject(context: StepContext, action: Apply, deadline: number): Promise<void> {
  const { cache, clock, record, records, redactor, signal } = context;
  const { desired } = action;
  const { key, hash, object } = desired;
  const pause = pauses(200, 3000);
  if (cache.get(key)?.deleting) await awaitGone(context, refOf(object));
  // A replacement may have been cut short. Before a first apply, no pod can be ours.
  if (!cache.get(key) && record.objects[key]?.hash) await clearStrandedPods(context, desired);
  let mend: Mend | undefined = action.change === 'recreate' ? () => replace(context, action) : undefined;
  for (let mends = 0, lastHope = clock.elapsed(); ; ) {
    try {
      await mend?.();
      const applied = await write(context, action);
      const facts = { uid: applied.metadata.uid, hash, fields: fingerprint(applied), done: undefined };
      records.note(record.name, ({ objects }) => {
        objects[key] = { apiVersion: object.apiVersion, ...objects[key], ...facts };
      });
      context.waitingSince.delete(key);
      context.explain(key);
      return await cache.watch(refOf(object));
    } catch (error) {
      if (!(isRefusal(error) || error instanceof UnknownKind)) throw error;
      mend = mends < MOST_MENDS ? remedy(context, action, error) : undefined;
      mends += mend ? 1 : 0;
      if (mend) continue;
      if (context.rolloutsPending()) lastHope = clock.elapsed();
      const hopeful = ['early', 'no-namespace'].includes(classify(error).is) && clock.elapsed() - lastHope < GRACE_MS;
      if (!hopeful || clock.elapsed() > deadline) throw rejected(desired, error, redactor);
      context.explain(key, `not accepted yet: ${redactor.clean(messageOf(error))}`);
      await sleep(clock, pause.next().value, signal);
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

function remedy(context: StepContext, action: Apply, error: unknown): Mend | undefined {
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
      return mayRecreate(action.desired) ? () => replace(context, action) : undefined;
    default:
      return undefined;
  }
}
