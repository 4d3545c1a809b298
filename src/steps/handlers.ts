import { changeConsul } from '../features/consul/step.ts';
import type { Action } from '../plan/step.ts';
import { applyObject } from './apply.ts';
import type { StepContext } from './context.ts';
import { deleteTracked, disown } from './delete.ts';
import { growPvcs } from './grow.ts';
import { finishJob, runJob } from './job.ts';
import { noteFiles, reloadService } from './reload.ts';
import { restartService } from './restart.ts';
import { startService, stopService } from './stop.ts';
import { awaitHealth, awaitSteady } from './wait.ts';

/** Carries out one step. Each may be run again after a crash, from any point, to the same end. */
export async function perform(context: StepContext, action: Action): Promise<void> {
  switch (action.do) {
    case 'apply':
      return applyObject(context, action);
    case 'wait':
      return awaitHealth(context, action.key);
    case 'hold-steady':
      return awaitSteady(context, action.keys, action.forMs);
    case 'run':
      return runJob(context, action.job, action.name, action.prefix);
    case 'finish':
      return finishJob(context, action.name);
    case 'stop':
      return stopService(context, action.key, action.apiVersion, action.service);
    case 'start':
      return startService(context, action);
    case 'restart':
      return restartService(context, action);
    case 'consul':
      return changeConsul(context, action);
    case 'note-files':
      return noteFiles(context, action);
    case 'reload':
      return reloadService(context, action);
    case 'grow':
      return growPvcs(context, action.key, action.growth);
    case 'delete':
      return deleteTracked(context, action.key, action.component, action.foreground ?? false);
    case 'disown':
      return disown(context, action.key);
    case 'mark':
      return mark(context, action.name, action.as);
    // A skip is recorded with the plan, and gates belong to whoever runs the plan.
    case 'skip':
    case 'gate':
    case 'join':
      return;
  }
}

async function mark({ record, records }: StepContext, name: string, as: 'done' | 'irreversible'): Promise<void> {
  if (!record.attempt) return;
  if (as === 'done') record.attempt.steps[name] = 'done';
  else record.attempt.irreversible ??= name;
  await records.save(record);
}
