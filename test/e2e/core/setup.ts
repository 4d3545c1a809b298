import { inject, onTestFinished } from 'vitest';
import { connect } from '../../../src/cluster/connect.ts';
import { ManualClock } from '../../support/clock.ts';
import { kubeClient } from '../../support/kube.ts';
import { startProxy } from '../../support/proxy.ts';
import { uniqueName } from '../../support/scenario.ts';

/** A namespace in the real API server, for testing one part of the core in this process. */
export async function testNamespace() {
  const namespace = uniqueName();
  const kube = kubeClient(inject('kubeconfig'), namespace);
  await kube.create('namespaces', { metadata: { name: namespace } });
  return { namespace, kube, ref: { stack: namespace, namespace } };
}

/** What one process has: a connection that a test can break in on, and a clock that the test moves. */
export async function testProcess() {
  const proxy = await startProxy(inject('kubeconfig'));
  const clock = new ManualClock();
  const cluster = connect({ kubeconfig: proxy.kubeconfig }, { clock });
  const ending = new AbortController();
  onTestFinished(() => {
    ending.abort();
    cluster.client.close();
  });
  return { proxy, clock, cluster, signal: ending.signal };
}
