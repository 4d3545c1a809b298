import { posix } from 'node:path';
import type { KubeObject } from '../../kube/object.ts';
import { containersOf, podSpec } from '../../kube/workload.ts';
import { at, listAt, recordAt, stringAt } from '../../lib/json.ts';
import { FILE_WRITER } from '../../render/service/pod-files.ts';
import type { ConfigLookup } from './model.ts';

/** One value of a ConfigMap or Secret. */
export interface Content {
  /** In base64, unless it is text. */
  readonly value: string;
  readonly form: 'text' | 'binary' | 'secret';
}

/** A value as one container sees it. */
export interface Mounted extends Content {
  /** A file's path, or `$NAME` for a variable. */
  readonly path: string;
  /** Its object never changes, so no step of that object can show what is new in it. */
  readonly versioned: boolean;
}

/** By container and path. */
export type Mounts = ReadonlyMap<string, Mounted>;

type Reader = (kind: 'ConfigMap' | 'Secret', name: string | undefined) => Mounted[];

/** By key. */
export function contentsOf(config: KubeObject | undefined): Map<string, Content> {
  const entries = (field: string, form: Content['form']): [string, Content][] =>
    Object.entries(recordAt(config, field) ?? {}).map(([key, value]) => [key, { value: String(value), form }]);
  return new Map([
    ...entries('data', config?.kind === 'Secret' ? 'secret' : 'text'),
    ...entries('binaryData', 'binary'),
  ]);
}

/** All that an object's pods read from the config that `lookUp` knows. */
export function mountsOf(object: KubeObject, lookUp: ConfigLookup): Mounts {
  const read: Reader = (kind, name) => {
    const config = name === undefined ? undefined : lookUp(`/${kind}/${object.metadata.namespace ?? ''}/${name}`);
    return [...contentsOf(config)].map(([path, content]) => ({ ...content, path, versioned: !!config?.immutable }));
  };
  const spec = podSpec(object);
  const volumes = new Map(listAt(spec, 'volumes').map((volume) => [stringAt(volume, 'name'), filesOf(volume, read)]));
  const filesIn = (container: unknown): Mounted[] =>
    listAt(container, 'volumeMounts').flatMap((mount) => mountedAt(mount, volumes.get(stringAt(mount, 'name')) ?? []));
  // It writes each of its sources into its first volume, under the same number.
  const writer = listAt(spec, 'initContainers').find((container) => at(container, 'name') === FILE_WRITER);
  if (writer) {
    const written = filesIn(writer).map((file) => ({ ...file, path: posix.basename(file.path) }));
    volumes.set(stringAt(writer, 'volumeMounts', 0, 'name'), written);
  }
  const entries = containersOf(spec)
    .filter((container) => container !== writer)
    .flatMap((container) =>
      [...filesIn(container), ...variablesOf(container, read)].map(
        (each) => [`${stringAt(container, 'name')}:${each.path}`, each] as const,
      ),
    );
  return new Map(entries);
}

/** With paths from the top of the volume. */
function filesOf(volume: unknown, read: Reader): Mounted[] {
  return [volume, ...listAt(volume, 'projected', 'sources')].flatMap((holder) => {
    const source = recordAt(holder, 'configMap') ?? recordAt(holder, 'secret');
    const kind = recordAt(holder, 'configMap') ? 'ConfigMap' : 'Secret';
    const all = read(kind, stringAt(source, 'name') ?? stringAt(source, 'secretName'));
    const items = listAt(source, 'items');
    if (items.length === 0) return all;
    const byKey = new Map(all.map((each) => [each.path, each]));
    return items.flatMap((item) => {
      const found = byKey.get(stringAt(item, 'key') ?? '');
      return found ? [{ ...found, path: stringAt(item, 'path') ?? found.path }] : [];
    });
  });
}

function mountedAt(mount: unknown, files: readonly Mounted[]): Mounted[] {
  const part = stringAt(mount, 'subPath') ?? '';
  return files
    .filter(({ path }) => part === '' || path === part || path.startsWith(`${part}/`))
    .map((file) => ({ ...file, path: posix.join(stringAt(mount, 'mountPath') ?? '', file.path.slice(part.length)) }));
}

function variablesOf(container: unknown, read: Reader): Mounted[] {
  const whole = listAt(container, 'envFrom').flatMap((source) =>
    [
      ...read('ConfigMap', stringAt(source, 'configMapRef', 'name')),
      ...read('Secret', stringAt(source, 'secretRef', 'name')),
    ].map((each) => ({ ...each, path: `$${stringAt(source, 'prefix') ?? ''}${each.path}` })),
  );
  const single = listAt(container, 'env').flatMap((variable) => {
    const secret = at(variable, 'valueFrom', 'secretKeyRef');
    const source = secret ?? at(variable, 'valueFrom', 'configMapKeyRef');
    return read(secret ? 'Secret' : 'ConfigMap', stringAt(source, 'name'))
      .filter(({ path }) => path === stringAt(source, 'key'))
      .map((each) => ({ ...each, path: `$${stringAt(variable, 'name')}` }));
  });
  return [...whole, ...single];
}
