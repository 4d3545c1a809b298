import { type Faults, NO_CASE } from './each-case.ts';

export interface StepResult {
  /** The components that are not healthy → why. */
  ill: Map<string, string>;
  /** Each difference, with the name of its case. */
  found: [name: string, fault: string][];
  /** What a further sync did, if there was one. */
  again?: { ill: Map<string, string>; writes: { component?: string; fault: string }[] };
}

/** Notes the faults of one step. A case counts only up to its first faulty step, since the rest mostly follows. */
export function judgeStep(faults: Faults, step: number, { ill, found, again }: StepResult) {
  const earlier = new Set(faults.keys());
  const failed = new Map([...(again?.ill ?? []), ...ill]);
  for (const [name, why] of failed) if (!earlier.has(name)) faults.add(name, step, [why]);
  // While a component is not healthy, each sync may record that again.
  const writes = (again?.writes ?? [])
    .filter(({ component }) => component || failed.size === 0)
    .map(({ component = NO_CASE, fault }) => [component, fault]);
  for (const [name, fault] of [...found, ...writes])
    if (!earlier.has(name) && !failed.has(name)) faults.add(name, step, [fault]);
}
