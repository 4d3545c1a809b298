import { nameFault } from '../../kube/name-rules.ts';
import { ANNOTATION } from '../../kube/names.ts';
import type { KubeObject } from '../../kube/object.ts';
import type { Problem } from '../../stack/problem.ts';
import type { Manifest } from './objects.ts';

/** A versioned object reaches the cluster with a hash after its name, so the end of the name is not judged. */
function asApplied(object: KubeObject): KubeObject {
  if (object.metadata.annotations?.[ANNOTATION.versioned] !== 'true') return object;
  return { ...object, metadata: { ...object.metadata, name: `${object.metadata.name.slice(0, 200)}0` } };
}

/** The names and namespaces that Kubernetes would refuse, among manifests that are to be applied. */
export function checkObjectNames(manifests: readonly Manifest[]): { problems: Problem[]; warnings: Problem[] } {
  const found = { problems: [] as Problem[], warnings: [] as Problem[] };
  for (const { object, place } of manifests) {
    const fault = nameFault(asApplied(object));
    if (!fault) continue;
    const { field, rule, isCertain } = fault;
    const subject = `the ${field} ${JSON.stringify(object.metadata[field])} of this ${object.kind}`;
    const message = `${isCertain ? 'Kubernetes refuses' : 'most clusters refuse'} ${subject}. It must ${rule}.`;
    (isCertain ? found.problems : found.warnings).push({ place, message });
  }
  return found;
}
