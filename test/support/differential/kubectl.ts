import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { dump } from 'js-yaml';
import { inject } from 'vitest';
import { tempFolder } from '../git.ts';
import { run } from './run.ts';

/** Gives a function that applies objects with one call of kubectl, and returns the names of those that it took. */
export function kubectlApplier() {
  const home = tempFolder();
  const file = join(home, 'objects.yaml');
  const env = { HOME: home, PATH: process.env.PATH, KUBECONFIG: inject('kubeconfig') };
  return async (namespace: string, objects: object[]) => {
    writeFileSync(file, objects.map((object) => dump(object)).join('---\n'));
    const args = ['apply', '--namespace', namespace, '--filename', file, '--output', 'name'];
    const { stdout, stderr } = await run(join(inject('programs'), 'kubectl'), args, env);
    return { taken: new Set(stdout.match(/(?<=\/).+/g)), stderr };
  };
}
