import { dirname } from 'node:path';
import { manifestTools } from '../../../src/tools/tools.ts';
import { testProgram } from '../../support/programs.ts';

/** The real programs. `calls` lists what they were asked, whether or not the cache had the answer. */
export async function realTools(...names: string[]) {
  const paths = await Promise.all(names.map(testProgram));
  const real = manifestTools({ PATH: paths.map((path) => dirname(path)).join(':') });
  const calls = [];
  return { calls, run: (call) => (calls.push(call), real.run(call)) };
}
