import { setImmediate as flush } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { WorkQueue } from '../../../src/controller/work-queue.ts';
import { ManualClock } from '../../support/clock.ts';

/** Work runs until the test finishes it, or until it is interrupted. */
function queueOfWork() {
  const clock = new ManualClock();
  const log: string[] = [];
  const finishers = new Map<string, () => void>();
  const queue = new WorkQueue(clock, (key, signal) => {
    log.push(`start ${key}`);
    return new Promise((resolve) => {
      finishers.set(key, resolve);
      signal.addEventListener('abort', () => resolve(void log.push(`interrupted ${key}`)));
    });
  });
  const finish = (key: string) => flush(finishers.get(key)());
  return { clock, log, queue, finish };
}

const isSettled = (promise: Promise<unknown>) => Promise.race([promise.then(() => true), flush(false)]);

test('keys run side by side, and a key that is added while it runs gets one more run', async () => {
  const { queue, log, finish } = queueOfWork();
  for (const key of ['a', 'b', 'a', 'a']) queue.add(key);
  expect(log).toEqual(['start a', 'start b']);
  await finish('a');
  await finish('a');
  expect(log).toEqual(['start a', 'start b', 'start a']);
  expect([queue.isBusy('a'), queue.isBusy('b')]).toEqual([false, true]);
});

test('an interruption ends the run of that key alone, and it starts again', async () => {
  const { queue, log } = queueOfWork();
  queue.add('a');
  queue.add('b');
  queue.add('a', { interrupt: true });
  await flush();
  expect(log).toEqual(['start a', 'start b', 'interrupted a', 'start a']);
});

test('a delayed key runs when its latest delay is up', () => {
  const { queue, log, clock } = queueOfWork();
  queue.addAfter('a', 1000);
  queue.addAfter('a', 5000);
  clock.advance(4999);
  expect(log).toEqual([]);
  clock.advance(1);
  expect(log).toEqual(['start a']);
});

test('adding a key at once drops its delayed run', async () => {
  const { queue, log, clock, finish } = queueOfWork();
  queue.addAfter('a', 1000);
  queue.add('a');
  await finish('a');
  clock.advance(1000);
  expect(log).toEqual(['start a']);
});

test.each([
  [true, false],
  [false, true],
])('with a delayed run that is awaited: %s, the queue is idle: %s', async (awaited, idle) => {
  const { queue } = queueOfWork();
  queue.addAfter('a', 1000, { awaited });
  expect([await isSettled(queue.idle()), await isSettled(queue.settled('a'))]).toEqual([idle, idle]);
  expect(await isSettled(queue.settled('b'))).toBe(true);
});

test('an exclusive task interrupts its keys, holds them back, and lets the others run', async () => {
  const { queue, log } = queueOfWork();
  queue.add('a');
  await queue.exclusive(new Set(['a']), async () => {
    queue.add('a');
    queue.add('b');
    await flush();
    log.push('task');
  });
  expect(log).toEqual(['start a', 'interrupted a', 'start b', 'task', 'start a']);
});

test('exclusive tasks that share a key run in order, also after one has failed', async () => {
  const { queue, log } = queueOfWork();
  const task = (name: string) => async () => {
    log.push(`begin ${name}`);
    await flush();
    log.push(`end ${name}`);
    if (name === 'first') throw new Error('failed');
  };
  const results = await Promise.allSettled([
    queue.exclusive(new Set(['a']), task('first')),
    queue.exclusive('all', task('second')),
    queue.exclusive(new Set(['b']), task('third')),
  ]);
  expect(results.map(({ status }) => status)).toEqual(['rejected', 'fulfilled', 'fulfilled']);
  expect(log).toEqual(['first', 'second', 'third'].flatMap((name) => [`begin ${name}`, `end ${name}`]));
});

test('closing ends the work and every wait, and nothing starts afterwards', async () => {
  const { queue, log, clock } = queueOfWork();
  queue.add('a');
  queue.addAfter('b', 1000);
  const waits = Promise.allSettled([queue.idle(), queue.settled('a')]);
  const reason = new Error('closed');
  await queue.close(reason);
  queue.add('c');
  clock.advance(1000);
  expect((await waits).map((wait) => wait.reason)).toEqual([reason, reason]);
  expect(log).toEqual(['start a', 'interrupted a']);
});
