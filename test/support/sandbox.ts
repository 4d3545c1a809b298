import { inject, onTestFinished } from 'vitest';
import { type ApiRequest, Client, MERGE_PATCH } from '../../src/cluster/client.ts';
import { loadConnection } from '../../src/cluster/connection.ts';
import { unless } from '../../src/cluster/errors.ts';
import { RULES_LABEL, type Rule } from '../../src/sandbox/nodes/behaviour.ts';
import { type SandboxOptions, startSandbox } from '../../src/sandbox/sandbox.ts';

async function send(kubeconfig: string, request: ApiRequest) {
  const client = Client.connect(loadConnection({ kubeconfig }));
  try {
    return await client.request(request);
  } finally {
    client.close();
  }
}

/** Replaces the rules for a namespace's pods, also those that exist. It creates the namespace if need be. */
export async function setPodRules(namespace: string, rules: Rule[], kubeconfig = inject('kubeconfig')) {
  const body = { metadata: { name: namespace } };
  await unless([409], send(kubeconfig, { method: 'POST', path: '/api/v1/namespaces', body }));
  const metadata = { name: 'sandbox-rules', labels: { [RULES_LABEL]: 'true' } };
  await send(kubeconfig, {
    method: 'PATCH',
    path: `/api/v1/namespaces/${namespace}/configmaps/${metadata.name}`,
    query: { fieldManager: 'test', force: true },
    contentType: 'application/apply-patch+yaml',
    body: { apiVersion: 'v1', kind: 'ConfigMap', metadata, data: { rules: JSON.stringify(rules) } },
  });
}

/** A sandbox for one test that changes nodes or restarts the API server. It stops when the test ends. */
export async function privateSandbox(options: SandboxOptions = {}) {
  const sandbox = await startSandbox(options);
  onTestFinished(() => sandbox.stop());
  return sandbox;
}

/** For a private sandbox only. */
export async function setNodeReady(kubeconfig: string, node: string, ready: boolean) {
  const body = { metadata: { annotations: { 'sandbox.trueup.dev/ready': String(ready) } } };
  await send(kubeconfig, { method: 'PATCH', path: `/api/v1/nodes/${node}`, body, contentType: MERGE_PATCH });
}
