import fc from 'fast-check';
import picomatch from 'picomatch';
import { expect, test } from 'vitest';
import { excludeTest } from '../../../src/render/manifest/exclude.ts';
import { APP, attempt, problems } from './render.ts';

test('a pattern takes the paths that picomatch takes', () => {
  const joined = (parts: string[], most: number) =>
    fc.array(fc.constantFrom(...parts), { minLength: 1, maxLength: most }).map((all) => all.join(''));
  const letters = ['a', 'b', '.a', 'é', '😀', ' ', '-', '+', '1'];
  const syntax = [
    '*',
    '*',
    '**',
    '?',
    '[ab]',
    '[^a]',
    '[a-c]',
    '{a,b}',
    '{1..3}',
    '(a|b)',
    '[[:alpha:]]',
    '\\*',
    '.*a',
  ];
  const below = (name: fc.Arbitrary<string>) =>
    fc.array(name, { minLength: 1, maxLength: 3 }).map((all) => all.join('/'));
  const paths = fc.sample(
    below(
      joined(
        letters.filter((letter) => letter !== '😀'),
        2,
      ),
    ),
    { seed: 1, numRuns: 150 },
  );
  for (const pattern of fc.sample(below(joined([...letters, ...syntax], 3)), { seed: 2, numRuns: 400 })) {
    const glob = pattern.includes('/') ? pattern : `**/${pattern}`;
    const matches = picomatch([glob, `${glob}/**`], { dot: true, nonegate: true, noextglob: true });
    expect(paths.filter(excludeTest(pattern)), pattern).toEqual(paths.filter((path) => matches(path)));
  }
  expect(excludeTest('a/😀')('a/😀/b')).toBe(true);
});

test.each([
  ['a'.repeat(1001), 'over 1000 characters'],
  ['(?!a)*', 'too complex'],
])('a pattern that cannot be matched in linear time is refused at its place', async (pattern, cause) => {
  expect(await problems({ [APP]: `exclude:\n  - ok\n  - "${pattern}"` })).toEqual([
    expect.stringMatching(`^${APP}:3:5  exclude\\[1\\]: .*${cause}`),
  ]);
  expect(() => attempt({}, { exclude: [pattern] })).toThrow(new RegExp(`^--exclude: .*${cause}`));
});
