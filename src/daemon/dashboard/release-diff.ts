import type { Diff, ObjectDiff } from '../../dashboard/model.ts';
import { describeKey, type KubeObject } from '../../kube/object.ts';
import { clip } from '../../lib/text.ts';
import type { FieldChange } from '../../plan/diff.ts';
import { inspect } from '../../plan/preview/inspect.ts';
import type { Clean, ConfigLookup, FileChange } from '../../plan/preview/model.ts';
import type { DesiredComponent } from '../../render/desired.ts';
import { brief } from './journal.ts';

type Field = ObjectDiff['fields'][number];

const MOST_LINES = 2000;
const LONGEST_LINE = 1000;

/** What differs between two rendered releases, hiding what `plan` hides. With no `previous`, everything is new. */
export function diffComponents(previous: DesiredComponent | undefined, target: DesiredComponent, clean: Clean): Diff {
  const [old, fresh] = [partsOf(previous), partsOf(target)];
  const config: ConfigLookup = (key) => previous?.objects.find((each) => each.key === key)?.object;
  const fieldsOf = (before: KubeObject, after: KubeObject): Field[] => {
    const { changes, files } = inspect({ previous, target }, { before, after, config }, clean);
    return [...changes.filter(({ implied }) => !implied).map(ofField), ...files.map(ofFile)];
  };
  const objects: ObjectDiff[] = [];
  let room = MOST_LINES;
  for (const subject of new Set([...fresh.keys(), ...old.keys()])) {
    const [was, is] = [old.get(subject), fresh.get(subject)];
    const all = is ? fieldsOf(was ?? nameOf(is), is) : [];
    if (was && is && all.length === 0) continue;
    const fields: Field[] = [];
    objects.push({ subject, change: was ? (is ? 'changed' : 'removed') : 'added', fields });
    for (const { path, lines } of all) {
      fields.push({ path: brief(clean(path)), lines: lines.slice(0, room).map((line) => clip(line, LONGEST_LINE)) });
      room -= lines.length;
      if (room <= 0) return { objects, cut: true };
    }
  }
  return { objects, cut: false };
}

function nameOf({ apiVersion, kind, metadata: { name, namespace } }: KubeObject): KubeObject {
  return { apiVersion, kind, metadata: { name, namespace } };
}

/** By what they are called. Config versions are left out, as they show in the files of the pods that mount them. */
function partsOf(component: DesiredComponent | undefined): Map<string, KubeObject> {
  const parts = new Map<string, KubeObject>();
  if (!component) return parts;
  for (const { key, object, version } of component.objects) if (!version) parts.set(describeKey(key), object);
  for (const { name, object, when } of component.jobs) parts.set(`job ${name}`, { ...object, when });
  const { name, dependsOn, upgrade, upgradeOn, timeoutMs, stableMs, rollback } = component;
  const settings = { dependsOn, upgrade, upgradeOn, timeoutMs, stableMs, rollback };
  return parts.set('release settings', { apiVersion: '', kind: '', metadata: { name }, ...settings });
}

function ofField({ path, before, after }: FieldChange): Field {
  const signed = (sign: string, value: unknown): string[] => {
    if (value === undefined) return [];
    return (typeof value === 'string' ? value : JSON.stringify(value, null, 2)).split('\n').map((line) => sign + line);
  };
  return { path, lines: [...signed('-', before), ...signed('+', after)] };
}

function ofFile({ path, change, diff, cut, hidden }: FileChange): Field {
  if (diff === undefined) return { path, lines: [`@${change}${hidden ? ` (${hidden})` : ''}`] };
  const lines = diff.split('\n').map((line) => line.replace(/^@@ -\S+ \+(\d+).*/, '@line $1'));
  return { path, lines: cut ? [...lines, `@and ${cut} more lines`] : lines };
}
