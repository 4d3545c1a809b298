import { shortRevision } from '../plan/transitions.ts';
import { Records } from '../state/records.ts';
import type { Flags } from './flags.ts';
import { locateStack } from './locate.ts';
import { printResult, table } from './terminal.ts';

export async function history(flags: Flags, [component]: readonly string[]): Promise<number> {
  const { cluster, ref } = await locateStack(flags);
  const records = await Records.load(cluster, ref);
  const releases = (component ? [records.named(component)] : [...records.components.values()])
    .flatMap(({ name, history: entries }) =>
      entries.toReversed().map(({ time, revision: { id, author, subject }, outcome, message }) => ({
        time,
        component: name,
        revision: id,
        outcome,
        message,
        author,
        subject,
      })),
    )
    .toSorted((a, b) => b.time.localeCompare(a.time));
  const rows = releases.map((each) => [
    each.time.replace('T', ' ').slice(0, 19),
    each.component,
    shortRevision(each.revision),
    each.outcome,
    each.subject && each.outcome !== 'rolled-back'
      ? `${each.message}  [${each.subject}, by ${each.author}]`
      : each.message,
  ]);
  printResult(flags, { stack: ref.stack, releases }, () =>
    table(['TIME (UTC)', 'COMPONENT', 'REVISION', 'OUTCOME', 'WHAT'], rows),
  );
  return 0;
}
