import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFinished, vi } from 'vitest';
import { openSource, type SourceOptions } from '../../../src/source/open.ts';
import type { Snapshot } from '../../../src/source/snapshot.ts';
import { tempFolder, writeFiles } from '../../support/git.ts';

vi.setConfig({ testTimeout: 60_000 });

export function open(location: string, options: Partial<SourceOptions> = {}) {
  const cacheDir = options.cacheDir ?? tempFolder();
  const source = openSource(location, { env: process.env, ...options, cacheDir });
  onTestFinished(() => source.close());
  return source;
}

export function setEnv(variables: Record<string, string>) {
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
}

export const paths = (snapshot: Snapshot, folder = '') => snapshot.list(folder).map((file) => file.path);
export const text = async (snapshot: Snapshot, path: string) => (await snapshot.read(path)).toString();
export const mirrors = (cacheDir: string) =>
  readdirSync(join(cacheDir, 'git')).map((name) => join(cacheDir, 'git', name));

export function fileOf(content: string | Buffer) {
  const folder = tempFolder();
  writeFiles(folder, { file: content });
  return join(folder, 'file');
}
