import { expect, test } from 'vitest';
import { Outbox } from '../../../../src/daemon/notify/outbox.ts';
import { startReceiver } from '../../../support/receiver.ts';

async function setUp(answer, timeoutMs = 60_000) {
  const receiver = await startReceiver(answer);
  const [warnings, losses]: string[][] = [[], []];
  const log = { warn: (_fields, line) => warnings.push(line) } as never;
  const outbox = new Outbox({
    name: 'ops',
    log,
    timeoutMs,
    retryDelaysMs: [1, 1],
    onLoss: (name) => losses.push(name),
  });
  const send = (path, url = receiver.url) => outbox.send({ url: url + path, headers: {}, body: '{}' });
  return { outbox, send, warnings, losses, paths: () => receiver.requests.map(({ path }) => path) };
}

test.each([
  [500, 3],
  [429, 3],
  [409, 3],
  [400, 1],
  [404, 1],
  [307, 1],
])('an answer of %i gets %i tries, before the next message and with no redirect followed', async (status, tries) => {
  const { outbox, send, paths, warnings, losses } = await setUp((response, path) =>
    response.writeHead(path === '/hush' ? status : 200, { location: '/elsewhere' }).end('hush'),
  );
  send('/hush');
  send('/next');
  await outbox.close(60_000);
  expect(paths()).toEqual([...Array(tries).fill('/hush'), '/next']);
  expect(losses).toEqual(['ops']);
  expect(warnings).toEqual([expect.stringContaining(`ops was not delivered: the answer was ${status}`)]);
  expect(warnings.join()).not.toMatch(/hush|127\.0/);
});

test('a message gets through after a dropped connection', async () => {
  let tries = 0;
  const { outbox, send, losses } = await setUp((response) => (++tries === 1 ? response.destroy() : response.end()));
  send('/');
  await outbox.close(60_000);
  expect({ tries, losses }).toEqual({ tries: 2, losses: [] });
});

test('a silent receiver is given up', async () => {
  const { outbox, send, warnings } = await setUp(() => {}, 20);
  send('/');
  await outbox.close(60_000);
  expect(warnings).toEqual([expect.stringContaining('no answer came in time')]);
});

test('the oldest messages give way when too many wait', async () => {
  const { outbox, send, paths, losses } = await setUp(undefined);
  for (let index = 0; index < 111; index++) send(`/${index}`);
  await outbox.close(60_000);
  expect(losses).toHaveLength(10);
  expect(paths()).toEqual(['/0', ...Array.from({ length: 100 }, (_, index) => `/${index + 11}`)]);
});

test('a silent receiver does not hold up the exit', async () => {
  const { outbox, send, warnings } = await setUp(() => {}, 600_000);
  send('/1');
  send('/2');
  await outbox.close(10);
  expect(warnings).toEqual(Array(2).fill(expect.stringContaining('the daemon is stopping')));
});
