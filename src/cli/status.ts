import { shortRevision } from '../plan/transitions.ts';
import { Records } from '../state/records.ts';
import { type ScalingStatus, statusOf } from '../state/status.ts';
import type { Flags } from './flags.ts';
import { locateStack } from './locate.ts';
import { harmless, printResult, table } from './terminal.ts';

export async function status(flags: Flags): Promise<number> {
  const { cluster, ref } = await locateStack(flags);
  const result = statusOf(await Records.load(cluster, ref));
  const rows = result.components.map(({ name, state, revision, message }) => [
    name,
    state,
    shortRevision(revision),
    message,
  ]);
  const title = `${result.stack}${result.environment ? ` (${result.environment})` : ''} at ${shortRevision(result.revision) || 'no revision yet'}`;
  const scaling = result.components.flatMap((component) => component.scaling?.map(scalingRow) ?? []);
  printResult(flags, result, () =>
    [
      title,
      table(['COMPONENT', 'STATE', 'REVISION', 'MESSAGE'], rows),
      ...(scaling.length > 0 ? [table(['SERVICE', 'SCALING', 'UNTIL'], scaling)] : []),
      ...result.problems.map(harmless),
    ].join('\n\n'),
  );
  return 0;
}

function scalingRow({ service, state, replicas, until = '' }: ScalingStatus): string[] {
  const overdue = Date.parse(until) < Date.now() ? ' (due to end)' : '';
  return [service, state === 'overridden' ? `overridden to ${replicas}` : state, `${until}${overdue}`];
}
