import { mkdtemp, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { UserError } from '../lib/errors.ts';

/** The error does not quote the path: a token or a key is easily given where its file is meant. */
export async function readKeyFile(flag: string, file: string): Promise<Buffer> {
  const content = await readFile(file).catch((error: NodeJS.ErrnoException) => {
    throw new UserError(`Cannot read the file that ${flag} names (${error.code}). Check its path and permissions.`);
  });
  if (content.toString().trim() === '') throw new UserError(`The file that ${flag} names is empty. Fill it.`);
  return content;
}

/** As OpenSSH wants it: with no byte order mark, and with every line ended by a bare newline. */
export async function readKeyText(flag: string, file: string): Promise<string> {
  const content = await readKeyFile(flag, file);
  const text = content.toString(content[0] === 0xff && content[1] === 0xfe ? 'utf16le' : 'utf8');
  return `${text.trim().replace(/\r\n?/g, '\n')}\n`;
}

/** A folder that only this user can enter, for as long as the work takes. */
export async function withPrivateFolder<T>(work: (folder: string) => Promise<T>): Promise<T> {
  const folder = await mkdtemp(join(tmpdir(), 'trueup-keys-')).catch((error: NodeJS.ErrnoException) => {
    throw new UserError(`Cannot write to ${tmpdir()} (${error.code}). Set TMPDIR to a writable folder.`);
  });
  try {
    return await work(folder);
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}
