import fc from 'fast-check';
import type { ManifestCase } from './compare-manifests.ts';

const isMap = (value) => typeof value === 'object' && value !== null && !Array.isArray(value);
const isList = (value) => Array.isArray(value) && value.length > 0;

/** What can happen to a value, and to which values. Undefined removes it. */
const MUTATIONS = [
  { verb: 'null', suits: () => true, change: () => null },
  { verb: 'remove', suits: () => true, change: () => undefined },
  { verb: 'empty', suits: isMap, change: () => ({}) },
  { verb: 'empty', suits: isList, change: () => [] },
  { verb: 'shorten', suits: isList, change: (list) => list.slice(1) },
  { verb: 'repeat in', suits: isList, change: (list) => [...list, structuredClone(list[0])] },
  { verb: 'reverse', suits: (value) => isList(value) && value.length > 1, change: (list) => list.toReversed() },
  { verb: 'raise', suits: (value) => typeof value === 'number', change: (number) => number + 1 },
  {
    verb: 'zero',
    suits: (value) => typeof value !== 'object',
    change: (value) => ({ string: '', number: 0, boolean: false })[typeof value],
  },
];

/** What makes it the object that it is, what keeps it from having pods, and what kubectl would only refuse. */
const FIXED =
  /^\/(apiVersion|kind|metadata|spec(\/replicas|\/template(\/spec(\/containers|\/nodeSelector.*)?|\/metadata(\/labels.*)?)?|\/selector\/matchLabels.*)?)$/;

function placesIn(parent, path = '') {
  if (typeof parent !== 'object' || parent === null) return [];
  return Object.keys(parent).flatMap((key) => {
    const place = { parent, key, path: `${path}/${key}` };
    return [...(Array.isArray(parent) || FIXED.test(place.path) ? [] : [place]), ...placesIn(parent[key], place.path)];
  });
}

function mutate(original, [which, where]: number[]) {
  const object = structuredClone(original);
  const places = placesIn(object);
  const possible = MUTATIONS.filter(({ suits }) => places.some(({ parent, key }) => suits(parent[key])));
  const { verb, suits, change } = possible[which % possible.length];
  const suitable = places.filter(({ parent, key }) => suits(parent[key]));
  const { parent, key, path } = suitable[where % suitable.length];
  parent[key] = change(parent[key]);
  if (parent[key] === undefined) delete parent[key];
  return { object, description: `${verb} ${path}` };
}

/**
 * Cases of three steps: a mutation of an object of the corpus, the object itself, and another mutation. So each sort of
 * mutation is created, undone and applied as a change. Every fourth case is taken over from kubectl.
 */
export function mutationCases(corpus, count: number, seed: number): ManifestCase[] {
  // Each object is drawn as often as it has places to mutate.
  const weighted = corpus.flatMap((entry) => placesIn(entry.object).map(() => entry));
  const draws = fc.sample(fc.noBias(fc.array(fc.nat(), { minLength: 5, maxLength: 5 })), { seed, numRuns: count });
  return draws.map(([which, ...dice], index) => {
    const { origin, object } = weighted[which % weighted.length];
    const [first, last] = [mutate(object, dice), mutate(object, dice.slice(2))];
    return {
      name: `mutation-${index}`,
      title: `${origin} ends as with kubectl after "${first.description}", its undoing, and "${last.description}"`,
      steps: [first.object, object, last.object],
      adopted: index % 4 === 3,
      mayBeRefused: true,
      patchMayErr: true,
    };
  });
}
