import { armor, Decrypter } from 'age-encryption';
import { listAt, numberAt, stringAt } from '../../lib/json.ts';
import { combineShares } from './shamir.ts';

/** The text of an age key file, or of a variable. */
export interface KeySource {
  readonly name: string;
  readonly text: string;
  /** False for sops' default key file, which may be there for other repositories. */
  readonly chosen: boolean;
}

export type DataKey =
  | { readonly state: 'found'; readonly key: Uint8Array }
  | { readonly state: 'locked' | 'refused'; readonly reason: string };

const SET_KEY = 'Set SOPS_AGE_KEY or SOPS_AGE_KEY_FILE to';
const RECIPIENT = /^age1[a-z0-9]{58}$/;

/** How many identities it took. The library's own errors may quote a key, so they are dropped. */
function addIdentities(decrypter: Decrypter, { text }: KeySource): number {
  return (text.replace(/#.*/g, '').match(/AGE-SECRET-KEY-[-A-Z0-9]+/g) ?? []).filter((identity) => {
    try {
      decrypter.addIdentity(identity);
      return true;
    } catch {
      return false;
    }
  }).length;
}

async function openGroup(decrypter: Decrypter, entries: readonly unknown[]): Promise<Uint8Array[]> {
  for (const entry of entries) {
    try {
      return [await decrypter.decrypt(armor.decode(stringAt(entry, 'enc') ?? ''))];
    } catch {
      // It is for another recipient.
    }
  }
  return [];
}

/** The key that a file's values are encrypted with. Each key group holds a share of it, or a lone group all of it. */
export async function dataKeyOf(metadata: unknown, sources: readonly KeySource[]): Promise<DataKey> {
  const listed = listAt(metadata, 'key_groups');
  const groups = (listed.length > 0 ? listed : [metadata]).map((group) => listAt(group, 'age'));
  const needed = groups.length === 1 ? 1 : numberAt(metadata, 'shamir_threshold') || groups.length;
  if (groups.filter((entries) => entries.length > 0).length < needed) {
    const reason =
      'this file cannot be opened with age keys alone, and trueup uses no KMS, Vault or PGP. Add an age recipient to .sops.yaml, and run "sops updatekeys".';
    return { state: 'refused', reason };
  }
  const decrypter = new Decrypter();
  const [useless] = sources.filter((source) => addIdentities(decrypter, source) === 0 && source.chosen);
  const shares = (await Promise.all(groups.map((entries) => openGroup(decrypter, entries)))).flat();
  const [whole] = shares;
  if (whole && shares.length >= needed)
    return { state: 'found', key: groups.length === 1 ? whole : combineShares(shares) };

  if (useless) {
    const reason = `${useless.name} holds no valid age key. Give it what age-keygen writes: a line that starts with AGE-SECRET-KEY-.`;
    return { state: 'refused', reason };
  }
  const recipients = groups.flat().flatMap((entry) => RECIPIENT.exec(stringAt(entry, 'recipient') ?? '') ?? []);
  const which = needed > 1 ? `keys from ${needed} of its key groups` : 'the key of one of its recipients';
  const remedy = `${SET_KEY} ${which}${recipients.length > 0 ? ` (${recipients.join(', ')})` : ''}.`;
  const chosen = sources.filter((source) => source.chosen).map(({ name }) => name);
  return chosen.length > 0
    ? { state: 'refused', reason: `the keys in ${chosen.join(' and ')} cannot decrypt this file. ${remedy}` }
    : { state: 'locked', reason: `there is no key to decrypt this file. ${remedy}` };
}
