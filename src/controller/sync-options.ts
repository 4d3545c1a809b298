import { UserError } from '../lib/errors.ts';
import type { DesiredStack } from '../render/desired.ts';
import { didYouMean } from '../stack/nearest.ts';
import type { SyncOptions } from './engine.ts';

/** A mistake in what a person asked for, which says nothing about the revision. */
export class BadRequest extends UserError {}

export class OutsideWindow extends UserError {}

/** Whether a person wants something tried that has been refused or has failed. */
export function asksAgain({ retry, force, allowPrune }: SyncOptions): boolean {
  return [retry, force, allowPrune].some(Boolean);
}

export function checkSyncOptions(stack: DesiredStack, orders: SyncOptions, recorded: Iterable<string>): void {
  const components = orders.only ? [...stack.components.keys(), ...stack.broken.keys(), ...recorded] : [];
  const unknown = orders.only?.find((name) => !components.includes(name));
  if (unknown) throw new BadRequest(`--only: there is no component "${unknown}".${didYouMean(unknown, components)}`);
  const jobs = orders.skipStep
    ? [...stack.components.values()].flatMap((component) => component.jobs.map((job) => job.name))
    : [];
  const step = orders.skipStep?.find((name) => !jobs.includes(name));
  if (step)
    throw new BadRequest(
      `--skip-step takes the name of a job, and there is no job "${step}".${didYouMean(step, jobs)}`,
    );
}
