import { at, listAt, stringAt } from '../lib/json.ts';
import type { FileEntry, Snapshot } from '../source/snapshot.ts';
import { ProblemError } from './problem.ts';
import { parseConfig, readText } from './repository.ts';
import { problemAt } from './schema/check.ts';
import { envelopeOf, isEncrypted, isEncryptedValue } from './sops/envelope.ts';
import { type Keyring, revealerOf, withoutMetadata } from './sops/reveal.ts';
import { isMap, Literal, parseYaml, plain, type YamlDocument, type YamlPath } from './yaml.ts';

export { isEncrypted };

export const NO_DECRYPTION =
  'this object is still encrypted: trueup does not decrypt what a template or a chart prints. Put it in a manifest file of its own.';
const EXPOSED = `is encrypted, but only a Secret can keep a value secret. Move it to a Secret, or leave it plain, as with "sops --encrypted-regex '^(data|stringData)$'" on a file that holds only Secrets.`;

/** Every scalar below a value, as it prints. */
export function leavesOf(value: unknown): string[] {
  if (Array.isArray(value) || isMap(value)) return Object.values(value).flatMap(leavesOf);
  const isScalar = typeof value === 'string' || typeof value === 'number' || value instanceof Literal;
  return isScalar && value !== '' ? [String(value)] : [];
}

/** A parser's message may quote its input, so for text that holds secrets only the place is passed on. */
export function withoutQuotes<T>(parse: () => T, message: string): T {
  try {
    return parse();
  } catch (error) {
    if (!(error instanceof ProblemError)) throw error;
    throw new ProblemError(...error.problems.map(({ place }) => ({ place, message })));
  }
}

function encryptedPaths(value: unknown, path: YamlPath = []): YamlPath[] {
  if (Array.isArray(value)) return value.flatMap((item, index) => encryptedPaths(item, [...path, index]));
  if (isMap(value)) return Object.entries(value).flatMap(([key, item]) => encryptedPaths(item, [...path, key]));
  return isEncryptedValue(value) ? [path] : [];
}

function isSecretOrSecrets(object: unknown): boolean {
  return stringAt(object, 'apiVersion') === 'v1' && ['Secret', 'SecretList'].includes(stringAt(object, 'kind') ?? '');
}

/** The first value that was encrypted, and would be in the open in the cluster. */
function exposedPath(stored: unknown, opened: unknown): YamlPath | undefined {
  if (isSecretOrSecrets(opened)) return undefined;
  if (stringAt(opened, 'kind') !== 'List') return encryptedPaths(stored)[0];
  const items = listAt(stored, 'items').flatMap((item, index) => (isMap(item) ? [{ item, index }] : []));
  const openedItems = listAt(opened, 'items').filter(isMap);
  return items
    .flatMap(({ item, index }, position) => {
      const path = exposedPath(item, openedItems[position]);
      return path ? [['items', index, ...path]] : [];
    })
    .at(0);
}

/** Whether it takes the key to tell which object this is. */
function isAnonymous(stored: unknown): boolean {
  const identity = [['apiVersion'], ['kind'], ['metadata', 'name'], ['metadata', 'namespace']];
  return identity.some((path) => envelopeOf(at(stored, ...path))) || listAt(stored, 'items').some(isAnonymous);
}

/** The documents of a manifest file, decrypted if it is a SOPS file. Throws ProblemError. */
export async function openDocuments(keyring: Keyring, text: string, file: string): Promise<YamlDocument[]> {
  const documents = parseYaml(text, file, 'manifest');
  if (!documents.some(({ value }) => isEncrypted(value))) return documents;
  const { hasKey, reveal } = await revealerOf(keyring, text, file);
  return documents.flatMap(({ value: written, placeOf }) => {
    const stored = withoutMetadata(written);
    const value = plain(reveal(stored));
    // sops writes its metadata into an empty document too.
    if ((isMap(value) && Object.keys(value).length === 0) || (!hasKey && isAnonymous(stored))) return [];
    const exposed = exposedPath(stored, value);
    if (exposed) throw new ProblemError(problemAt(placeOf, exposed, EXPOSED));
    return [{ value, placeOf }];
  });
}

export async function readSecrets(
  snapshot: Snapshot,
  entry: FileEntry,
  keyring: Keyring,
): Promise<Record<string, unknown>> {
  const { path: file } = entry;
  const text = await readText(snapshot, entry);
  const stored = withoutQuotes(
    () => parseConfig(text, file).value,
    'this is not a valid YAML map. Edit the file with sops.',
  );
  if (Object.keys(stored).length === 0) return {};
  if (!isEncrypted(stored)) {
    const remedy = `Run "sops --encrypt --in-place ${file}", and change any secret that was pushed as plain text.`;
    throw new ProblemError({ place: { file }, message: `this file is not encrypted. ${remedy}` });
  }
  return (await revealerOf(keyring, text, file)).reveal(stored) as Record<string, unknown>;
}
