import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Cluster } from '../cluster/cluster.ts';
import type { Holder, Lease } from '../cluster/lease.ts';
import type { Report } from '../controller/progress.ts';
import { takeLease } from '../controller/session.ts';
import { refOf } from '../kube/object.ts';
import { UserError } from '../lib/errors.ts';
import { type StackRef, stateLabels, stateName } from '../state/records.ts';
import { type Reply, type Request, replyIn, watchRequests } from './schema.ts';

export interface Asker {
  readonly cluster: Cluster;
  readonly place: StackRef;
  readonly lease: Lease;
  readonly report: Report;
  readonly signal: AbortSignal;
}

const LOOK_MS = 200;
const ACCEPT_MS = 5000;
const IGNORED_MS = 60_000;

/** Takes the Lease, waiting out a holder that died or a command that is still at work. Returns a daemon that lives. */
export async function leaseOrDaemon({ cluster, place, lease, report, signal }: Asker): Promise<Holder | undefined> {
  for (let first: Holder | undefined; ; await sleep(LOOK_MS, undefined, { signal })) {
    const holder = await takeLease(cluster, place, lease);
    if (!holder) return undefined;
    if (holder.role === 'daemon' && first?.identity === holder.identity && first.renewTime !== holder.renewTime)
      return holder;
    if (first?.identity === holder.identity) continue;
    first = holder;
    report({ type: 'waiting', component: place.stack, message: `${holder.identity} holds the Lease` });
  }
}

/** Sends a request to the daemon and follows it. Undefined when no daemon takes it up: then nothing was done. */
export async function askDaemon(
  { cluster, place, lease, report, signal }: Asker,
  request: Request,
): Promise<Reply['answer']> {
  let holder = await lease.holder();
  if (holder?.role !== 'daemon') return undefined;
  const name = stateName(place.stack, `request-${randomBytes(5).toString('hex')}`);
  const metadata = { name, namespace: place.namespace, labels: stateLabels(place.stack, 'request') };
  const object = await cluster.create({
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata,
    data: { request: JSON.stringify(request) },
  });
  const over = new AbortController();
  let reply: Reply | undefined;
  let shown = 0;
  const take = (changed: typeof object): void => {
    reply = replyIn(changed);
    for (const progress of reply?.progress.slice(Math.max(shown - reply.skipped, 0)) ?? []) report(progress);
    if (reply) shown = reply.skipped + reply.progress.length;
    if (reply?.answer) over.abort();
  };
  try {
    await watchRequests(cluster, place, over.signal, take, name);
    const sent = performance.now();
    for (let alive = sent; !reply?.answer; ) {
      await sleep(1000, undefined, { signal: AbortSignal.any([signal, over.signal]) }).catch(() =>
        signal.throwIfAborted(),
      );
      if (reply?.answer) break;
      const now = await lease.holder().catch(() => holder);
      if (now?.role === 'daemon' && now.renewTime !== holder?.renewTime) alive = performance.now();
      const term = holder?.durationMs ?? ACCEPT_MS;
      holder = now ?? holder;
      const silent = performance.now() - alive;
      if (!reply && silent > Math.max(ACCEPT_MS, term / 4)) return undefined;
      if (!reply && performance.now() - sent > Math.max(IGNORED_MS, term))
        throw new UserError('The daemon holds the Lease but does not take up requests. Check its log and its clock.');
      // A standby needs one term to take over, and then answers in the dead daemon's place.
      if (silent > term * 2)
        throw new UserError('The daemon stopped before it answered. `trueup status` shows how far it got.');
    }
    return reply.answer;
  } finally {
    over.abort();
    await cluster.delete(refOf(object), object.metadata.uid).catch(() => {});
  }
}
