import { at, isRecord, recordAt } from '../../lib/json.ts';
import { isEncrypted, openDocuments } from '../../stack/secrets.ts';
import { dumpYaml, parseYaml, type YamlDocument } from '../../stack/yaml.ts';
import type { Root } from '../root.ts';
import { refusal } from './output.ts';

const CIPHER = 'ENC[AES256_GCM,';

/**
 * Takes SOPS files through Kustomize while their values are still encrypted, and opens those afterwards. So no secret
 * is written to disk, quoted in a complaint, or copied out of its Secret by a replacement.
 */
export class Seals {
  readonly #plain = new Map<string, unknown>();

  /** The file without what SOPS added. */
  async strip(root: Root, text: string, file: string): Promise<string> {
    const stored = text.includes(CIPHER) ? parseYaml(text, file, 'manifest') : [];
    if (!stored.some(({ value }) => isEncrypted(value))) return text;
    const opened = await openDocuments(root, text, file);
    const documents = stored.map(({ value }, index) => {
      const { sops: _sops, ...rest } = isRecord(value) ? value : {};
      const isValue = (key: string): boolean => key === 'data' || key === 'stringData';
      const plain = opened[index]?.value;
      if (at(plain, 'kind') !== 'Secret') return plain;
      for (const key of Object.keys(rest)) {
        if (!isValue(key)) rest[key] = at(plain, key);
        else
          for (const [name, cipher] of Object.entries(recordAt(rest, key) ?? {}))
            this.#note(cipher, at(plain, key, name));
      }
      return rest;
    });
    return documents.map(dumpYaml).join('---\n');
  }

  #note(cipher: unknown, plain: unknown): void {
    if (typeof cipher === 'string' && cipher.startsWith(CIPHER)) this.#plain.set(cipher, plain);
  }

  /** Puts the plain values into a document of Kustomize's output. */
  open({ value, placeOf }: YamlDocument): void {
    if (this.#plain.size === 0) return;
    const maps = at(value, 'kind') === 'Secret' ? [recordAt(value, 'data'), recordAt(value, 'stringData')] : [];
    for (const map of maps.filter(isRecord)) {
      for (const [key, cipher] of Object.entries(map)) map[key] = this.#plain.get(String(cipher)) ?? cipher;
    }
    const text = JSON.stringify(value);
    if ([...this.#plain.keys()].some((cipher) => text.includes(cipher)))
      throw refusal(placeOf([]), 'this copies an encrypted value out of its Secret. Refer to the Secret instead.');
  }
}
