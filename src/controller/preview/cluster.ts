import { previewNodes } from '../../features/placement/preview.ts';
import { planExpiry } from '../../features/pools/expiry.ts';
import type { ObjectKey } from '../../kube/object.ts';
import { messageOf, UserError } from '../../lib/errors.ts';
import { followMoves } from '../../plan/moves.ts';
import type { PlannedStep, Preview } from '../../plan/preview/model.ts';
import { componentsToPlan, describeHeld, outline, passwordSection, section } from '../../plan/preview/outline.ts';
import { emptyRecord } from '../../plan/record.ts';
import { whyNotNow } from '../../plan/windows.ts';
import type { DesiredStack } from '../../render/desired.ts';
import { formatProblem } from '../../stack/problem.ts';
import type { SyncOptions } from '../engine.ts';
import { learnReleasedSecrets } from '../observe.ts';
import { decidePruning, planInputOf } from '../pruning.ts';
import type { Session } from '../session.ts';
import { type Notes, previewTurn } from './dry-run.ts';

/** What a sync would do now, from the same planner. It writes nothing. */
export async function preview(
  session: Session,
  stack: DesiredStack | undefined,
  revision: string,
  orders: SyncOptions,
): Promise<Preview> {
  const { redactor, passwords } = session;
  const input = planInputOf(session, { id: revision }, stack, orders);
  if (stack) await session.cache.judgeBy(stack.settings.health);
  // A value that was one component's secret may turn up in the diff of any other.
  const outdated = [...input.records.values()].filter(
    ({ name, released }) => stack && released?.hash !== input.index.components.get(name)?.hash,
  );
  await Promise.all(outdated.map((record) => learnReleasedSecrets(session, record)));
  // Only the records in memory change.
  followMoves(input.index, session.records.components).release();
  const pruning = await decidePruning(session, input, stack, orders.allowPrune);
  const notes: Notes = { errors: [...input.broken.values()].filter(Boolean), warnings: [] };
  const turns = await Promise.all(
    componentsToPlan(input).map((name) =>
      previewTurn(session, input, input.records.get(name) ?? emptyRecord(name), pruning, notes).catch(
        (error: unknown) => {
          if (!(error instanceof UserError)) throw error;
          notes.errors.push(redactor.clean(messageOf(error)));
          return [];
        },
      ),
    ),
  );
  // Only now has the redactor seen every Secret that a turn read.
  const components = outline(input, turns.flat(), redactor.clean);
  const closed = components.length > 0 && !orders.ignoreWindow && whyNotNow(stack?.settings.windows ?? [], Date.now());
  const isLeft = (key: ObjectKey): boolean => !input.index.objects.has(key) && !pruning.deletable.has(key);
  const nodes = stack && !orders.only ? await previewNodes(session, stack, orders, isLeft) : undefined;
  const expired = (stack ? await planExpiry(session) : []).map(
    (step): PlannedStep => ({ phase: 'prune', ...step, effects: [{ kind: 'deletes', reason: step.reason }] }),
  );
  return {
    stack: session.stack,
    revision,
    components: [
      ...passwordSection(passwords.home, passwords.missing(stack?.passwords)),
      ...section('nodes', 'roles', nodes?.steps ?? []),
      ...components,
      ...section('claims', 'expired', expired),
    ],
    held: describeHeld([...pruning.held, ...Object.entries(nodes?.held ?? {})]),
    warnings: [
      ...(stack?.warnings.map(formatProblem) ?? []),
      ...notes.warnings,
      ...(closed ? [`A sync would be refused now: ${closed}.`] : []),
    ],
    errors: notes.errors,
  };
}
