import { type Faults, NO_CASE } from './each-case.ts';

/**
 * Notes the faults of one step: components that are not healthy, differences, and the writes of a further sync. A case
 * counts only up to its first fault, since what follows is mostly a consequence.
 */
export async function judgeStep(faults: Faults, step: number, trueup, ill: Map<string, string>, found: string[][]) {
  const earlier = new Set(faults.keys());
  const again = await trueup.syncAgain();
  const failed = new Map([...again.ill, ...ill]);
  for (const [name, why] of failed) if (!earlier.has(name)) faults.add(name, step, [why]);
  // While a component is not healthy, each sync may record that again.
  const writes = again.writes
    .filter(({ component }) => component || failed.size === 0)
    .map(({ component = NO_CASE, fault }) => [component, fault]);
  for (const [name, fault] of [...found, ...writes])
    if (!earlier.has(name) && !failed.has(name)) faults.add(name, step, [fault]);
}
