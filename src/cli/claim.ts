import { claimPods } from '../features/pools/claim.ts';
import type { PoolClients } from '../features/pools/claims.ts';
import { listClaims, receiptOf } from '../features/pools/describe.ts';
import { releaseClaim } from '../features/pools/release.ts';
import { UserError } from '../lib/errors.ts';
import { Records } from '../state/records.ts';
import type { Flags } from './flags.ts';
import { locateStack } from './locate.ts';
import { interruption } from './signals.ts';
import { count, printResult, table } from './terminal.ts';

export async function claim(flags: Flags, [pool = '']: readonly string[]): Promise<number> {
  const order = {
    pool,
    count: flags.count === undefined ? undefined : Number(flags.count),
    into: flags.into,
    ttlMs: flags.ttl,
    timeoutMs: flags.timeout,
    data: parseData(flags.data),
  };
  const made = await claimPods(await poolClientsOf(flags), order, interruption());
  const lines = [
    `id       ${made.id}`,
    `url      ${made.url}`,
    ...made.pods.map((pod) => `pod      ${pod}`),
    ...(made.expires ? [`expires  ${made.expires}`] : []),
  ];
  printResult(flags, receiptOf(made), () => lines.join('\n'));
  return 0;
}

export async function release(flags: Flags, [id = '']: readonly string[]): Promise<number> {
  const result = await releaseClaim(await poolClientsOf(flags), id, flags.pod);
  printResult(flags, result, () =>
    flags.pod === undefined
      ? `Released ${id}, with ${count(result.released.length, 'pod')}.`
      : `Released the pod ${flags.pod} of ${id}.`,
  );
  return 0;
}

export async function claims(flags: Flags, [pool]: readonly string[]): Promise<number> {
  const clients = await poolClientsOf(flags);
  const found = (await listClaims(clients)).filter((each) => pool === undefined || each.pool === pool);
  const rows = found.map((each) => [
    each.id,
    each.pool,
    each.url,
    each.expires?.replace('T', ' ').slice(0, 19) ?? 'never',
    each.pods.join('\n'),
  ]);
  printResult(flags, { stack: clients.stack, claims: found }, () =>
    table(['ID', 'POOL', 'URL', 'EXPIRES (UTC)', 'PODS'], rows),
  );
  return 0;
}

async function poolClientsOf(flags: Flags): Promise<PoolClients> {
  const { cluster, ref } = await locateStack(flags);
  return {
    stack: ref.stack,
    cluster: cluster.forStack(ref.namespace),
    records: await Records.load(cluster, ref),
  };
}

function parseData(text: string | undefined): unknown {
  try {
    return text === undefined ? undefined : JSON.parse(text);
  } catch {
    throw new UserError(`--data is not JSON. Write something like '{"function": "resize"}'.`);
  }
}
