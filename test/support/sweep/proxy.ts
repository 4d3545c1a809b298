import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import http from 'node:http';
import https from 'node:https';

export interface Upstream {
  server: string;
  token: string;
  agent: https.Agent;
}

/** One request, as the proxy received it. */
export interface Exchange {
  /** Also its ID in the audit log. */
  id: string;
  time: number;
  method: string;
  url: URL;
  body: string;
  /** What the API server answered, whatever the sender was told. Unset if it never got there. */
  status?: number;
  /** Sends it on, and resolves when the server has acted. The answer is not passed back. */
  forward(): Promise<http.IncomingMessage | undefined>;
  /** Sends it on, and passes the answer back. */
  pass(): Promise<void>;
  refuse(status: number, message: string, headers?: object): void;
  drop: () => void;
}

/** A listener for one process, so that every request has a known sender and one process can be cut off alone. */
export async function startProxy(upstream: Upstream, handle: (exchange: Exchange) => unknown) {
  const listener = http.createServer({ keepAliveTimeout: 0 }, async (request, response) => {
    const time = Date.now();
    const body = Buffer.concat(await request.toArray().catch(() => [])).toString();
    if (request.complete) await handle(exchangeOf(upstream, request, response, { time, body }));
  });
  await once(listener.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `http://127.0.0.1:${listener.address().port}`,
    cutConnections: () => listener.closeAllConnections(),
    close: () => listener.close().closeAllConnections(),
  };
}

function exchangeOf({ server, token, agent }: Upstream, request, response, received): Exchange {
  const { method } = request;
  const exchange: Exchange = {
    ...received,
    id: randomUUID(),
    method,
    url: new URL(server + request.url),
    forward: () =>
      new Promise((resolve) => {
        const own = { host: exchange.url.host, authorization: `Bearer ${token}`, 'audit-id': exchange.id };
        const sent = https.request(exchange.url, { method, agent, headers: { ...request.headers, ...own } });
        sent.on('response', (answer) => {
          exchange.status = answer.statusCode;
          resolve(answer.on('error', exchange.drop));
        });
        sent.on('error', () => resolve(undefined)).end(exchange.body);
        // A write that is on its way lands even if its sender has gone.
        if (method === 'GET') response.on('close', () => response.writableFinished || sent.destroy());
      }),
    async pass() {
      const answer = await exchange.forward();
      if (!answer || response.destroyed) {
        answer?.destroy();
        return exchange.drop();
      }
      response.writeHead(answer.statusCode, answer.headers);
      if (exchange.url.searchParams.has('watch')) response.flushHeaders();
      answer.pipe(response);
    },
    refuse(code, message, headers = {}) {
      response.writeHead(code, { 'content-type': 'application/json', ...headers });
      response.end(JSON.stringify({ kind: 'Status', apiVersion: 'v1', status: 'Failure', message, code }));
    },
    drop: () => void response.destroy(),
  };
  return exchange;
}
