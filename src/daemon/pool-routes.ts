import { type Context, Hono } from 'hono';
import { z } from 'zod';
import { BadRequest } from '../controller/sync-options.ts';
import { claimPods } from '../features/pools/claim.ts';
import { NoSuch } from '../features/pools/claims.ts';
import { listClaims, receiptOf } from '../features/pools/describe.ts';
import { OnClaimFailed } from '../features/pools/on-claim.ts';
import { PoolEmpty } from '../features/pools/pool.ts';
import { releaseClaim } from '../features/pools/release.ts';
import { parseDuration } from '../lib/duration.ts';
import { refuse } from './guards.ts';
import { fieldsIn, textOf } from './json-body.ts';
import type { Served } from './served.ts';

const BODY_BYTES = 64 * 1024;
const DURATION = 'Write a duration such as "30s" or "1h30m"';

const duration = z.string(DURATION).transform(parseDuration).pipe(z.number(DURATION));
const FLAGS = z
  .strictObject({ count: z.number(), into: z.string(), ttl: duration, timeout: duration, data: z.unknown() })
  .partial();

/** Claims need no Lease, so a standby serves them itself. */
export function poolRoutes(daemon: Served): Hono {
  const app = new Hono();
  app.post('/pools/:pool/claims', (context) =>
    answer(context, async () => {
      const body = await textOf(context, BODY_BYTES);
      if (typeof body !== 'string') return body;
      const { ttl, timeout, ...rest } = fieldsIn(body, FLAGS);
      const order = { ...rest, pool: context.req.param('pool'), ttlMs: ttl, timeoutMs: timeout };
      // A caller who has hung up would never learn the id, and so never release it.
      const claim = await claimPods(await daemon.pools(), order, context.req.raw.signal);
      return context.json(receiptOf(claim), order.into === undefined ? 201 : 200);
    }),
  );
  app.get('/claims', (context) =>
    answer(context, async () => {
      const clients = await daemon.pools();
      return context.json({ stack: clients.stack, claims: await listClaims(clients) });
    }),
  );
  app.on('DELETE', ['/claims/:id', '/claims/:id/pods/:pod'], (context) =>
    answer(context, async () => {
      const { id = '', pod } = context.req.param() as Record<string, string>;
      return context.json(await releaseClaim(await daemon.pools(), id, pod));
    }),
  );
  return app;
}

async function answer(context: Context, respond: () => Promise<Response>): Promise<Response> {
  // To ignore `?pod=NAME` would release the whole claim.
  if (Object.keys(context.req.query()).length > 0) throw new BadRequest('This route takes no query parameter.');
  try {
    return await respond();
  } catch (error) {
    if (error instanceof NoSuch) return refuse(context, 404, error.message);
    if (error instanceof OnClaimFailed) return refuse(context, 502, error.message);
    if (!(error instanceof PoolEmpty)) throw error;
    context.header('retry-after', '2');
    return refuse(context, 503, error.message);
  }
}
