import { formatPlace, type Place, type Problem } from '../stack/problem.ts';
import type { Refusal } from './memo.ts';

/** For something that is sound in itself, but rests on what is not. */
export function blockedBy(subject: string, cause: Place): Refusal {
  const where = formatPlace({ file: cause.file, line: cause.line });
  return { error: `${subject} depends on ${where}, which has an error. Mend that first.`, blockedBy: cause };
}

export function isConsequence(problem: Problem): boolean {
  return problem.blockedBy !== undefined;
}

/** What only follows from a fault is left out beside that fault, and otherwise said once. */
export function oncePerCause(problems: readonly Problem[]): Problem[] {
  const told = new Set(problems.flatMap((problem) => (isConsequence(problem) ? [] : problem.place.file)));
  return problems.filter(({ blockedBy: cause }) => !cause || (!told.has(cause.file) && told.add(cause.file)));
}
