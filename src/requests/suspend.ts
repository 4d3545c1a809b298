import type { Answer } from '../controller/answer.ts';
import type { StackController } from '../controller/stack-controller.ts';
import { UserError } from '../lib/errors.ts';
import type { CommandOf } from './schema.ts';

export async function suspend(
  controller: StackController,
  { component, reason }: CommandOf<'suspend'>,
): Promise<Answer> {
  const { records } = controller.session;
  const affected = component ? [records.named(component)] : [...records.components.values()];
  await setSuspended(controller, component, reason || 'suspended by hand');
  const stopped = affected.flatMap((record) => Object.values(record.stopped).map((each) => each.service));
  const note =
    stopped.length > 0 ? `\nAn upgrade is under way, so these stay stopped until then: ${stopped.join(', ')}.` : '';
  return {
    ok: true,
    output: `${component ?? records.ref.stack} is suspended: nothing is changed or repaired until \`trueup resume\`.${note}`,
  };
}

export async function resume(controller: StackController, { component }: CommandOf<'resume'>): Promise<Answer> {
  const { records, goal } = controller.view();
  if (component && records.stack.suspended !== undefined)
    throw new UserError('The whole stack is suspended. Run `trueup resume` with no component.');
  // Whoever suspended one component may be restoring its data, and the end of the stack's suspension is not theirs.
  const kept = [...records.components.values()]
    .filter(({ suspended }) => suspended !== undefined && records.stack.suspended !== undefined)
    .map(({ name }) => name);
  const all = new Set([...records.components.keys(), ...goal.input.index.components.keys()]);
  const names = component ? [records.named(component).name] : [...all].filter((name) => !kept.includes(name));
  const { components } = await controller.preview(undefined, {
    only: names.filter((name) => !records.components.get(name)?.attempt),
  });
  const edits = components.flatMap(({ steps }) => steps.filter((step) => step.verb !== 'wait'));
  const lines = edits.map(
    ({ subject, reason, changes }) =>
      `  ${subject}: ${reason}${changes ? ` (${changes.map((change) => change.path).join(', ')})` : ''}`,
  );
  await setSuspended(controller, component, undefined);
  for (const name of names) {
    if (records.components.get(name)?.suspended !== undefined) await setSuspended(controller, name, undefined);
    if (controller.isDaemon) controller.enqueue(name);
  }
  const what = edits.some(({ verb }) => verb === 'scale') ? 'hand edits and expired counts' : 'hand edits';
  const when = controller.isDaemon ? 'are now undone' : 'will be undone by the next sync';
  return {
    ok: true,
    output: [
      `${component ?? records.ref.stack} is resumed.`,
      ...kept.map((name) => `${name} was suspended by itself, and stays so until \`trueup resume ${name}\`.`),
      ...(lines.length > 0 ? [`These ${what} ${when}:`, ...lines] : []),
    ].join('\n'),
  };
}

/** Resolves only when the reconciles that it concerns have stopped writing. */
async function setSuspended(
  controller: StackController,
  component: string | undefined,
  suspended: string | undefined,
): Promise<void> {
  const { records } = controller.session;
  await controller.exclusive(component, () =>
    component
      ? records.update(component, (draft) => void (draft.suspended = suspended))
      : records.updateStack({ suspended }),
  );
  if (suspended)
    controller.report({
      type: 'state',
      component: component ?? records.ref.stack,
      state: 'suspended',
      message: suspended,
    });
}
