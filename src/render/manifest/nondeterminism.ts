import type { ChartFile } from './chart-files.ts';
import { unpacked } from './chart-files.ts';
import { actionsOf, replaceFunctions, rewriteActions } from './chart-templates.ts';

// Two renders show a random password, but not a coin toss or today's date. This makes those show too.

/** Another year, month, day, weekday, hour, minute and second. */
const LATER = '(dateModify "9771h7m11s" now)';
const FEW_OUTCOMES = /\b(randInt|shuffle|rand(Numeric|Alpha|AlphaNum|Ascii|Bytes)\s+[1-4])\b/g;

/** The chart as it would render on another day. */
export function onAnotherDay(files: readonly ChartFile[]): ChartFile[] {
  return replaceFunctions(files, new Map([['now', LATER]]));
}

/**
 * How many renders to compare. With 20, a coin toss goes unseen about twice in a million times. A library chart may have
 * one that is never reached, which shows when the chart renders with a failure in its place.
 */
export async function takesFor(
  files: readonly ChartFile[],
  renders: (files: readonly ChartFile[]) => Promise<boolean>,
): Promise<number> {
  const tossing = unpacked(files).some((file) => actionsOf(file).some((action) => action.match(FEW_OUTCOMES)));
  if (!tossing) return 2;
  return (await renders(rewriteActions(files, (action) => action.replace(FEW_OUTCOMES, 'fail')))) ? 2 : 20;
}
