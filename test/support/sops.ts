import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { generateX25519Identity, identityToRecipient } from 'age-encryption';
import { locate, pathFolders } from '../../src/source/locate.ts';
import { tempFolder } from './git.ts';
import { skipWithoutConda } from './programs.ts';

export async function ageKey() {
  const identity = await generateX25519Identity();
  return { identity, recipient: await identityToRecipient(identity) };
}

/** Encrypts with the real sops. `rule` is a creation rule of .sops.yaml. */
export function encrypt(text: string, rule: object, extension = 'yaml') {
  const sops = locate('sops', pathFolders(process.env)) ?? skipWithoutConda('sops');
  const cwd = tempFolder();
  writeFileSync(join(cwd, '.sops.yaml'), JSON.stringify({ creation_rules: [rule] }));
  writeFileSync(join(cwd, `plain.${extension}`), text);
  return execFileSync(sops, ['--encrypt', `plain.${extension}`], { cwd, encoding: 'utf8' });
}
