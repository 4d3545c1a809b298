import { properSpelling } from '../../kube/kinds.ts';
import { groupKind, type KubeObject } from '../../kube/object.ts';
import { at, isRecord, recordAt, stringAt } from '../../lib/json.ts';
import type { Place, Problem } from '../../stack/problem.ts';
import { type Locate, type Path, problemAt } from '../../stack/schema/check.ts';
import { isEncrypted, NO_DECRYPTION } from '../../stack/secrets.ts';
import type { YamlDocument } from '../../stack/yaml.ts';
import type { MixedField } from '../desired.ts';
import type { Pointer } from './differences.ts';
import { hookEvents } from './hook-annotations.ts';

export interface Manifest {
  readonly object: KubeObject;
  readonly place: Place;
  /** A ConfigMap or Secret that Kustomize named by its content. */
  readonly version?: true;
  readonly wave?: number | undefined;
  /** The places at which two renders of a chart differ. */
  readonly volatile?: readonly Pointer[] | undefined;
  readonly mixed?: readonly MixedField[] | undefined;
}

const SERVER_SET = ['uid', 'resourceVersion', 'creationTimestamp', 'managedFields', 'generation', 'selfLink'];
const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';
const TEMPLATES: readonly Path[] = [[], ['spec', 'template'], ['spec', 'jobTemplate', 'spec', 'template']];
const QUOTE = 'must be text. Put it in quotes.';

function without(map: Record<string, unknown>, keys: readonly string[]): Record<string, unknown> {
  return Object.fromEntries(Object.entries(map).filter(([key]) => !keys.includes(key)));
}

/** Kubernetes reads a null in a map of text as an empty value, so that is no fault. */
function nonText(value: unknown, path: Path): [Path, string][] {
  const map = at(value, ...path);
  if (!isRecord(map)) return map === undefined || map === null ? [] : [[path, 'must be a map.']];
  const keys = Object.keys(map).filter((key) => typeof map[key] !== 'string' && map[key] !== null);
  return keys.map((key) => [[...path, key], QUOTE]);
}

function faultsOf(value: unknown): [Path, string][] {
  if (isEncrypted(value)) return [[[], NO_DECRYPTION]];
  const missing = ['apiVersion', 'kind'].filter((field) => !stringAt(value, field));
  if (missing.length > 0) {
    const remedy = 'Add what is missing, or leave the file out with "exclude" or --exclude.';
    return [[[], `this is not a Kubernetes object: it has no ${missing.join(' and no ')}. ${remedy}`]];
  }
  const proper = properSpelling(value as KubeObject);
  if (proper) {
    const field = proper.kind === stringAt(value, 'kind') ? 'apiVersion' : 'kind';
    return [[[field], `Kubernetes tells upper case from lower case here. Write "${proper[field]}".`]];
  }
  const kind = groupKind(value as KubeObject);
  if (kind.startsWith('kustomize.config.k8s.io/'))
    return [[[], 'Kustomize only reads this from a file named kustomization.yaml. Rename the file, or exclude it.']];
  const name = at(value, 'metadata', 'name');
  if (!name && at(value, 'metadata', 'generateName')) {
    return [
      [['metadata', 'generateName'], 'an object with no fixed name would be made again by every sync. Use "name".'],
    ];
  }
  if (name === undefined || name === null || name === '')
    return [[['metadata'], 'the object has no name. Add "name".']];
  const identity = ['name', 'namespace'].flatMap((field): [Path, string][] => {
    const text = at(value, 'metadata', field) ?? '';
    if (typeof text !== 'string') return [[['metadata', field], QUOTE]];
    return /[/%]|^\.\.?$/.test(text)
      ? [[['metadata', field], 'cannot hold "/" or "%", or be only dots. Rename it.']]
      : [];
  });
  const templates = kind.startsWith('apps/') || kind.startsWith('batch/') ? TEMPLATES : [[]];
  const maps = templates.flatMap((path) => ['labels', 'annotations'].map((field) => [...path, 'metadata', field]));
  const content =
    kind === '/Secret' ? [['data'], ['stringData']] : kind === '/ConfigMap' ? [['data'], ['binaryData']] : [];
  return [...identity, ...[...maps, ...content].flatMap((path) => nonText(value, path))];
}

/** Drops what only a server writes, so that the output of `kubectl get` can be committed. */
function normalised(value: KubeObject): KubeObject {
  const metadata = without({ ...value.metadata }, SERVER_SET);
  const annotations = recordAt(metadata, 'annotations');
  if (annotations && LAST_APPLIED in annotations) {
    metadata.annotations = without(annotations, [LAST_APPLIED]);
    if (Object.keys(annotations).length === 1) delete metadata.annotations;
  }
  const object: Record<string, unknown> = { ...without(value, ['status']), metadata };
  if (groupKind(value) !== '/Secret' || !('stringData' in value)) return object as KubeObject;
  const encoded = Object.keys(recordAt(value, 'stringData') ?? {}).map((key): [string, string] => [
    key,
    Buffer.from(stringAt(value, 'stringData', key) ?? '').toString('base64'),
  ]);
  const data = { ...recordAt(value, 'data'), ...Object.fromEntries(encoded) };
  return { ...(without(object, ['stringData']) as KubeObject), data };
}

/** Each run of a hook gets a name of its own anyway, so there a generateName serves as the name. */
function named(value: unknown): unknown {
  const prefix = stringAt(value, 'metadata', 'generateName');
  if (!prefix || at(value, 'metadata', 'name')) return value;
  const object = value as KubeObject;
  if (hookEvents(object).length === 0) return value;
  return { ...object, metadata: { ...object.metadata, name: prefix.replace(/[-.]+$/, '') } };
}

function expand(written: unknown, locate: Locate, problems: Problem[]): Manifest[] {
  const value = named(written);
  const [kind, items] = [stringAt(value, 'kind'), at(value, 'items')];
  const isList = kind?.endsWith('List') && (Array.isArray(items) || !at(value, 'metadata', 'name'));
  if (kind && isList && !isEncrypted(value) && (Array.isArray(items) || !items)) {
    // The API server leaves the kind off the items of a typed list.
    const implied = kind === 'List' ? {} : { apiVersion: at(value, 'apiVersion'), kind: kind.slice(0, -'List'.length) };
    return (Array.isArray(items) ? items : []).flatMap((item: unknown, index) =>
      expand(isRecord(item) ? { ...implied, ...item } : item, (path) => locate(['items', index, ...path]), problems),
    );
  }
  const faults = faultsOf(value);
  problems.push(...faults.map(([path, message]) => problemAt(locate, path, message)));
  return faults.length > 0 ? [] : [{ object: normalised(value as KubeObject), place: locate([]) }];
}

/** The objects of a file's documents, with lists expanded. */
export function objectsIn(documents: readonly YamlDocument[], problems: Problem[]): Manifest[] {
  return documents.flatMap(({ value, placeOf }) => expand(value, placeOf, problems));
}
