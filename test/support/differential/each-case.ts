import { expect, test } from 'vitest';

/** The name of a case → what was wrong with it, in words. */
export class Faults extends Map<string, string[]> {
  add(name: string, step: number, faults: string[]) {
    if (faults.length === 0) return;
    this.set(name, [...(this.get(name) ?? []), ...faults.map((fault) => `step ${step + 1}: ${fault}`)]);
  }
}

/** Where a write or an object goes that belongs to no case. */
export const NO_CASE = '(no case)';

/**
 * Declares a test for each case. The first of them runs all that were selected at once, since a sync of many
 * components costs little more than a sync of one.
 */
export function testEachCase<Case extends { name: string; title: string }>(
  cases: Case[],
  run: (selected: Case[]) => Promise<Faults>,
) {
  let running: Promise<Faults> | undefined;
  const titleOf = ({ name, title }) => `${name}: ${title}`;
  for (const each of [...cases, { name: NO_CASE, title: 'nothing else is made or written' }]) {
    test(titleOf(each), async ({ task }) => {
      const selected = task.suite.tasks.filter(({ mode }) => mode === 'run').map(({ name }) => name);
      const chosen = cases.filter((one) => selected.includes(titleOf(one)));
      running ??= run(chosen.length > 0 ? chosen : cases);
      expect((await running).get(each.name)?.join('\n') ?? '').toBe('');
    });
  }
}
