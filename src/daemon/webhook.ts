import { Hono } from 'hono';
import { LIMITS } from '../stack/limits.ts';
import { readBody, refuse, refuseBody } from './guards.ts';
import type { Served } from './served.ts';
import { proofIn } from './webhook-proof.ts';

const UNPROVEN = "The signature or token is missing or wrong. Give the webhook the daemon's TRUEUP_WEBHOOK_SECRET.";

/** The body is never parsed: it only starts a poll, and git says what is new. */
export function webhookRoutes(daemon: Served, secret: string | undefined): Hono {
  const app = new Hono();
  app.post('/', async (context) => {
    if (!secret) return refuse(context, 403, 'Webhooks are off. Start the daemon with TRUEUP_WEBHOOK_SECRET.');
    const { raw } = context.req;
    const proof = proofIn(raw.headers, secret);
    const testsConnection = raw.headers.get('x-event-key') === 'diagnostics:ping';
    // Bitbucket Data Center may leave its connection test unsigned.
    if (!proof) return testsConnection ? context.json({ result: 'pong' }) : refuse(context, 401, UNPROVEN);
    const body = await readBody(raw, LIMITS.webhookBytes, (chunk) => proof.take(chunk));
    if (body !== 'read') return refuseBody(context, body, LIMITS.webhookBytes);
    if (!proof.holds()) return refuse(context, 401, UNPROVEN);
    if (testsConnection || raw.headers.get('x-github-event') === 'ping') return context.json({ result: 'pong' });
    daemon.poll();
    return context.json({ result: 'fetching' }, 202);
  });
  app.all('/', (context) => {
    context.header('allow', 'POST');
    return refuse(context, 405, 'A webhook is sent with POST.');
  });
  return app;
}
