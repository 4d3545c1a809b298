import { preview } from '../controller/preview/cluster.ts';
import { Session } from '../controller/session.ts';
import { checkSyncOptions } from '../controller/sync-options.ts';
import { UserError } from '../lib/errors.ts';
import type { Preview } from '../plan/preview/model.ts';
import { hasChanges, summaryOf } from '../plan/preview/summary.ts';
import { Renderer } from '../render/renderer.ts';
import { ProblemError } from '../stack/problem.ts';
import { consulSettings } from './consul.ts';
import type { Flags } from './flags.ts';
import { rendererOptions } from './offline.ts';
import { syncOptionsOf, withStack } from './online.ts';
import { previewFrom } from './plan/from.ts';
import { asMarkdown, failureAsMarkdown } from './plan/markdown.ts';
import { asText } from './plan/text.ts';
import { harmless, print, printResult, tell } from './terminal.ts';

export async function plan(flags: Flags): Promise<number> {
  const markdown = flags.output === 'markdown';
  let result: Preview;
  try {
    result = await (flags.from === undefined ? previewCluster(flags) : previewFrom(flags, flags.from));
  } catch (error) {
    // Otherwise a pull request would keep the comment of an earlier commit.
    const isExplained = error instanceof UserError || error instanceof ProblemError;
    if (markdown) print(failureAsMarkdown(isExplained ? error.message : "trueup failed. The job's log has the cause."));
    throw error;
  }
  const changes = hasChanges(result);
  printResult(flags, { changes, summary: summaryOf(result), ...result }, () =>
    (markdown ? asMarkdown : asText)(result),
  );
  for (const line of [...result.warnings.map((warning) => `warning: ${warning}`), ...result.errors])
    tell(harmless(line));
  if (result.errors.length > 0) return 1;
  return changes ? 2 : 0;
}

function previewCluster(flags: Flags): Promise<Preview> {
  return withStack(flags, async ({ cluster, place }, snapshot) => {
    const session = await Session.open(cluster, place, 'read', consulSettings(flags));
    const stack = await session.render(new Renderer(rendererOptions(flags)), snapshot);
    checkSyncOptions(stack, syncOptionsOf(flags), [...session.records.components.keys()]);
    return preview(session, stack, snapshot.revision, syncOptionsOf(flags));
  });
}
