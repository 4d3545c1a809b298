import { expect, test } from 'vitest';
import { chapters, created, expectExit, IRREVERSIBLE, running, shop } from '../support/releases.ts';
import { scenario } from '../support/scenario.ts';

const at = (tag) => [`web shop:${tag}`, `worker shop:${tag}`];

test.each([
  ['version', '1.0.0', '1.1.0', '2.0.0'],
  ['commit hash', 'f00dfa1', '3c9e1b7', '1234567'],
])('a revert to a %s that never ran needs --force past an irreversible step, and only rolls', async (_, ...tags) => {
  const [first, skipped, last] = tags;
  const s = scenario(shop(first));
  await s.deploy();
  s.commit(shop(skipped));
  s.commit(shop(last, { upgrade: IRREVERSIBLE }));
  await s.deploy();

  const next = await chapters(s);
  s.repo.git('revert', '--no-commit', 'HEAD');
  s.commit({});
  expect((await s.plan()).stdout).toMatch(/irreversible.*--force/s);
  await expectExit(s.sync(), 1, /irreversible.*--force/);
  expect((await s.component('shop')).state).toBe('blocked');
  expect(created(await next())).toEqual([]);
  expect(await running(s)).toEqual(at(last));

  await s.deploy('--force');
  expect(created(await next())).toEqual(['web', 'worker']);
  expect(await running(s)).toEqual(at(skipped));

  await expectExit(s.trueup('rollback', 'shop'), 1, /forward.*--force/);
  s.commit(shop(last, { upgrade: IRREVERSIBLE }));
  await s.deploy();
  expect(created(await next())).toEqual(expect.arrayContaining(['backup', 'migrate']));
  expect(await running(s)).toEqual(at(last));
});
