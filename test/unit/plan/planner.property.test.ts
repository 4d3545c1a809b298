import fc from 'fast-check';
import { expect, test } from 'vitest';
import { renderStack, Simulation } from './simulation.ts';

const unit = fc.record({
  component: fc.constantFrom('a', 'b', 'c'),
  kind: fc.constantFrom('service', 'service', 'service', 'install', 'release', 'change', 'manual'),
  after: fc.array(fc.nat(), { maxLength: 2 }),
  change: fc.constantFrom('none', 'image', 'image', 'config', 'added', 'removed'),
});
const step = fc.record({ action: fc.constantFrom('run', 'stop', 'roll'), on: fc.nat(), irreversible: fc.boolean() });
const story = fc.record({
  units: fc.array(unit, { minLength: 1, maxLength: 9, size: 'max' }),
  steps: fc.array(step, { maxLength: 5, size: 'max' }),
  dice: fc.infiniteStream(fc.noBias(fc.nat(1000))),
});

/** Units only depend on earlier ones, so there is no cycle among them, though there may be among components. */
function stackAt({ units, steps }, version: 1 | 2) {
  const present = units
    .map((each, position) => ({ ...each, name: `u${position}`, position }))
    .filter(({ change }) => change !== (version === 1 ? 'added' : 'removed'));
  const components = {};
  for (const each of present) {
    const earlier = each.position === 0 ? [] : each.after.map((number) => `u${number % each.position}`);
    each.dependsOn = [...new Set(earlier)].filter((name) => present.some((other) => other.name === name));
    const body = {
      image: `app:${each.change === 'image' ? version : 1}`,
      env: { SETTING: each.change === 'config' ? version : 1 },
      dependsOn: each.dependsOn,
    };
    const component = (components[each.component] ??= { services: {}, jobs: {} });
    if (each.kind === 'service') component.services[each.name] = { ...body, ports: [80] };
    else component.jobs[each.name] = { ...body, when: each.kind };
  }
  const [services, jobs] = [Object.keys(components.a?.services ?? {}), Object.keys(components.a?.jobs ?? {})];
  const upgrade = steps.flatMap(({ action, on, irreversible }) => {
    const target = action === 'run' ? jobs[on % jobs.length] : services[on % services.length];
    return target ? [{ [action]: action === 'run' ? target : [target], irreversible }] : [];
  });
  if (components.a) components.a.upgrade = upgrade;
  return { components, present, upgrade };
}

function expectEdges(log: string[], present, exempt: (unit, dependency) => boolean) {
  for (const each of present) {
    const begins = log.findIndex((line) => line === `apply ${each.name}` || line === `run ${each.name}`);
    if (begins < 0) continue;
    const service = log.indexOf(`apply Service/${each.name}`);
    expect(service, `the Service of ${each.name} comes first`).toBeLessThan(begins);
    for (const name of each.dependsOn) {
      if (
        exempt(
          each,
          present.find((other) => other.name === name),
        )
      )
        continue;
      const ends = log.findLastIndex((line) => line === `ready ${name}` || line === `run ${name}`);
      expect(ends, `${each.name} follows ${name} in: ${log.join(', ')}`).toBeLessThan(begins);
    }
  }
}

function expectSettled(simulation: Simulation, present) {
  for (const name of simulation.names()) {
    const { decision, steps, record } = simulation.plan(name);
    expect([decision.go, steps.length, record.stopped], `${name} after: ${simulation.log.join(', ')}`).toEqual([
      'keep',
      0,
      {},
    ]);
  }
  const running = [...simulation.live].filter(([key, live]) => key.includes('/Deployment/') && live.replicas === 1);
  const services = present.filter((each) => each.kind === 'service');
  expect(new Set(running.map(([key]) => key.split('/')[3]))).toEqual(new Set(services.map((each) => each.name)));
}

test('for random stacks and changes, every edge is respected, each step runs once, and then nothing is left to do', async () => {
  let upgrades = 0;
  await fc.assert(
    fc.asyncProperty(story, fc.boolean(), async (told, crashing) => {
      const roll = () => told.dice.next().value;
      const simulation = new Simulation();
      const play = async ({ components }) => {
        const stack = await renderStack(components);
        expect([...stack.broken.values()]).toEqual([]);
        simulation.adopt(stack);
        simulation.settle(
          (count) => roll() % count,
          () => crashing && roll() % 5 === 0,
        );
        return simulation.log;
      };
      const runs = (log, name) => log.filter((line) => line === `run ${name}`).length;

      const first = stackAt(told, 1);
      const installed = await play(first);
      expectEdges(installed, first.present, () => false);
      expectSettled(simulation, first.present);
      for (const { name, kind } of first.present)
        expect(runs(installed, name)).toBe(['service', 'manual'].includes(kind) ? 0 : 1);

      const second = stackAt(told, 2);
      const log = await play(second);
      const upgraded = second.present.some(
        (each) => each.component === 'a' && each.kind === 'service' && each.change === 'image',
      );
      const steps = upgraded ? second.upgrade : [];
      const named = new Set(steps.flatMap((each) => each.run ?? each.stop ?? each.roll));
      upgrades += steps.length > 0 ? 1 : 0;
      // Among the units of an upgrade, the order of its steps wins over dependsOn.
      const needsBack = (name) => simulation.input.index.reaches(name, 'a');
      expectEdges(
        log,
        second.present,
        (each, dependency) =>
          steps.length > 0 &&
          each.component === 'a' &&
          (dependency.component === 'a' || needsBack(dependency.component)),
      );
      expectSettled(simulation, second.present);
      const stepRuns = log.filter((line) => line.startsWith('run ') && named.has(line.slice(4)));
      expect(stepRuns).toEqual(steps.filter((each) => each.run).map((each) => `run ${each.run}`));
      for (const { name, kind, change } of second.present) {
        if (!named.has(name) && kind === 'install') expect(runs(log, name)).toBe(change === 'added' ? 1 : 0);
        if (kind === 'service' && change === 'none' && !named.has(name)) expect(log).not.toContain(`apply ${name}`);
      }
    }),
    { seed: 7, numRuns: 400 },
  );
  expect(upgrades).toBeGreaterThan(50);
});
