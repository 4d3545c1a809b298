import { once } from 'node:events';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Steps } from '../../../src/plan/step.ts';
import { StepFailure } from '../../../src/steps/context.ts';
import { execute } from '../../../src/steps/executor.ts';

function plan(needs: number[][]) {
  const steps = new Steps();
  for (const [position, earlier] of needs.entries()) {
    steps.add(
      'release',
      { do: 'join' },
      earlier.map((each) => steps.list[each]),
      String(position),
    );
  }
  return steps.list;
}

const never = new AbortController().signal;
const failure = new StepFailure('rollout', 'apps/Deployment/shop/web', 'not healthy');

test('in any timing, a step starts only after those it needs have ended', async () => {
  const graphs = fc.array(fc.array(fc.nat(), { maxLength: 3 }), { maxLength: 12 });
  await fc.assert(
    fc.asyncProperty(graphs, fc.scheduler(), async (graph, scheduler) => {
      const steps = plan(graph.map((edges, position) => (position === 0 ? [] : edges.map((edge) => edge % position))));
      const ended = new Set();
      const perform = async (step) => {
        expect(step.needs.every((needed) => ended.has(needed))).toBe(true);
        await scheduler.schedule(Promise.resolve());
        ended.add(step);
      };
      expect(await scheduler.waitFor(execute(steps, { perform, survivesFailure: () => false }, never))).toEqual({
        ended: 'done',
      });
      expect(ended.size).toBe(steps.length);
    }),
    { seed: 3 },
  );
});

test('a closed gate holds up only what follows it', async () => {
  const taken = [];
  const perform = async ({ reason }) => (reason === '0' ? 'waits for db' : void taken.push(reason));
  const result = await execute(plan([[], [0], [], [2]]), { perform, survivesFailure: () => false }, never);
  expect([result, taken]).toEqual([{ ended: 'blocked', reasons: ['waits for db'] }, ['2', '3']]);
});

test('a failure ends the waits beside it, and only surviving steps are still taken', async () => {
  const taken = [];
  const perform = async ({ reason }, signal) => {
    if (reason === '1') throw failure;
    if (reason === '0') await once(signal, 'abort');
    taken.push(reason);
  };
  const result = await execute(
    plan([[], [], [0], [0], [1]]),
    { perform, survivesFailure: ({ reason }) => reason >= '3' },
    never,
  );
  expect([result, taken]).toEqual([{ ended: 'failed', failures: [failure] }, ['0', '3']]);
});

test('an error that is no failure of the release is thrown, so that nothing is rolled back for it', async () => {
  const perform = () => Promise.reject(new Error('the server is away'));
  await expect(execute(plan([[]]), { perform, survivesFailure: () => true }, never)).rejects.toThrow('away');
});
