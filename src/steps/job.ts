import { randomBytes } from 'node:crypto';
import { isRefusal } from '../cluster/errors.ts';
import { type KubeObject, keyOf, keyRef, refOf } from '../kube/object.ts';
import type { Mutable } from '../lib/mutable.ts';
import { type ComponentRecord, own } from '../plan/record.ts';
import type { ActionOf } from '../plan/step.ts';
import { recordJob, retireJob } from '../plan/transitions.ts';
import type { DesiredJob } from '../render/desired.ts';
import { type StepContext, StepFailure, type StepHandler } from './context.ts';
import { awaitJobEnd, describeJobFailure } from './job-watch.ts';
import { rejected } from './rejection.ts';

export function instanceOf(
  job: DesiredJob,
  prefix: string,
  name = `${prefix}-${randomBytes(3).toString('hex')}`,
): KubeObject {
  return { ...job.object, metadata: { ...job.object.metadata, name } };
}

/**
 * Runs a job to success, once. Its name is recorded before it is created, so whoever takes over after a crash finds
 * that very Job; and its success is recorded outside the Job, so deleting that does not run it again.
 */
export const runStep: StepHandler<ActionOf<'run'>> = {
  writes: true,
  waits: true,
  async run(context, { job, name: step, prefix }) {
    const { record, records } = context;
    const { when, hash } = job;
    const started = own(record.started, step) ?? { key: keyOf(instanceOf(job, prefix)), job: job.name, when, hash };
    const { key } = started;
    if (!own(record.started, step))
      await records.update(record.name, (draft) => void (draft.started[step] = { ...started }));
    if (!own(record.started, step)?.uid) {
      const uid = await createJob(context, job, instanceOf(job, prefix, keyRef(key, '').name), step);
      await records.update(record.name, (draft) => void (draft.started[step] = { ...started, uid }));
    }
    const end = await awaitJobEnd(context, key);
    if (end.ended === 'failed')
      throw new StepFailure('job', key, `${job.name} failed: ${describeJobFailure(end)}`, { step });
    if (end.ended === 'gone') {
      const cause = `it was deleted before its end was recorded, so nobody knows whether ${job.name} succeeded. If it did, go on with --skip-step ${job.name}`;
      throw new StepFailure('job', key, cause, { step });
    }
    await records.update(record.name, (draft) => recordJob(draft, step, started, 'done'));
  },
  assume: ({ record }, { job, name }) => recordJob(record, name, { job: job.name, hash: job.hash }, 'done'),
};

/** Lets a Job of an earlier plan end. Its success still counts; its failure is left to the next plan. */
export const finishStep: StepHandler<ActionOf<'finish'>> = {
  writes: false,
  waits: true,
  async run(context, { name, key }) {
    const { record, records, cache } = context;
    const uid = cache.get(key)?.uid;
    const { ended } = await awaitJobEnd(context, key, { abandonIfStuck: true });
    await records.update(record.name, (draft) => recordEnd(draft, name, uid, ended === 'succeeded'));
  },
  assume: ({ record, live }, { name, key }) =>
    recordEnd(record, name, undefined, live(key) !== undefined && !live(key)?.health.final),
};

function recordEnd(record: Mutable<ComponentRecord>, step: string, uid: string | undefined, succeeded: boolean): void {
  const started = own(record.started, step);
  if (!started) return;
  started.uid ??= uid;
  if (succeeded) recordJob(record, step, started, 'done');
  else retireJob(record, step);
}

/** Returns its UID. It fails the step only when the Job is known not to exist. */
export async function createJob(
  context: StepContext,
  job: DesiredJob,
  object: KubeObject,
  step: string,
): Promise<string> {
  const { cluster, cache, redactor } = context;
  const key = keyOf(object);
  await cache.watch(refOf(object));
  // An earlier try may have made it, and a quota or a webhook would then refuse this one before its name is looked at.
  const known = cache.get(key);
  if (known) return known.uid;
  try {
    return (await cache.through(key, () => cluster.createOnce(object))).metadata.uid ?? '';
  } catch (error) {
    if (!isRefusal(error)) throw error;
    const { reason, details } = rejected({ key, object, origin: `job ${job.name}` }, error, redactor);
    throw new StepFailure('job', key, reason, { ...details, step });
  }
}
