import { UserError } from '../lib/errors.ts';

/** Fires on the first Ctrl-C or SIGTERM, so that work can end cleanly. A second one ends the process. */
export function interruption(): AbortSignal {
  const controller = new AbortController();
  for (const name of ['SIGINT', 'SIGTERM'] as const) {
    process.once(name, () =>
      controller.abort(
        new UserError('Interrupted. What was begun is on record, and the next sync goes on from there.'),
      ),
    );
  }
  return controller.signal;
}
