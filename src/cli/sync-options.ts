import type { SyncOptions } from '../controller/sync-options.ts';
import type { Flags } from './flags.ts';

export function syncOptionsOf({
  only,
  retry,
  force,
  skipStep,
  allowPrune,
  wait,
  timeout,
  ignoreWindow,
}: Flags): SyncOptions {
  const retries = retry || skipStep !== undefined;
  return {
    only,
    retry: retries,
    force,
    skipStep,
    allowPrune: allowPrune ? 'all' : undefined,
    noWait: wait === false,
    timeoutMs: timeout,
    ignoreWindow,
    everything: true,
  };
}
