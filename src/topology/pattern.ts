import { RE2JS, RE2JSSyntaxException } from 're2js';
import { messageOf, UserError } from '../lib/errors.ts';
import { LIMITS } from '../stack/limits.ts';

export const NODE_NAME = /^[a-z\d-]+(\.[a-z\d-]+)*$/;

/** Tests whole node names, in linear time. Throws UserError for a bad pattern. */
export function nameMatcher(pattern: string): (name: string) => boolean {
  if (pattern.length > LIMITS.patternLength) {
    throw new UserError(`the pattern is over ${LIMITS.patternLength} characters long. Split it into several entries.`);
  }
  // The dots of a plain name are dots: `db.a` must not also select `db-a`.
  if (NODE_NAME.test(pattern)) return (name) => name === pattern;
  const compiled = compile(pattern);
  if (compiled.programSize() > LIMITS.patternSize) {
    throw new UserError('the pattern repeats too much. Use + or * in place of large counts.');
  }
  return (name) => compiled.testExact(name);
}

function compile(pattern: string): RE2JS {
  try {
    return RE2JS.compile(pattern);
  } catch (error) {
    const cause = error instanceof RE2JSSyntaxException ? error.getDescription() : messageOf(error);
    throw new UserError(
      `bad pattern: ${cause}. Write a node's name or an RE2 regular expression, such as node[2-3] or gpu-.*`,
    );
  }
}
