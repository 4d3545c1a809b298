import { type ChartFile, unpacked } from './chart-files.ts';

// Two renders show a random password, but not a coin toss or today's date. This makes those show too.

const ACTION = /\{\{(?!-?\s*\/\*)[^]*?\}\}/g;
const TOKEN = /"(?:[^"\\\n]|\\.)*"|`[^`]*`|[\w$.]+/g;
/** Another year, month, day, weekday, hour, minute and second. */
const LATER = '(dateModify "9771h7m11s" now)';
const FEW_OUTCOMES = /\b(randInt|shuffle|rand(Numeric|Alpha|AlphaNum|Ascii|Bytes)\s+[1-4])\b/;

function actionsOf({ path, bytes }: ChartFile): string[] {
  return /(^|\/)templates\//.test(path) ? (bytes.toString().match(ACTION) ?? []) : [];
}

function shifted(action: string): string {
  return action.replace(TOKEN, (token) =>
    token === 'now' || token.startsWith('now.') ? LATER + token.slice(3) : token,
  );
}

function readsClock(file: ChartFile): boolean {
  return actionsOf(file).some((action) => shifted(action) !== action);
}

/** The chart as it would render on another day. An archive that reads the clock is unpacked for that. */
export function onAnotherDay(files: readonly ChartFile[]): ChartFile[] {
  return files
    .flatMap((file) => (file.inner?.some(readsClock) ? file.inner : file))
    .map((file) =>
      readsClock(file) ? { ...file, bytes: Buffer.from(file.bytes.toString().replace(ACTION, shifted)) } : file,
    );
}

/** How many renders to compare. With 20, a coin toss goes unseen about twice in a million times. */
export function takesFor(files: readonly ChartFile[]): number {
  return unpacked(files).some((file) => actionsOf(file).some((action) => FEW_OUTCOMES.test(action))) ? 20 : 2;
}
