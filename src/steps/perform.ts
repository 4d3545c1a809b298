import { hasStatus, isOutage, isWebhookDown } from '../cluster/errors.ts';
import { keyOf, type ObjectKey } from '../kube/object.ts';
import { pauses } from '../lib/backoff.ts';
import { sleep } from '../lib/clock.ts';
import { formatDuration } from '../lib/duration.ts';
import { messageOf } from '../lib/errors.ts';
import { describeAction } from '../plan/describe.ts';
import type { Action } from '../plan/step.ts';
import { deadlineOf, type StepContext, StepFailure } from './context.ts';
import { type Handlers, handlerOf, writes } from './handlers.ts';
import { instanceOf } from './job.ts';

const WEBHOOK_REMEDY =
  ". Mend that webhook's backend. If this write is the fix, the webhook blocks it: exempt the backend in the webhook's namespaceSelector or objectSelector, in git or by hand. trueup never loosens a webhook.";

/**
 * Takes a step. While the API server cannot call a webhook, or answers this one write with a 500, the step is tried
 * again until its deadline. A fault of the whole server ends the term long before that.
 */
export async function perform(handlers: Handlers, context: StepContext, action: Action): Promise<void> {
  const { clock, redactor, signal, timeoutMs, waitingSince } = context;
  for (const pause = pauses(200, 3000); ; ) {
    try {
      await handlerOf(handlers, action).run(context, action);
      if (waitingSince.size > 0 && waitingSince.delete(`write ${keyOfAction(action)}`))
        context.explain(keyOfAction(action) ?? '');
      return;
    } catch (error) {
      const key = keyOfAction(action);
      // A Job that may exist must not fail its release.
      const lasts = hasStatus(error, 500) && isOutage(error) && writes(handlers, action) && action.do !== 'run';
      if (!key || !(lasts || isWebhookDown(error))) throw error;
      const cause = redactor.clean(messageOf(error));
      if (clock.elapsed() >= deadlineOf(context, `write ${key}`) || context.isHopeless?.(key)) {
        waitingSince.delete(`write ${key}`);
        throw new StepFailure(
          lasts ? 'rollout' : 'rejected',
          key,
          `not accepted after ${formatDuration(timeoutMs)}: ${cause}${lasts ? '' : WEBHOOK_REMEDY}`,
        );
      }
      context.explain(key, `not accepted yet: ${cause}`);
      await sleep(clock, pause.next().value, signal);
    }
  }
}

function keyOfAction(action: Action): ObjectKey | undefined {
  if (action.do === 'run') return keyOf(instanceOf(action.job, action.prefix, action.prefix));
  return 'key' in action ? action.key : describeAction(action)?.key;
}
