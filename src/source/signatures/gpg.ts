import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { UserError } from '../../lib/errors.ts';
import { readKeyFile, readKeyText } from '../key-files.ts';
import { type Check, runChecker, type Verdict } from './program.ts';

const FLAG = '--gpg-keys';
const ALONE = [
  '--batch',
  '--no-options',
  '--no-autostart',
  '--no-auto-key-retrieve',
  '--trust-model=always',
  '--status-fd=1',
];

/** gpg exits with 0 for an expired or revoked key. Only its status lines tell. */
const FAULTS: Readonly<Record<string, string>> = {
  REVKEYSIG: `its GPG key is revoked in ${FLAG}. Sign with another key.`,
  EXPKEYSIG: `its GPG key has expired. Sign with another key, or renew it in ${FLAG}.`,
  EXPSIG: 'its GPG signature has expired. Sign it again.',
  NO_PUBKEY: `its GPG key is not in ${FLAG}. Sign with another key, or add it.`,
};

export async function checkGpg(check: Check): Promise<Verdict> {
  const gpg = async (...args: string[]): Promise<{ ok: boolean; words: string[] }> => {
    const { ok, stdout } = await runChecker('gpg', FLAG, [...ALONE, ...args], check);
    return { ok, words: stdout.split('\n').map((line) => /^\[GNUPG:\] (\w+)/.exec(line)?.[1] ?? '') };
  };
  const text = await readKeyText(FLAG, check.keys);
  const armoured = text.includes('-----BEGIN PGP');
  await writeFile(join(check.folder, 'keys'), armoured ? text : await readKeyFile(FLAG, check.keys));
  if (!(await gpg('--import', 'keys')).words.includes('IMPORT_OK')) {
    throw new UserError(`The file that ${FLAG} names holds no public key. Make it with gpg --export --armor.`);
  }
  const { ok, words } = await gpg('--verify', 'signature', '-');
  const fault = Object.entries(FAULTS).find(([word]) => words.includes(word))?.[1];
  if (ok && !fault && words.includes('GOODSIG') && words.includes('VALIDSIG')) return { outcome: 'trusted' };
  return { outcome: 'refused', reason: fault ?? 'its GPG signature does not match it. Sign it again.' };
}
