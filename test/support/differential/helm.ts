import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { loadAll } from 'js-yaml';
import { KUBERNETES_RELEASE } from '../../../src/sandbox/programs/catalogue.ts';
import { tempFolder } from '../git.ts';
import { run } from './run.ts';

export interface Release {
  name: string;
  namespace: string;
  /** A folder. */
  chart: string;
  /** The text of a values file. */
  values: string;
}

const objectsIn = (text: string) => loadAll(text, null, { json: true }).filter((object) => object?.metadata);

/** The real Helm, with a home of its own. */
export function helmAt(program: string, kubeconfig: string) {
  const home = tempFolder();
  function helm(command: string[], { name, namespace, chart, values }: Release) {
    const file = join(home, `${name}.yaml`);
    writeFileSync(file, values);
    const args = [...command, name, chart, '--namespace', namespace, '--values', file];
    return run(program, args, { HOME: home, KUBECONFIG: kubeconfig });
  }
  return {
    /** Gives the error, or else the release's hooks as the chart states them. */
    async upgrade(release: Release) {
      const { ok, stdout, stderr } = await helm(['upgrade', '--install', '--output', 'json'], release);
      if (!ok) return { error: stderr.slice(-600).trim() };
      return { hooks: (JSON.parse(stdout).hooks ?? []).flatMap(({ manifest }) => objectsIn(manifest)) };
    },
    async template(release: Release) {
      const { ok, stdout, stderr } = await helm(['template', '--kube-version', KUBERNETES_RELEASE], release);
      if (!ok) throw new Error(stderr);
      return objectsIn(stdout);
    },
  };
}
