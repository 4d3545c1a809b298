import type { KubeObject } from '../kube/object.ts';
import { at, isRecord, listAt, recordAt, stringAt } from '../lib/json.ts';
import { ProblemError } from '../stack/problem.ts';
import type { Locate } from '../stack/schema/check.ts';
import { parseYaml, plain } from '../stack/yaml.ts';

/** The objects in a file that was saved from a cluster, in order and with their status. Throws ProblemError. */
export function savedObjects(text: string, file: string): KubeObject[] {
  // Nothing here is applied, so a counter too big to hold exactly is no fault, as it would be in a manifest.
  return parseYaml(text, file, 'config').flatMap(({ value, placeOf }) => expand(plain(value), placeOf));
}

function expand(value: unknown, locate: Locate): KubeObject[] {
  if (Array.isArray(value)) return value.flatMap((item, index) => expand(item, (path) => locate([index, ...path])));
  const [apiVersion, kind] = [stringAt(value, 'apiVersion'), stringAt(value, 'kind')];
  if (kind?.endsWith('List') && at(value, 'items') !== undefined) {
    // The API server leaves the kind off the items of a typed list.
    const implied = kind === 'List' ? {} : { apiVersion, kind: kind.slice(0, -'List'.length) };
    const items = listAt(value, 'items').map((item) => (isRecord(item) ? { ...implied, ...item } : item));
    return expand(items, (path) => locate(['items', ...path]));
  }
  if (!isRecord(value) || !apiVersion || !kind) {
    const message =
      'this is not a Kubernetes object: it needs apiVersion and kind. Save it with "kubectl get -o yaml".';
    throw new ProblemError({ place: locate([]), message });
  }
  const name = stringAt(value, 'metadata', 'name') ?? '';
  const finalizers = listAt(value, 'metadata', 'finalizers').map(String);
  return [{ ...value, apiVersion, kind, metadata: { ...recordAt(value, 'metadata'), name, finalizers } }];
}
