import { ANNOTATION } from '../../kube/names.ts';
import { groupKind, type KubeObject, type ObjectKey } from '../../kube/object.ts';
import { containersOf, podSpec } from '../../kube/workload.ts';
import { at, isRecord, listAt } from '../../lib/json.ts';
import type { DesiredObject } from '../../render/desired.ts';
import { diffObjects, type FieldChange, HIDDEN, hideValues } from '../diff.ts';
import { compareFile, compareMounts } from './files.ts';
import type { Clean, ComponentPlan, DryRunDiff, FileChange, PlannedChange } from './model.ts';
import { contentsOf, type Mounts, mountsOf } from './mounts.ts';

export interface Inspection {
  readonly changes: readonly PlannedChange[];
  readonly files: readonly FileChange[];
}

/** Two stored releases are compared with no cluster. */
type Sides = Pick<ComponentPlan, 'previous' | 'target'> & Partial<Pick<ComponentPlan, 'input'>>;

export const VERSION_SUFFIX = /-[\da-f]{20}$/;
const STAMP = /^data\.\.trueup-(config|secret)$/;

/** What a step changes in the files of an object's pods. */
export function inspectFiles(plan: Sides, dryRunDiff: DryRunDiff, clean: Clean): FileChange[] {
  return compareMounts(...mountsOnBothSides(plan, dryRunDiff), clean);
}

/** A stored release may have objects that git no longer has. */
export function desiredAt(
  { input, target }: Pick<Sides, 'input' | 'target'>,
  key: ObjectKey,
): DesiredObject | undefined {
  return target?.objects.find((each) => each.key === key) ?? input?.index.objects.get(key)?.desired;
}

function mountsOnBothSides(plan: Sides, { before, after, config }: DryRunDiff): [Mounts, Mounts] {
  return [mountsOf(before, config), mountsOf(after, (key) => desiredAt(plan, key)?.object)];
}

/** What an apply changes, with no secret in it. */
export function inspect(plan: Sides, dryRunDiff: DryRunDiff, clean: Clean): Inspection {
  const { changes, files } = (groupKind(dryRunDiff.after) === '/ConfigMap' ? inspectConfigMap : inspectOther)(
    plan,
    dryRunDiff,
    clean,
  );
  const shown = changes.map((change): PlannedChange => {
    const implied = isBookkeeping(change) || (files.length > 0 && isNewVersion(change));
    const values = { before: cleanValue(change.before, clean), after: cleanValue(change.after, clean) };
    return { ...change, ...values, ...(implied && { implied }) };
  });
  return { changes: shown, files };
}

export function cleanValue<T>(value: T, clean: Clean): T {
  if (value === undefined) return value;
  return JSON.parse(JSON.stringify(value, (_, part: unknown) => (typeof part === 'string' ? clean(part) : part))) as T;
}

function fieldsOf({ before, after, partial }: DryRunDiff): FieldChange[] {
  return diffObjects(before, after).filter((change) => !partial || change.after !== undefined);
}

function isBookkeeping({ path }: FieldChange): boolean {
  return STAMP.test(path) || [ANNOTATION.configHash, ANNOTATION.consulConfig].some((name) => path.endsWith(name));
}

function isNewVersion({ path, before, after }: FieldChange): boolean {
  if (typeof before !== 'string' || typeof after !== 'string' || !/\.(name|secretName)$/.test(path)) return false;
  return VERSION_SUFFIX.test(before) && before.replace(VERSION_SUFFIX, '') === after.replace(VERSION_SUFFIX, '');
}

/** A value of several lines is a file. A key that comes or goes, and that a Secret has, may have moved between the two. */
function inspectConfigMap(plan: Sides, dryRunDiff: DryRunDiff, clean: Clean): Inspection {
  const [before, after] = [contentsOf(dryRunDiff.before), contentsOf(dryRunDiff.after)];
  const secretKeys = new Set(
    [plan.previous, plan.target]
      .flatMap((release) => release?.objects ?? [])
      .flatMap(({ object }) => (groupKind(object) === '/Secret' ? [...contentsOf(object).keys()] : [])),
  );
  const files: FileChange[] = [];
  const changes = fieldsOf(dryRunDiff).map((change): PlannedChange => {
    const key = /^(?:data|binaryData)\.(.+)/.exec(change.path)?.[1];
    if (key === undefined) return change;
    const sides = [before.get(key), after.get(key)] as const;
    const secret = sides.includes(undefined) && secretKeys.has(key);
    const safe = secret ? hideValues(change) : change;
    const isFile = sides.some((side) => side?.form === 'binary' || side?.value.includes('\n'));
    const file = isFile ? compareFile(key, sides, secret, clean) : undefined;
    if (file) files.push(file);
    return file ? { ...safe, implied: true } : safe;
  });
  return { changes, files };
}

/**
 * Where a variable comes from a Secret on one side only, the other side has its value in the open: as the variable's, or
 * in a command. With no key to decrypt the Secret, no list of values would catch that.
 */
function inspectOther(plan: Sides, dryRunDiff: DryRunDiff, clean: Clean): Inspection {
  const mounts = mountsOnBothSides(plan, dryRunDiff);
  const [were, are] = [secretVariables(dryRunDiff.before, mounts[0]), secretVariables(dryRunDiff.after, mounts[1])];
  const turned = [...were, ...are].filter((name) => !were.has(name) || !are.has(name));
  const [before, after] = [withoutValues(dryRunDiff.before, turned), withoutValues(dryRunDiff.after, turned)];
  const changes = fieldsOf({ ...dryRunDiff, before, after }).map((change) => {
    const words = /\.(command|args)$/.test(change.path) ? JSON.stringify([change.before, change.after]) : '';
    return turned.some((name) => words.includes(name)) ? hideValues(change) : change;
  });
  return { changes, files: compareMounts(...mounts, clean) };
}

function variablesOf(object: KubeObject): Record<string, unknown>[] {
  return containersOf(podSpec(object)).flatMap((container) => listAt(container, 'env').filter(isRecord));
}

function secretVariables(object: KubeObject, mounts: Mounts): Set<string> {
  const named = variablesOf(object).filter((each) => at(each, 'valueFrom', 'secretKeyRef'));
  const read = [...mounts.values()].filter(({ form, path }) => form === 'secret' && path.startsWith('$'));
  return new Set([...named.map(({ name }) => String(name)), ...read.map(({ path }) => path.slice(1))]);
}

function withoutValues(object: KubeObject, names: readonly string[]): KubeObject {
  if (names.length === 0) return object;
  const copy = structuredClone(object);
  for (const variable of variablesOf(copy))
    if (variable.value !== undefined && names.includes(String(variable.name))) variable.value = HIDDEN;
  return copy;
}
