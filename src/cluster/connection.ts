import { existsSync, readFileSync } from 'node:fs';
import { validateHeaderValue } from 'node:http';
import type { RequestOptions } from 'node:https';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import { load } from 'js-yaml';
import { messageOf, UserError } from '../lib/errors.ts';
import { hostPort } from '../lib/host.ts';
import { listAt, stringAt } from '../lib/json.ts';

export interface ConnectionOptions {
  readonly kubeconfig?: string | undefined;
  readonly context?: string | undefined;
}

export type Credentials = Pick<
  RequestOptions,
  'ca' | 'cert' | 'key' | 'servername' | 'rejectUnauthorized' | 'auth' | 'headers'
>;

export interface Connection {
  readonly server: URL;
  readonly proxy: string | undefined;
  /** Reads token files and runs credential plugins anew on every call. */
  credentials(): Promise<Credentials>;
}

interface Loaded {
  readonly config: KubeConfig;
  /** User name → token file. KubeConfig ignores `tokenFile`, and holds a pod's token for a minute after it rotates. */
  readonly tokenFiles: ReadonlyMap<string, string>;
}

const SERVICE_ACCOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';

export function loadConnection(options: ConnectionOptions, env: NodeJS.ProcessEnv = process.env): Connection {
  const { config, tokenFiles } = findConfig(options, env);
  if (options.context) config.setCurrentContext(options.context);
  const cluster = config.getCurrentCluster();
  if (!cluster) {
    const known = config.getContexts().map((context) => context.name);
    const cause = config.getCurrentContext()
      ? `no usable context "${config.getCurrentContext()}"`
      : 'no current context';
    throw new UserError(
      `The kubeconfig has ${cause}. Choose one with --context (it has: ${known.join(', ') || 'none'}).`,
    );
  }
  // The errors quote neither, as an address may hold a credential.
  if (!/^https?:\/\//i.test(cluster.server) || !URL.canParse(cluster.server))
    throw new UserError(
      `The server of "${cluster.name}" in the kubeconfig is no URL. Write it as in https://host:6443.`,
    );
  if (cluster.proxyUrl && !URL.canParse(cluster.proxyUrl))
    throw new UserError(
      `The proxy-url of "${cluster.name}" in the kubeconfig is no URL. Write it as in http://host:3128.`,
    );
  const tokenFile = tokenFiles.get(config.getCurrentUser()?.name ?? '');
  return {
    server: new URL(cluster.server),
    proxy: cluster.proxyUrl,
    async credentials() {
      const found: RequestOptions = {};
      try {
        await config.applyToHTTPSOptions(found);
        const { ca, cert, key, servername, rejectUnauthorized, auth, headers } = found;
        const token = tokenFile && { Authorization: `Bearer ${readFileSync(tokenFile, 'utf8').trim()}` };
        const all = Object.assign({}, headers, token);
        for (const [name, value] of Object.entries(all)) validateHeaderValue(name, String(value));
        return { ca, cert, key, servername, rejectUnauthorized, auth, headers: all };
      } catch (error) {
        throw new UserError(`Cannot get credentials for ${cluster.server}: ${messageOf(error).trim()}`);
      }
    },
  };
}

function findConfig(options: ConnectionOptions, env: NodeJS.ProcessEnv): Loaded {
  if (options.kubeconfig) return fromFiles([options.kubeconfig]);
  const listed = env.KUBECONFIG?.split(delimiter).filter(Boolean) ?? [];
  if (listed.length > 0) {
    // As with kubectl, one file of a list may be missing; if all are, another cluster must not stand in for them.
    const present = listed.filter((file) => existsSync(file));
    return fromFiles(present.length > 0 ? present : listed);
  }
  const folder = env.TRUEUP_SERVICE_ACCOUNT_DIR || SERVICE_ACCOUNT;
  if (env.KUBERNETES_SERVICE_HOST && existsSync(join(folder, 'token'))) return fromPod(env, folder);
  if (env.TRUEUP_SERVICE_ACCOUNT_DIR) {
    throw new UserError(
      `TRUEUP_SERVICE_ACCOUNT_DIR needs KUBERNETES_SERVICE_HOST, and the files token and ca.crt in ${folder}.`,
    );
  }
  const usual = join(env.HOME ?? homedir(), '.kube', 'config');
  if (existsSync(usual)) return fromFiles([usual]);
  throw new UserError(
    'No cluster is configured. Pass --kubeconfig, set KUBECONFIG, or start one with `trueup sandbox`.',
  );
}

function fromPod(env: NodeJS.ProcessEnv, folder: string): Loaded {
  const host = env.KUBERNETES_SERVICE_HOST ?? '';
  const server = `https://${hostPort(host, env.KUBERNETES_SERVICE_PORT ?? 443)}`;
  const config = new KubeConfig();
  config.loadFromClusterAndUser(
    { name: 'pod', server, caFile: join(folder, 'ca.crt'), skipTLSVerify: false },
    { name: 'pod' },
  );
  return { config, tokenFiles: new Map([['pod', join(folder, 'token')]]) };
}

/** Where several files define a name, the first wins, as with kubectl. */
function fromFiles(files: readonly string[]): Loaded {
  const parts = files.map(fromFile);
  const config = new KubeConfig();
  config.loadFromOptions({
    clusters: parts.flatMap((part) => part.config.getClusters()),
    users: parts.flatMap((part) => part.config.getUsers()),
    contexts: parts.flatMap((part) => part.config.getContexts()),
    currentContext: parts.map((part) => part.config.getCurrentContext()).find(Boolean) ?? '',
  });
  return { config, tokenFiles: new Map(parts.toReversed().flatMap((part) => [...part.tokenFiles])) };
}

function fromFile(file: string): Loaded {
  if (!existsSync(file))
    throw new UserError(`The kubeconfig ${file} does not exist. Check --kubeconfig and KUBECONFIG.`);
  const config = new KubeConfig();
  const tokenFiles = new Map<string, string>();
  try {
    const text = readFileSync(file, 'utf8');
    const document = load(text);
    if (!document) return { config, tokenFiles };
    config.loadFromString(text, { onInvalidEntry: 'filter' });
    config.makePathsAbsolute(dirname(file));
    for (const user of listAt(document, 'users')) {
      const tokenFile = stringAt(user, 'user', 'tokenFile');
      if (tokenFile) tokenFiles.set(stringAt(user, 'name') ?? '', resolve(dirname(file), tokenFile));
    }
  } catch (error) {
    // The lines after the first quote the file, which holds credentials.
    throw new UserError(`Cannot read the kubeconfig ${file}: ${messageOf(error).split('\n')[0]}`);
  }
  return { config, tokenFiles };
}
