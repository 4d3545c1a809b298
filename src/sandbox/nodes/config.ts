import type { KubeObject } from '../../kube/object.ts';
import { at, listAt, recordAt, stringAt } from '../../lib/json.ts';

export type ConfigKind = 'configmap' | 'secret';

/** Finds a ConfigMap or Secret in the pod's namespace. */
export type ConfigLookup = (kind: ConfigKind, name: string) => KubeObject | undefined;

/** Why a pod's volumes cannot be mounted, in the kubelet's words. */
export function mountProblem(spec: unknown, lookup: ConfigLookup): string | undefined {
  for (const volume of listAt(spec, 'volumes')) {
    const problem = [volume, ...listAt(volume, 'projected', 'sources')]
      .flatMap((source) => [
        sourceProblem('configmap', at(source, 'configMap'), lookup),
        sourceProblem('secret', at(source, 'secret'), lookup),
      ])
      .find(Boolean);
    if (problem) return `MountVolume.SetUp failed for volume "${stringAt(volume, 'name')}" : ${problem}`;
  }
  return undefined;
}

/** Why a container's environment cannot be made, in the kubelet's words. */
export function envProblem(container: unknown, lookup: ConfigLookup): string | undefined {
  return [
    ...listAt(container, 'envFrom').flatMap((source) => [
      sourceProblem('configmap', at(source, 'configMapRef'), lookup),
      sourceProblem('secret', at(source, 'secretRef'), lookup),
    ]),
    ...listAt(container, 'env').flatMap((variable) => [
      sourceProblem('configmap', at(variable, 'valueFrom', 'configMapKeyRef'), lookup),
      sourceProblem('secret', at(variable, 'valueFrom', 'secretKeyRef'), lookup),
    ]),
  ].find(Boolean);
}

function sourceProblem(kind: ConfigKind, source: unknown, lookup: ConfigLookup): string | undefined {
  if (source === undefined || at(source, 'optional') === true) return undefined;
  const name = stringAt(source, 'name') ?? stringAt(source, 'secretName') ?? '';
  const object = lookup(kind, name);
  if (!object) return `${kind} "${name}" not found`;
  const data = recordAt(object, 'data') ?? {};
  const key = stringAt(source, 'key');
  if (key !== undefined && !Object.hasOwn(data, key))
    return `couldn't find key ${key} in ${object.kind} ${object.metadata.namespace}/${name}`;
  const files = { ...data, ...recordAt(object, 'binaryData') };
  const absent = listAt(source, 'items')
    .map((item) => stringAt(item, 'key') ?? '')
    .find((wanted) => !Object.hasOwn(files, wanted));
  if (absent === undefined) return undefined;
  return kind === 'secret'
    ? `references non-existent secret key: ${absent}`
    : `configmap references non-existent config key: ${absent}`;
}
