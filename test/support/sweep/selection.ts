import fc from 'fast-check';
import { FAULTS, type Fault } from './faults.ts';
import { STORIES, type Story } from './stories.ts';

export interface Case {
  story: Story;
  fault: Fault;
  /** The point, followed by those to try if a run does not get to it. */
  points: string[];
}

const { SWEEP, SWEEP_STORY, SWEEP_FAULT, SWEEP_POINT, SWEEP_SEED = '20261', SWEEP_RUNS } = process.env;
const TRIES = 2;

/** Whether every point that the variables leave is tried, and not a sample. */
export const IS_FULL = SWEEP === 'all' && !SWEEP_RUNS;

function named<T extends { name: string }>(all: T[], variable: string, wanted: string | undefined): T[] {
  const names = all.map((each) => each.name);
  if (wanted?.split(',').some((name) => !names.includes(name)))
    throw new Error(`${variable} takes one or more of ${names.join(',')}.`);
  return all.filter((each) => !wanted || wanted.split(',').includes(each.name));
}

export const stories = named(STORIES, 'SWEEP_STORY', SWEEP_STORY);
export const faults = named(FAULTS, 'SWEEP_FAULT', SWEEP_FAULT);

export function selectCases(pointsOf: Map<Story, string[]>): Case[] {
  const among = (story: Story) => (SWEEP_POINT ? [SWEEP_POINT] : pointsOf.get(story));
  if (IS_FULL) {
    return stories.flatMap((story) =>
      among(story).flatMap((point) => faults.map((fault) => ({ story, fault, points: Array(TRIES).fill(point) }))),
    );
  }
  // Stories and faults both go round, so each is met. Their counts share no factor, so no pair repeats before all came.
  const seed = Number(SWEEP_SEED);
  return Array.from({ length: Number(SWEEP_RUNS ?? 14) }, (_, index) => {
    const story = stories[index % stories.length];
    const choice = among(story).length > 0 ? fc.constantFrom(...among(story).toSorted()) : undefined;
    const points = choice ? fc.sample(fc.noBias(choice), { seed: seed + index, numRuns: TRIES }) : [];
    return { story, fault: faults[(seed + index) % faults.length], points };
  });
}

export function rerunCommand(story: Story, fault: Fault, point: string): string {
  return `SWEEP_STORY=${story.name} SWEEP_FAULT=${fault.name} SWEEP_POINT='${point}' npm run test:faults`;
}
