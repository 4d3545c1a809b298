import { inject } from 'vitest';
import { startProxy } from '../proxy.ts';
import { type Files, scenario } from '../scenario.ts';
import { explainRecordWrites } from './record-writes.ts';

/** trueup's side of a comparison: one stack, with a component for each case. */
export function trueupSide({ kubeconfig = inject('kubeconfig'), env = {}, timeout = '60s' } = {}) {
  // A long Lease, because a busy machine must not fail a test.
  const stack = scenario({}, { kubeconfig, settings: { timeout }, env: { TRUEUP_LEASE_DURATION: '5m', ...env } });

  /** The components that are not healthy → why. */
  async function sync(...flags: string[]) {
    const { stdout, stderr } = await stack.sync('--allow-prune', '-o', 'json', ...flags);
    if (!stdout) throw new Error(`trueup sync gave no status:\n${stderr.slice(-4000)}`);
    const ill = JSON.parse(stdout).components.filter(({ state }) => state !== 'healthy');
    return new Map<string, string>(ill.map(({ name, state, message }) => [name, `trueup is ${state}: ${message}`]));
  }

  return {
    namespace: stack.name,
    kube: stack.kube,
    folder: stack.repo.dir,
    deploy(files: Files) {
      stack.commit(files);
      return sync();
    },
    /** Syncs once more, and gives each write with the component that it names, if any. */
    async syncAgain() {
      const proxy = await startProxy(kubeconfig);
      const explain = await explainRecordWrites(stack.kube, stack.name);
      const ill = await sync('--kubeconfig', proxy.kubeconfig);
      if (proxy.requests.length === 0) throw new Error('The sync did not go through the proxy.');
      const writes = proxy.requests
        .filter(({ write }) => write)
        .flatMap(({ method, url, body }) => {
          const records = url.includes('/trueup-system/configmaps/') && body ? explain(body) : [];
          const component = /"trueup\.dev\/component":"([^"]+)"/.exec(body)?.[1];
          return records.length > 0 ? records : [{ component, what: `${method} ${url.split('?')[0]}` }];
        })
        .filter(({ isNews }) => !isNews)
        .map(({ component, what }) => ({ component, fault: `a further sync writes ${what}` }));
      return { ill, writes };
    },
  };
}
