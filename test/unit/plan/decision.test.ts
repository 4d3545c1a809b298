import { expect, test } from 'vitest';
import { jobPrefix } from '../../../src/plan/jobs.ts';
import { renderStack, Simulation } from './simulation.ts';

const app = (image: string, more = {}) => ({
  app: { services: { web: { image } }, jobs: { migrate: { like: 'web' } }, upgrade: [{ run: 'migrate', ...more }] },
});

async function play(images: string[], step = {}) {
  const simulation = new Simulation();
  const migrations = [];
  for (const image of images) {
    simulation.adopt(await renderStack(app(image, step)));
    simulation.settle();
    migrations.push(simulation.log.includes('run migrate'));
  }
  return { simulation, migrations };
}

test.each([
  ['forward', ['a:1', 'a:2', 'a:3'], [false, true, true]],
  ['back, and forward again', ['a:1', 'a:2', 'a:1', 'a:2'], [false, true, false, true]],
  ['back by two releases', ['a:1', 'a:2', 'a:3', 'a:1', 'a:2'], [false, true, true, false, true]],
  ['another registry', ['a:1', 'host:5000/a:1'], [false, true]],
  ['a digest under the same tag', ['a:1', `a:1@sha256:${'a'.repeat(64)}`], [false, true]],
])('which releases migrate: %s', async (_, images, expected) => {
  expect((await play(images)).migrations).toEqual(expected);
});

test('going back past an irreversible step is held until it is forced', async () => {
  const { simulation } = await play(['a:1', 'a:2', 'a:1'], { irreversible: true });
  expect(simulation.plan('app').decision.status.message).toContain('--force');
  expect(simulation.log).toEqual([]);
  simulation.adopt(await renderStack(app('a:1', { irreversible: true })), { force: true });
  simulation.settle();
  expect(simulation.log).toEqual(['apply web', 'ready web', 'released app']);
});

test.each([
  [{ from: '<2' }, [false, true, false]],
  [{ to: '>=3' }, [false, false, true]],
  [{ from: '1', to: '3' }, [false, false, false]],
])('a step with %o runs only inside its ranges', async (range, expected) => {
  expect((await play(['a:1', 'a:v2.0', 'a:3.1.4'], range)).migrations).toEqual(expected);
});

test('a tag that is no version is an error under a range', async () => {
  await expect(play(['a:1', 'a:latest'], { to: '>=2' })).rejects.toThrow('"latest" of web is no version');
});

test('a job that moves to another component is not installed again', async () => {
  const simulation = new Simulation();
  const content = { services: { web: { image: 'a:1' } }, jobs: { seed: { like: 'web', when: 'install' } } };
  for (const name of ['old', 'new']) {
    simulation.adopt(await renderStack({ [name]: content }));
    simulation.settle();
  }
  expect(simulation.log).toEqual(['apply web', 'ready web', 'released new']);
  expect(simulation.names()).toEqual(['new']);
});

test.each([
  ['shop', 'a:1.4', 'a:1.5', 'migrate', 'shop-1-4-1-5-migrate'],
  ['shop', 'a', 'a:V2_rc.1', 'migrate', 'shop-latest-v2-rc-1-migrate'],
  ['c'.repeat(63), `a:${'1'.repeat(128)}`, 'a:2', 'migrate', `${'c'.repeat(22)}-${'1'.repeat(22)}-2-migrate`],
])('the Job of %s from %s to %s has a valid name', (component, from, to, job, expected) => {
  const attempt = { kind: 'upgrade', upgraded: ['web'], from: { web: { web: from } }, to: { web: { web: to } } };
  expect(jobPrefix(component, job, attempt)).toBe(expected);
});
