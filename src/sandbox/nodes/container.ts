import { backoff } from '../../lib/backoff.ts';
import type { Behaviour } from './behaviour.ts';

/** What is asked of a container at this moment. Rules and config change, so it is worked out anew at each step. */
export interface Role {
  readonly name: string;
  readonly image: string;
  readonly init: boolean;
  /** Whether it is meant to end: an init container, or a Job's. */
  readonly finite: boolean;
  readonly restartsOnFailure: boolean;
  readonly behaviour: Behaviour;
  readonly configProblem: string | undefined;
}

export interface LogLine {
  readonly at: number;
  readonly text: string;
}

export interface Run {
  readonly startedAt: number;
  readonly log: readonly LogLine[];
  /** The `log` setting that was last printed. */
  readonly printed: string;
}

export interface EndedRun extends Run {
  readonly finishedAt: number;
  readonly exitCode: number;
}

export type Stage =
  | { readonly kind: 'queued' }
  | { readonly kind: 'creating'; readonly since: number }
  | { readonly kind: 'pull-failed'; readonly since: number }
  | { readonly kind: 'pull-back-off' }
  | { readonly kind: 'misconfigured'; readonly message: string }
  | { readonly kind: 'running'; readonly run: Run }
  | { readonly kind: 'back-off'; readonly run: EndedRun }
  | { readonly kind: 'ended'; readonly run: EndedRun };

export interface Container {
  readonly stage: Stage;
  readonly restarts: number;
  readonly previous?: EndedRun | undefined;
}

export const QUEUED: Container = { stage: { kind: 'queued' }, restarts: 0 };

const PULL_RETRY_MS = 200;
const SIGTERM_EXIT = 143;

export function backOffMs(restarts: number): number {
  return backoff({ firstMs: 500, longestMs: 60_000 }, restarts + 1);
}

/** When the container's present stage is over, if nothing else changes. */
export function dueAt({ stage, restarts }: Container, role: Role): number {
  const { behaviour } = role;
  if (stage.kind === 'creating') return stage.since + behaviour.startMs;
  if (stage.kind === 'pull-failed') return stage.since + PULL_RETRY_MS;
  if (stage.kind === 'back-off') return stage.run.finishedAt + (fails(role) ? backOffMs(restarts) : 0);
  const ends = role.finite ? behaviour.play !== 'hold' : fails(role);
  return stage.kind === 'running' && ends ? stage.run.startedAt + behaviour.runMs : Infinity;
}

/** One step in the life of a container whose turn has come. */
export function advance(container: Container, role: Role, now: number): Container {
  const { stage } = container;
  const due = now >= dueAt(container, role);
  switch (stage.kind) {
    case 'queued':
      return { ...container, stage: { kind: 'creating', since: now } };
    case 'creating':
      return due ? { ...container, stage: start(role, now) } : container;
    case 'pull-failed':
    case 'pull-back-off':
      if (role.behaviour.play !== 'unpullable') return { ...container, stage: start(role, now) };
      return due ? { ...container, stage: { kind: 'pull-back-off' } } : container;
    case 'misconfigured':
      return { ...container, stage: start(role, now) };
    case 'running': {
      const run = print(stage.run, role.behaviour.log, now);
      return { ...container, stage: due ? exit(run, role, now) : { kind: 'running', run } };
    }
    case 'back-off':
      return due ? { stage: start(role, now), restarts: container.restarts + 1, previous: stage.run } : container;
    case 'ended':
      return container;
  }
}

/** The pod is going. Work that was cut short must not count as done. */
export function terminate(container: Container, role: Role, now: number): Container {
  const { stage } = container;
  if (stage.kind === 'back-off') return { ...container, stage: { kind: 'ended', run: stage.run } };
  if (stage.kind !== 'running') return container;
  const run = { ...stage.run, finishedAt: now, exitCode: role.finite ? SIGTERM_EXIT : 0 };
  return { ...container, stage: { kind: 'ended', run } };
}

export function hasSucceeded({ stage }: Container): boolean {
  return stage.kind === 'ended' && stage.run.exitCode === 0;
}

export function isContainerReady(container: Container, role: Role): boolean {
  if (role.init && role.finite) return hasSucceeded(container);
  return container.stage.kind === 'running' && (role.finite || !['unready', 'crash'].includes(role.behaviour.play));
}

// A service and its migration often share an image, so `crash` and `fail` each pick out one of the two.
function fails(role: Role): boolean {
  return role.behaviour.play === (role.finite ? 'fail' : 'crash');
}

function start(role: Role, now: number): Stage {
  if (role.behaviour.play === 'unpullable') return { kind: 'pull-failed', since: now };
  if (role.configProblem) return { kind: 'misconfigured', message: role.configProblem };
  const text = role.behaviour.log || `sandbox: playing ${role.image}; no container runs`;
  return { kind: 'running', run: print({ startedAt: now, log: [], printed: '' }, text, now) };
}

function exit(running: Run, role: Role, now: number): Stage {
  if (!fails(role)) return { kind: 'ended', run: { ...running, finishedAt: now, exitCode: 0 } };
  const { exitCode, log } = role.behaviour;
  const run = {
    ...print(running, log || `sandbox: failing with exit code ${exitCode}`, now),
    finishedAt: now,
    exitCode,
  };
  return { kind: role.restartsOnFailure ? 'back-off' : 'ended', run };
}

function print(run: Run, text: string, at: number): Run {
  if (!text || text === run.printed) return run;
  const lines = text.replace(/\n$/, '').split('\n');
  return { ...run, printed: text, log: [...run.log, ...lines.map((line) => ({ at, text: line }))] };
}
