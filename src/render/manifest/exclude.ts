import picomatch from 'picomatch';
import { RE2JS, RE2JSException } from 're2js';
import { UserError } from '../../lib/errors.ts';
import { LIMITS } from '../../stack/limits.ts';

/** Tests a path with no `.` or `..` in it, from the folder where the pattern starts. */
export type PathTest = (path: string) => boolean;

/** RE2 has no look-aheads. picomatch adds these only to refuse an empty name, `.` and `..`, which our paths never have. */
const LOOK_AHEADS = [
  '(?=.)',
  String.raw`(?!\.{0,1}(?:\/|$))`,
  String.raw`(?!\.{1,2}(?:\/|$))`,
  String.raw`(?!(?:^|\/)\.{1,2}(?:\/|$))`,
];

/** JavaScript's own engine backtracks, and takes hours for a dozen stars. RE2 takes linear time. */
function globTest(glob: string): PathTest {
  const { source } = picomatch.makeRe(glob, { dot: true, nonegate: true, noextglob: true });
  const bare = LOOK_AHEADS.reduce((rest, lookAhead) => rest.replaceAll(lookAhead, ''), source);
  // picomatch escapes letters outside ASCII, which RE2 refuses. A pair of surrogates must also stay together.
  const compiled = RE2JS.compile(bare.replace(/\\(.)/gs, (escaped, char: string) => (char > '~' ? char : escaped)));
  if (compiled.programSize() > LIMITS.patternSize) throw new RE2JSException('too large');
  return (path) => path === glob || compiled.matcher(path).find();
}

/**
 * A pattern that names a folder takes all below it, and one with no slash matches at any depth. Throws UserError for a
 * bad pattern.
 */
export function excludeTest(pattern: string): PathTest {
  if (pattern.length > LIMITS.patternLength)
    throw new UserError(`the pattern is over ${LIMITS.patternLength} characters long. Split it into several.`);
  const glob = pattern.replace(/^\.?\/|\/$/g, '') || '**';
  const anchored = pattern.replace(/\/$/, '').includes('/') ? glob : `**/${glob}`;
  try {
    const tests = [anchored, `${anchored}/**`].map(globTest);
    return (path) => tests.some((test) => test(path));
  } catch (error) {
    if (!(error instanceof RE2JSException)) throw error;
    throw new UserError(
      'the pattern is too complex. Write it with *, **, ?, [a-z] and {a,b}, or split it into several.',
    );
  }
}
