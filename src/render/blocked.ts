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

/** Beside its cause, such a problem only makes one mistake look like two. */
export function followsFromOwnFile({ place, blockedBy: cause }: Problem): boolean {
  return cause?.file === place.file && cause.line !== undefined;
}
