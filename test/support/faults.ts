import type { ServerResponse } from 'node:http';
import { expect, inject } from 'vitest';
import { type Seen, startProxy } from './proxy.ts';
import { expectExit } from './releases.ts';
import { type Files, scenario } from './scenario.ts';
import { configMap } from './stacks.ts';

type Scenario = ReturnType<typeof scenario>;
type Proxy = Awaited<ReturnType<typeof startProxy>>;

export const STATE = '/api/v1/namespaces/trueup-system';
export const LEASES = '/apis/coordination.k8s.io/v1/namespaces/trueup-system/leases';
/** Longer than a client's quick retries, and well within the default Lease. */
export const OUTAGE_MS = 4000;

const API_TOKEN = 'test-token';

/** The smallest component that has releases: one ConfigMap of the same name, and no pod. */
export function setting(value: string, name = 'app') {
  return { [`components/${name}/manifests/map.yaml`]: configMap(name, { value }) };
}

export async function liveSetting(s: Scenario, name = 'app') {
  return (await s.kube.get('configmaps', name))?.data.value;
}

/** `outcome revision` of each entry, oldest first. */
export async function historyOf(s: Scenario, component: string) {
  const { releases } = JSON.parse(await expectExit(s.trueup('history', component, '-o', 'json'), 0));
  return releases.map(({ outcome, revision }) => `${outcome} ${revision}`).toReversed();
}

/** A scenario whose daemon reaches the cluster through a proxy, and has made the first revision healthy. */
export async function proxiedDaemon(
  files: Files,
  { flags = [], ...options }: Parameters<typeof scenario>[1] & { flags?: string[] } = {},
) {
  const s = scenario(files, { ...options, env: { TRUEUP_API_TOKEN: API_TOKEN, ...options.env } });
  const proxy = await startProxy(inject('kubeconfig'));
  const daemon = s.daemon('--kubeconfig', proxy.kubeconfig, ...flags);
  await s.healthy();
  const address = () => /"url":"(.*?)"/.exec(daemon.stderr)?.[1];
  await expect.poll(address).toBeDefined();
  async function post(route: string, body = {}) {
    const headers = { authorization: `Bearer ${API_TOKEN}` };
    const response = await fetch(`${address()}/api/v1/${route}`, {
      method: 'POST',
      headers,
      body: JSON.stringify(body),
    });
    return { status: response.status, headers: response.headers, body: JSON.parse(await response.text()) };
  }
  const isReady = async () => (await fetch(`${address()}/readyz`)).ok;
  return { s, proxy, post, isReady };
}

/** Kills a process that holds the Lease, and spares the next one the wait for it. */
export async function killHolder(s: Scenario, holder: ReturnType<Scenario['start']>) {
  await holder.kill();
  await s.kube.remove(LEASES, `trueup.${s.name}`);
}

/** Answers in the API server's place. Returns true, as the proxy's hooks need. */
export function answerWith(response: ServerResponse, code: number, message: string, headers = {}) {
  response
    .writeHead(code, { 'content-type': 'application/json', ...headers })
    .end(JSON.stringify({ kind: 'Status', apiVersion: 'v1', status: 'Failure', code, message }));
  return true;
}

/** Answers the matching requests with an error, from the first of them until `forMs` have passed or `end` is called. */
export function failRequests(proxy: Proxy, matches: (seen: Seen) => boolean, { code = 503, forMs = Infinity } = {}) {
  let until: number | undefined;
  const fault = {
    hits: 0,
    end() {
      until = 0;
    },
  };
  proxy.before = (seen, response) => {
    if (!matches(seen)) return false;
    until ??= performance.now() + forMs;
    if (performance.now() >= until) return false;
    fault.hits += 1;
    return answerWith(response, code, 'the server is currently unable to handle the request');
  };
  return fault;
}

/** The server carries out the first matching write, and the client gets a 500, or with `cut` no answer at all. */
export function loseAnswer(proxy: Proxy, matches: (seen: Seen) => boolean, { cut = false } = {}) {
  const fault = { hits: 0 };
  proxy.after = (seen, status, response) => {
    if (fault.hits > 0 || !seen.write || status >= 300 || !matches(seen)) return false;
    fault.hits += 1;
    return cut || answerWith(response, 500, 'rpc error: code = Unavailable desc = error reading from server: EOF');
  };
  return fault;
}

/** The name of the ConfigMap in the state namespace that a request writes, whatever its verb; else empty. */
function stateWritten({ write, method, url, body }: Seen): string {
  if (!write || !url.startsWith(`${STATE}/configmaps`)) return '';
  return method === 'POST' ? (JSON.parse(body).metadata.name ?? '') : url.split('?')[0].split('/').at(-1);
}

export const writesStackRecord = (seen: Seen) => /^trueup\.[^.]+$/.test(stateWritten(seen));
export const writesComponentRecord = (seen: Seen) => stateWritten(seen).includes('.components.');
export const writesRequest = (seen: Seen) => stateWritten(seen).includes('.request-');
export const isForLease = ({ url }: Seen) => url.startsWith(LEASES);
export const createsJob = (job: string) => (seen: Seen) =>
  seen.write &&
  seen.method === 'POST' &&
  /\/jobs(\?|$)/.test(seen.url) &&
  JSON.parse(seen.body).metadata.labels['trueup.dev/job'] === job;
