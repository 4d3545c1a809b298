import { schedule } from 'node-cron';
import type { Logger } from 'pino';
import { messageOf } from '../lib/errors.ts';

/** Does some work by a cron schedule until the signal fires. A time that comes while it is at work is dropped. */
export function onSchedule(expression: string, work: () => Promise<void>, log: Logger, signal: AbortSignal): void {
  if (signal.aborted) return;
  // node-cron's own logger would put plain text among the JSON lines.
  const note = (message: unknown): void => log.debug(`schedule: ${messageOf(message)}`);
  const logger = { debug: note, info: note, warn: note, error: (error: unknown) => log.error(messageOf(error)) };
  const task = schedule(expression, work, { noOverlap: true, logger });
  signal.addEventListener('abort', () => void task.destroy());
}
