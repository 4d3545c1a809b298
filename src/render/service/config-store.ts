import type { KubeObject, Metadata } from '../../kube/object.ts';
import { configReferences } from '../../kube/references.ts';
import type { Hasher } from '../../lib/hash.ts';
import { asVersion } from '../versions.ts';
import type { FileContent } from './unit.ts';

// A version's name is known only once all its content is in. No real object can have this one.
const PENDING = '<version>';

interface Item {
  key: string;
  path: string;
  mode: number | undefined;
}

interface Config extends KubeObject {
  kind: 'ConfigMap' | 'Secret';
  data: Record<string, string> | undefined;
}

export function itemOf(key: string, path: string, content: FileContent, mode: number | undefined): Item {
  return { key, path, mode: mode ?? (content.executable ? 0o755 : undefined) };
}

/** The content of one ConfigMap and one Secret. */
export class ConfigData {
  readonly #data = new Map<string, string>();
  readonly #binaryData = new Map<string, string>();
  readonly #secretData = new Map<string, string>();
  readonly #taken: Set<string>;

  constructor(reservedKeys: readonly string[] = []) {
    this.#taken = new Set(reservedKeys);
  }

  /** Returns the key, which is made from the last part of `path`. */
  add(path: string, content: FileContent): string {
    const wanted = path.split('/').findLast(Boolean) ?? '';
    if (content.secret) return this.addSecret(wanted, content.data);
    const key = this.#freeKey(wanted);
    (content.binary ? this.#binaryData : this.#data).set(key, content.data);
    return key;
  }

  /** Returns the key. */
  addSecret(wanted: string, value: string): string {
    const key = this.#freeKey(wanted);
    this.#secretData.set(key, Buffer.from(value).toString('base64'));
    return key;
  }

  /** Those of the two that hold anything. */
  objects(metadata: Metadata): Config[] {
    const field = (map: Map<string, string>): Config['data'] => (map.size > 0 ? Object.fromEntries(map) : undefined);
    const both: Config[] = [
      { apiVersion: 'v1', kind: 'ConfigMap', metadata, data: field(this.#data), binaryData: field(this.#binaryData) },
      { apiVersion: 'v1', kind: 'Secret', metadata, data: field(this.#secretData) },
    ];
    return both.filter(({ data, binaryData }) => data ?? binaryData);
  }

  #freeKey(wanted: string): string {
    const stem = wanted.replace(/[^-\w.]|^\.(?=\.|$)/g, '_').slice(0, 200) || 'file';
    let key = stem;
    for (let count = 2; this.#taken.has(key); count++) key = `${stem}-${count}`;
    this.#taken.add(key);
    return key;
  }
}

/** Gathers a pod's files and secret values into one ConfigMap and one Secret, each named by its content. */
export class ConfigStore {
  readonly #data = new ConfigData();
  readonly #files: Item[] = [];
  readonly #secretFiles: Item[] = [];

  /** Returns the volumeMount. A subPath leaves the rest of the image's folder in sight. */
  addFile(mountPath: string, content: FileContent, mode: number | undefined): Record<string, unknown> {
    const key = this.#data.add(mountPath, content);
    (content.secret ? this.#secretFiles : this.#files).push(itemOf(key, key, content, mode));
    return { name: content.secret ? 'trueup-secret-files' : 'trueup-files', mountPath, subPath: key, readOnly: true };
  }

  /** Returns the source that puts a file at this path of a projected volume. */
  project(path: string, content: FileContent, mode: number | undefined): Record<string, unknown> {
    const items = [itemOf(this.#data.add(path, content), path, content, mode)];
    return { [content.secret ? 'secret' : 'configMap']: { name: PENDING, items } };
  }

  /** Returns the `valueFrom`. */
  addSecret(variable: string, value: string): Record<string, unknown> {
    return { secretKeyRef: { name: PENDING, key: this.#data.addSecret(variable, value) } };
  }

  volumes(): Record<string, unknown>[] {
    return [
      ...(this.#files.length > 0 ? [{ name: 'trueup-files', configMap: { name: PENDING, items: this.#files } }] : []),
      ...(this.#secretFiles.length > 0
        ? [{ name: 'trueup-secret-files', secret: { secretName: PENDING, items: this.#secretFiles } }]
        : []),
    ];
  }

  /** Makes the versions, and points the workload at them. */
  seal(workload: KubeObject, metadata: Metadata, hash: Hasher): KubeObject[] {
    const versions = this.#data.objects(metadata).map((config) => asVersion(config, metadata.name, hash));
    for (const reference of configReferences(workload)) {
      const version = reference.name === PENDING && versions.find(({ kind }) => kind === reference.kind);
      if (version) reference.rename(version.metadata.name);
    }
    return versions;
  }
}
