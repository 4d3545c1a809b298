import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { loadAll } from 'js-yaml';

/** Namespaced and built in, so that both sides can have one and need no CRD. */
const KINDS = [
  'Deployment',
  'DaemonSet',
  'Service',
  'ServiceAccount',
  'ConfigMap',
  'Secret',
  'Role',
  'NetworkPolicy',
  'PodDisruptionBudget',
  'HorizontalPodAutoscaler',
];
const LARGEST_FILE = 50_000;

/** Pods cost time and are not compared, and a mutated one may never get ready. */
function withoutPods({ metadata: { name: _name, namespace: _namespace, ...metadata }, ...object }) {
  if (object.kind === 'Deployment') object.spec.replicas = 0;
  if (object.kind === 'DaemonSet') object.spec.template.spec.nodeSelector = { no: 'node' };
  return { ...object, metadata };
}

/** The objects of the plain manifests below a folder, each with the name that it had. */
export function readCorpus(folder: string) {
  return readdirSync(folder, { recursive: true, encoding: 'utf8' })
    .filter((path) => /\.ya?ml$/.test(path) && !path.includes('templates/'))
    .filter((path) => statSync(join(folder, path)).size < LARGEST_FILE)
    .toSorted()
    .flatMap((path) =>
      loadAll(readFileSync(join(folder, path), 'utf8'))
        .filter((object) => KINDS.includes(object?.kind))
        .map((object) => ({ origin: `${object.kind} ${object.metadata.name}`, object: withoutPods(object) })),
    );
}
