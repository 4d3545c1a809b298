import { expect, test } from 'vitest';
import { Activity } from '../../../src/cli/activity.ts';
import type { Progress } from '../../../src/controller/progress.ts';

const revision: Progress = { type: 'revision', revision: 'abc' };
const state = (component, to, message = ''): Progress => ({ type: 'state', component, state: to, message });
const waiting = (component, message): Progress => ({ type: 'waiting', component, message });
const step = (component): Progress => ({ type: 'step', component, verb: 'create', subject: 'Job a/b', reason: 'new' });

/** An event a second, and a look a second after the last. */
function shown(events: Progress[], { columns = 80, rows = 24, now = events.length * 1000 } = {}) {
  const activity = new Activity(0);
  for (const [index, event] of events.entries()) activity.take(event, index * 1000);
  return activity.lines(now, { columns, rows }).map(({ text }) => text);
}

test.each<[string, Progress[], string[]]>([
  ['nothing yet', [], ['[0s] starting']],
  ['the Lease', [waiting('s', 'x holds the Lease')], ['s     1s  waiting: x holds the Lease', '[1s] 1 progressing']],
  ['the Lease was won', [waiting('s', 'x holds the Lease'), revision], ['[2s] comparing']],
  ['a step that no state will follow', [revision, step('nodes')], ['[2s] comparing']],
  [
    'work comes before what it blocks, and keeps its clock',
    [revision, state('web', 'blocked', 'needs db'), state('db', 'progressing'), step('db'), revision],
    ['db      3s  create Job a/b', 'web     4s  blocked: needs db', '[5s] 1 progressing, 1 blocked'],
  ],
  [
    'what has ended is only counted',
    [state('a', 'progressing'), state('a', 'healthy'), waiting('b', 'x'), state('b', 'rolled-back')],
    ['[4s] 1 rolled-back, 1 healthy'],
  ],
  ['control characters', [waiting('a', 'x\u001b[2J\r\ny\tz')], ['a     1s  waiting: x[2J; y z', '[1s] 1 progressing']],
])('%s', (_, events, lines) => expect(shown(events)).toEqual(lines));

test('only waits and passing states are left out of the lines that stay', () => {
  const activity = new Activity(0);
  const passing = [waiting('a', 'x'), state('a', 'progressing'), state('a', 'blocked')];
  const kept: Progress[] = [revision, step('a'), state('a', 'degraded'), { type: 'warning', message: 'x' }];
  expect([...passing, ...kept].filter((event) => activity.take(event, 0))).toEqual(kept);
});

test.each([
  [59_999, '59s'],
  [65_000, '1m05s'],
  [3_720_000, '1h02m'],
])('%i ms is %s', (now, text) => expect(shown([], { now })).toEqual([`[${text}] starting`]));

test.each([
  [200, 12, 'and 990 more'],
  [10, 5, 'and 997 more'],
  [4, 2, 'and 1000 more'],
  [2, 1, undefined],
])('1,000 components in %i rows take %i lines', (rows, length, more) => {
  const events = Array.from({ length: 1000 }, (_, index) => state(`c${index}`, 'progressing'));
  const lines = shown(events, { rows });
  expect([lines.length, lines.at(-2), lines.at(-1)]).toEqual([length, more, '[16m40s] 1000 progressing']);
});

test.each([
  ['abcdefghij', 'abcdefghij'],
  ['abcdefghijk', 'abcdefghi…'],
  ['数据库迁移', '数据库迁移'],
  ['数据库迁移中', '数据库迁…'],
  ['a🚀🚀🚀🚀🚀', 'a🚀🚀🚀🚀…'],
])('%s in ten columns', (message, cut) => {
  expect(shown([waiting('a', message)], { columns: 30 })[0]).toBe(`a     1s  waiting: ${cut}`);
});

test('no line reaches the last column, however narrow the window', () => {
  for (let columns = 1; columns < 40; columns++)
    for (const line of shown([waiting('a-long-component-name', 'x'.repeat(50))], { columns }))
      expect(line.length).toBeLessThan(columns);
});
