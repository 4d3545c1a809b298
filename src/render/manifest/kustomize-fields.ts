import { isRecord } from '../../lib/json.ts';
import type { Path } from '../../stack/schema/check.ts';

/** `resource`: objects, or a folder. `plugin`: the same, for generators and transformers. `data`: bytes as they are. */
export type Role = 'resource' | 'plugin' | 'yaml' | 'data';

type Fields = Readonly<Record<string, Role>>;

/** Every field of a kustomization that names a file or folder. `*` is each item of a list. */
export const KUSTOMIZATION_FIELDS: Fields = {
  'resources.*': 'resource',
  'bases.*': 'resource',
  'components.*': 'resource',
  'generators.*': 'plugin',
  'transformers.*': 'plugin',
  'validators.*': 'plugin',
  'crds.*': 'yaml',
  'configurations.*': 'yaml',
  'openapi.path': 'yaml',
  'patches.*.path': 'yaml',
  'patchesJson6902.*.path': 'yaml',
  'patchesStrategicMerge.*': 'yaml',
  'replacements.*.path': 'yaml',
  'configMapGenerator.*.files.*': 'data',
  'configMapGenerator.*.envs.*': 'data',
  'configMapGenerator.*.env': 'data',
  'secretGenerator.*.files.*': 'data',
  'secretGenerator.*.envs.*': 'data',
  'secretGenerator.*.env': 'data',
};

/** The same, for the settings of Kustomize's own generators and transformers. */
export const BUILTIN_FIELDS: Fields = {
  path: 'yaml',
  'paths.*': 'yaml',
  targetFilePath: 'yaml',
  'replacements.*.path': 'yaml',
  'files.*': 'data',
  'envs.*': 'data',
  env: 'data',
};

export interface Field {
  readonly path: Path;
  readonly value: unknown;
}

/** Kustomize takes a key in any case, so `Resources` must not slip past. */
export function sameKey(a: string, b: string): boolean {
  return a.toUpperCase().toLowerCase() === b.toLowerCase();
}

export function fieldsAt(document: unknown, pattern: string): Field[] {
  const step = ({ path, value }: Field, part: string): Field[] => {
    if (part === '*')
      return Array.isArray(value) ? value.map((item: unknown, index) => ({ path: [...path, index], value: item })) : [];
    const entries = Object.entries(isRecord(value) ? value : {}).filter(([key]) => sameKey(key, part));
    return entries.map(([key, item]) => ({ path: [...path, key], value: item }));
  };
  const start: Field[] = [{ path: [], value: document }];
  return pattern.split('.').reduce((fields, part) => fields.flatMap((field) => step(field, part)), start);
}
