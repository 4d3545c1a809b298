import { validate } from 'node-cron';
import { UserError } from '../lib/errors.ts';
import type { Flags } from './flags.ts';

/** Undefined when it is off. */
export function resyncSchedule({ resyncCron = 'off' }: Flags): string | undefined {
  if (resyncCron === 'off') return undefined;
  if (validate(resyncCron)) return resyncCron;
  throw new UserError(`--resync-cron "${resyncCron}" is no schedule. Write five fields, as in "0 * * * *", or "off".`);
}
