import { createHash } from 'node:crypto';
import { createWriteStream } from 'node:fs';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { messageOf } from '../../lib/errors.ts';
import type { Scratch } from '../scratch.ts';
import { ETCD_RELEASE, KUBERNETES_RELEASE } from './catalogue.ts';
import type { Installer } from './installer.ts';

/** Each is the folder that holds one folder a version. */
export interface ReleaseUrls {
  readonly kubernetes: string;
  readonly etcd: string;
}

export const OFFICIAL_RELEASES: ReleaseUrls = {
  kubernetes: 'https://dl.k8s.io/release',
  etcd: 'https://github.com/etcd-io/etcd/releases/download',
};

const GO_ARCHITECTURES: Readonly<Record<string, string>> = { x64: 'amd64', ppc64: 'ppc64le' };

interface Download {
  readonly scratch: Scratch;
  readonly signal: AbortSignal | undefined;
  readonly architecture: string;
}

export function releaseInstaller(urls: ReleaseUrls, env: NodeJS.ProcessEnv): Installer {
  return {
    source: "from the projects' own releases",
    async install(programs, scratch, signal) {
      if (process.platform !== 'linux') throw new Error('Kubernetes releases its servers for Linux only');
      const condaOnly = programs.find((program) => !program.release);
      if (condaOnly) throw new Error(`${condaOnly.name} is only installed with micromamba, mamba or conda`);
      const download = { scratch, signal, architecture: GO_ARCHITECTURES[process.arch] ?? process.arch };
      for (const { name, release } of programs) {
        if (release === 'etcd') await fromEtcd(urls.etcd, name, download, env);
        else await fromKubernetes(urls.kubernetes, name, download);
      }
      return scratch.folder;
    },
  };
}

async function fromKubernetes(base: string, name: string, { scratch, signal, architecture }: Download): Promise<void> {
  const url = `${base}/${KUBERNETES_RELEASE}/bin/linux/${architecture}/${name}`;
  const [checksum] = (await (await get(`${url}.sha256`, signal)).text()).trim().split(/\s+/);
  await save(url, scratch.path(name), checksum, signal);
}

async function fromEtcd(base: string, name: string, download: Download, env: NodeJS.ProcessEnv): Promise<void> {
  const { scratch, signal, architecture } = download;
  const folder = `etcd-${ETCD_RELEASE}-linux-${architecture}`;
  const archive = `${folder}.tar.gz`;
  const sums = await (await get(`${base}/${ETCD_RELEASE}/SHA256SUMS`, signal)).text();
  const rows = sums.split('\n').map((line) => line.trim().split(/[\s*]+/));
  const checksum = rows.find(([, file]) => file === archive)?.[0];
  await save(`${base}/${ETCD_RELEASE}/${archive}`, scratch.path(archive), checksum, signal);
  const tar = scratch.run(
    'tar',
    ['-xzf', archive, '--no-same-owner', '--strip-components=1', `${folder}/${name}`],
    env,
  );
  if ((await tar.exited) !== 0) throw new Error(tar.obituary());
}

async function save(url: string, file: string, checksum: string | undefined, signal?: AbortSignal): Promise<void> {
  if (!checksum) throw new Error(`no checksum is published for ${url}`);
  const { body } = await get(url, signal);
  const hash = createHash('sha256');
  async function* hashed(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
    for await (const chunk of chunks) {
      hash.update(chunk);
      yield chunk;
    }
  }
  await pipeline(Readable.from(body ?? []), hashed, createWriteStream(file, { mode: 0o755 }));
  if (hash.digest('hex') !== checksum.toLowerCase())
    throw new Error(`${url} does not match its published checksum, and was thrown away`);
}

async function get(url: string, signal: AbortSignal | undefined): Promise<Response> {
  const response = await fetch(url, { signal }).catch((error: unknown) => {
    throw new Error(`cannot fetch ${url}: ${messageOf((error instanceof Error && error.cause) || error)}`);
  });
  if (!response.ok) throw new Error(`cannot fetch ${url}: HTTP ${response.status}`);
  return response;
}
