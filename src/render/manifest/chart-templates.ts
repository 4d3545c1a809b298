import type { ChartFile } from './chart-files.ts';

const ACTION = /\{\{(?!-?\s*\/\*)[^]*?\}\}/g;
const TOKEN = /"(?:[^"\\\n]|\\.)*"|`[^`]*`|[\w$.]+/g;

/** Each `{{ … }}` of a template, but for comments. */
export function actionsOf({ path, bytes }: ChartFile): string[] {
  return /(^|\/)templates\//.test(path) ? (bytes.toString().match(ACTION) ?? []) : [];
}

/** The chart with its templates' actions changed. An archive that this changes is unpacked for it. */
export function rewriteActions(files: readonly ChartFile[], change: (action: string) => string): ChartFile[] {
  const isChanged = (file: ChartFile): boolean => actionsOf(file).some((action) => change(action) !== action);
  return files
    .flatMap((file) => (file.inner?.some(isChanged) ? file.inner : file))
    .map((file) =>
      isChanged(file) ? { ...file, bytes: Buffer.from(file.bytes.toString().replace(ACTION, change)) } : file,
    );
}

/** The chart with other expressions in place of the functions of these names. */
export function replaceFunctions(files: readonly ChartFile[], functions: ReadonlyMap<string, string>): ChartFile[] {
  // `now.Unix` is one token.
  const replace = (token: string): string => token.replace(/^\w+/, (name) => functions.get(name) ?? name);
  return rewriteActions(files, (action) => action.replace(TOKEN, replace));
}
