import { NoStack } from '../controller/session.ts';
import { UserError } from '../lib/errors.ts';
import { askDaemon } from '../requests/client.ts';
import type { Flags } from './flags.ts';
import { withDisplay } from './live.ts';
import { askerOf, locateStack, syncOptionsOf } from './online.ts';
import { showOutcome } from './progress.ts';
import { harmless } from './terminal.ts';

export async function resync(flags: Flags): Promise<number> {
  const located = await locateStack(flags).catch((error: unknown) => {
    throw error instanceof NoStack ? new UserError(`No daemon is running. ${error.message}`) : error;
  });
  const answer = await withDisplay(({ report }) =>
    askDaemon(askerOf(located, flags, report), { do: 'resync', orders: syncOptionsOf(flags) }),
  );
  if (!answer)
    throw new UserError(
      `No daemon is running for the stack "${located.place.stack}". Start one, or use \`trueup sync\`.`,
    );
  if (!answer.status) throw new UserError(harmless(answer.error ?? 'The daemon gave no result.'));
  return showOutcome(flags, answer.ok, answer.status);
}
