import type { Answer } from '../controller/answer.ts';
import type { StackController } from '../controller/stack-controller.ts';
import { ScalingFeature } from '../features/scaling/feature.ts';
import { scale } from '../features/scaling/scale.ts';
import { UserError } from '../lib/errors.ts';
import { rollBack } from './rollback.ts';
import { runByHand } from './run.ts';
import type { Command } from './schema.ts';
import { resume, suspend } from './suspend.ts';

/** Carries out a command, in the process that holds the Lease. */
export function carryOut(controller: StackController, command: Command, signal: AbortSignal): Promise<Answer> {
  switch (command.do) {
    case 'rollback':
      return rollBack(controller, command, signal);
    case 'run':
      return runByHand(controller, command, signal);
    case 'wake':
      return scalingOf(controller).waker.wake(command, signal);
    case 'scale':
      return scale(controller, scalingOf(controller).replicas, command, signal);
    case 'suspend':
      return suspend(controller, command);
    case 'resume':
      return resume(controller, command);
    default:
      throw new UserError('The daemon does not know this request. Upgrade it to the version of this command.');
  }
}

function scalingOf({ features }: StackController): ScalingFeature {
  const feature = features.find((each) => each instanceof ScalingFeature);
  if (!feature) throw new Error('The controller was opened without the scaling feature.');
  return feature;
}
