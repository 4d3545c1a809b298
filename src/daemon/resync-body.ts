import { z } from 'zod';
import type { SyncOptions } from '../controller/sync-options.ts';
import { parseDuration } from '../lib/duration.ts';
import { fieldsIn } from './json-body.ts';

const LONGEST_MS = 24 * 24 * 60 * 60 * 1000;
const DURATION = 'Write a duration of at most 24 days, such as "30s" or "1h30m"';

const names = z.array(z.string().min(1)).min(1);
const FLAGS = z
  .strictObject({
    only: names,
    timeout: z
      .string(DURATION)
      .transform(parseDuration)
      .pipe(z.number(DURATION).min(1, DURATION).max(LONGEST_MS, DURATION)),
    allowPrune: z.boolean(),
    retry: z.boolean(),
    skipStep: names,
    force: z.boolean(),
    ignoreWindow: z.boolean(),
  })
  .partial();

/** The flags of `trueup resync`, as a JSON object. An empty body has none. */
export function syncOptionsIn(body: string): SyncOptions {
  const { timeout, allowPrune, retry, ...rest } = fieldsIn(body, FLAGS);
  return {
    ...rest,
    timeoutMs: timeout,
    allowPrune: allowPrune ? 'shown' : undefined,
    retry: retry || rest.skipStep !== undefined,
  };
}
