import type { Cluster } from '../cluster/cluster.ts';
import type { SyncOptions } from '../controller/engine.ts';
import type { Report } from '../controller/progress.ts';
import { checkCluster, connect, findStack, leaseOf, Session } from '../controller/session.ts';
import { Deployer } from '../controller/stack-controller.ts';
import type { ConsulSettings } from '../features/consul/client.ts';
import type { UserError } from '../lib/errors.ts';
import { type Asker, leaseOrDaemon } from '../requests/client.ts';
import type { Snapshot, Source } from '../source/snapshot.ts';
import { readSettings } from '../stack/settings.ts';
import type { StackRef } from '../state/records.ts';
import { consulSettings } from './consul.ts';
import type { Flags } from './flags.ts';
import { rendererOptions, withSnapshot } from './offline.ts';
import { showProgress } from './progress.ts';
import { interruption } from './signals.ts';

export interface Located {
  readonly cluster: Cluster;
  readonly place: StackRef;
}

export interface Writer extends Asker {
  readonly consul: ConsulSettings;
}

export function syncOptionsOf({
  only,
  retry,
  force,
  skipStep,
  allowPrune,
  wait,
  timeout,
  ignoreWindow,
}: Flags): SyncOptions {
  const retries = retry || skipStep !== undefined;
  return {
    only,
    retry: retries,
    force,
    skipStep,
    allowPrune: allowPrune ? 'all' : undefined,
    noWait: wait === false,
    timeoutMs: timeout,
    ignoreWindow,
    everything: true,
  };
}

/** For a command with no source. */
export async function locateStack(flags: Flags): Promise<Located> {
  const cluster = connect(flags);
  return { cluster, place: await findStack(cluster, flags.stateNamespace, flags.stack) };
}

/** For a command with a source, which names the stack. */
export function withStack<T>(
  flags: Flags,
  use: (located: Located, snapshot: Snapshot, source: Source) => Promise<T>,
): Promise<T> {
  const cluster = connect(flags);
  // Both take a while, so discovery runs beside the fetch. Its failure shows again where it is needed.
  const discovered = cluster.discovery.refresh();
  discovered.catch(() => {});
  return withSnapshot(flags, async (snapshot, source) => {
    const settings = await readSettings(snapshot, rendererOptions(flags));
    await discovered;
    await checkCluster(cluster, settings);
    return use({ cluster, place: { stack: settings.name, namespace: flags.stateNamespace } }, snapshot, source);
  });
}

export function askerOf({ cluster, place }: Located, flags: Flags, report: Report = showProgress): Writer {
  return {
    cluster,
    place,
    consul: consulSettings(flags),
    lease: leaseOf(cluster, place, 'command', flags.leaseDuration),
    report,
    signal: interruption(),
  };
}

/** Does some work as the stack's one writer, and frees the Lease however that ends. `daemon` is called if one lives. */
export async function asWriter<T>(
  asker: Writer,
  work: (deployer: Deployer, signal: AbortSignal) => Promise<T>,
  daemon: (identity: string) => Promise<T>,
): Promise<T> {
  const { cluster, place, lease, report } = asker;
  const holder = await leaseOrDaemon(asker).catch((error: unknown) => {
    asker.signal.throwIfAborted();
    throw error;
  });
  if (holder) return daemon(holder.identity);
  let deployer: Deployer | undefined;
  try {
    deployer = new Deployer(await Session.open(cluster, place, 'write', asker.consul), report, false);
    const signal = AbortSignal.any([asker.signal, lease.lost]);
    signal.throwIfAborted();
    const ended = new Promise<never>((_, reject) =>
      signal.addEventListener('abort', () => reject(signal.reason as UserError)),
    );
    return await Promise.race([work(deployer, signal), ended]);
  } finally {
    await deployer?.close();
    await lease.release();
  }
}
