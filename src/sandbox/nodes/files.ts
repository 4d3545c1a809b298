import { posix } from 'node:path';
import type { KubeObject } from '../../kube/object.ts';
import { at, listAt, stringAt } from '../../lib/json.ts';
import type { ConfigKind, ConfigLookup } from './config.ts';

interface Source {
  readonly kind: ConfigKind;
  readonly name: string;
  readonly items: readonly unknown[];
}

function sourcesOf(volume: unknown): Source[] {
  return [volume, ...listAt(volume, 'projected', 'sources')].flatMap((holder) =>
    (['configMap', 'secret'] as const).flatMap((field): Source[] => {
      const name = stringAt(holder, field, 'name') ?? stringAt(holder, field, 'secretName');
      const kind = field === 'secret' ? field : 'configmap';
      return name === undefined ? [] : [{ kind, name, items: listAt(holder, field, 'items') }];
    }),
  );
}

function contentOf(config: KubeObject | undefined, { kind, items }: Source, path: string): Buffer | undefined {
  const item = items.find((each) => stringAt(each, 'path') === path);
  const key = items.length > 0 ? stringAt(item, 'key') : path;
  if (key === undefined) return undefined;
  const [data, binary] = [stringAt(config, 'data', key), stringAt(config, 'binaryData', key)];
  if (data !== undefined) return Buffer.from(data, kind === 'secret' ? 'base64' : 'utf8');
  return binary === undefined ? undefined : Buffer.from(binary, 'base64');
}

/** What one pod sees of the ConfigMaps and Secrets that it mounts. */
export class MountedFiles {
  private readonly spec: unknown;
  private readonly lookup: ConfigLookup;
  private readonly first = new Map<string, KubeObject | undefined>();
  private readonly latest = new Map<string, KubeObject | undefined>();

  constructor(spec: unknown, lookup: ConfigLookup) {
    this.spec = spec;
    this.lookup = lookup;
    for (const { kind, name } of listAt(spec, 'volumes').flatMap(sourcesOf))
      for (const seen of [this.first, this.latest]) seen.set(`${kind}/${name}`, lookup(kind, name));
  }

  /** `hasArrived` says whether a change has reached the pod. Through a subPath none ever does. */
  read(container: string, path: string, hasArrived: (config: KubeObject) => boolean): Buffer | undefined {
    const named = (list: unknown[], name: unknown): unknown => list.find((each) => at(each, 'name') === name);
    const [mount] = listAt(named(listAt(this.spec, 'containers'), container), 'volumeMounts')
      .map((each) => ({ each, inside: posix.relative(stringAt(each, 'mountPath') ?? '/', posix.resolve('/', path)) }))
      .filter(({ inside }) => !`${inside}/`.startsWith('../'))
      .toSorted((a, b) => a.inside.length - b.inside.length);
    if (!mount) return undefined;
    const subPath = stringAt(mount.each, 'subPath');
    for (const source of sourcesOf(named(listAt(this.spec, 'volumes'), at(mount.each, 'name')))) {
      const id = `${source.kind}/${source.name}`;
      const now = this.lookup(source.kind, source.name);
      if (now && hasArrived(now)) this.latest.set(id, now);
      const seen = (subPath ? this.first : this.latest).get(id);
      const content = contentOf(seen, source, posix.join(subPath ?? '', mount.inside));
      if (content) return content;
    }
    return undefined;
  }
}
