import { randomBytes } from 'node:crypto';
import { isRefusal, unless } from '../cluster/errors.ts';
import { type KubeObject, keyOf, keyRef, refOf } from '../kube/object.ts';
import { own, type StartedJob } from '../plan/record.ts';
import { recordJob, retireJob } from '../plan/transitions.ts';
import type { DesiredJob } from '../render/desired.ts';
import { type StepContext, StepFailure } from './context.ts';
import { awaitJobEnd } from './job-watch.ts';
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
export async function runJob(context: StepContext, job: DesiredJob, step: string, prefix: string): Promise<void> {
  const { record, records } = context;
  const started: StartedJob = own(record.started, step) ?? {
    key: keyOf(instanceOf(job, prefix)),
    job: job.name,
    when: job.when,
    hash: job.hash,
  };
  record.started[step] = started;
  if (!started.uid) {
    await records.save(record);
    started.uid = await createJob(context, job, instanceOf(job, prefix, keyRef(started.key, '').name), step);
    await records.save(record);
  }
  const end = await awaitJobEnd(context, started.key);
  if (end.ended === 'failed') throw new StepFailure('job', started.key, `${job.name} failed: ${end.why}`, step);
  if (end.ended === 'gone') {
    const cause = `it was deleted before its end was recorded, so nobody knows whether ${job.name} succeeded. If it did, go on with --skip-step ${job.name}`;
    throw new StepFailure('job', started.key, cause, step);
  }
  recordJob(record, step, started, 'done');
  await records.save(record);
}

/** Lets a Job of an earlier plan end. Its success still counts; its failure is left to the next plan. */
export async function finishJob(context: StepContext, step: string): Promise<void> {
  const { record, cache } = context;
  const started = own(record.started, step);
  if (!started) return;
  started.uid ??= cache.get(started.key)?.uid;
  const { ended } = await awaitJobEnd(context, started.key, { abandonIfStuck: true });
  if (ended === 'succeeded') recordJob(record, step, started, 'done');
  else retireJob(record, step);
  await context.records.save(record);
}

export async function createJob(
  context: StepContext,
  job: DesiredJob,
  object: KubeObject,
  step: string,
): Promise<string | undefined> {
  const { cluster, cache, redactor } = context;
  const key = keyOf(object);
  await cache.watch(refOf(object));
  try {
    const created = await cache.through(
      key,
      async () => (await unless([409], cluster.create(object))) ?? cluster.get(refOf(object)),
    );
    return created?.metadata.uid;
  } catch (error) {
    if (!isRefusal(error)) throw error;
    const { message } = rejected({ key, object, origin: `job ${job.name}` }, error, redactor);
    throw new StepFailure('job', key, message.slice(message.indexOf(': ') + 2), step);
  }
}
