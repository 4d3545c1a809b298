import { structuredPatch } from 'diff';
import { clip } from '../../lib/text.ts';
import type { Clean, FileChange } from './model.ts';
import type { Content, Mounts } from './mounts.ts';

// A diff costs the number of lines times the number of edits.
export const DIFF_LIMITS = { lines: 20_000, edits: 1000, shown: 400, width: 500 } as const;

/** What became of one value. With `secret` it is treated as one, whatever holds it. */
export function compareFile(
  path: string,
  [before, after]: readonly [Content | undefined, Content | undefined],
  secret: boolean,
  clean: Clean,
): FileChange | undefined {
  if (before?.value === after?.value && before?.form === after?.form) return undefined;
  const file = { path, change: before ? (after ? 'changed' : 'removed') : 'added' } as const;
  const forms = [before?.form, after?.form];
  if (secret || forms.includes('secret')) return { ...file, hidden: 'secret' };
  if (!after) return file;
  if (forms.includes('binary')) return { ...file, hidden: 'binary' };
  // Before the diff, which would split a secret of several lines.
  const [old, fresh] = [clean(before?.value ?? ''), clean(after.value)];
  if (old === fresh) return before ? { ...file, hidden: 'secret' } : file;
  return { ...file, ...unified(old, fresh) };
}

function unified(before: string, after: string): Pick<FileChange, 'diff' | 'cut' | 'hidden'> {
  const { lines: most, edits, shown, width } = DIFF_LIMITS;
  const fits = [before, after].every((text) => text.split('\n', most + 2).length <= most + 1);
  // That neither has a last line end is no news.
  const end = before.endsWith('\n') || after.endsWith('\n') ? '' : '\n';
  const options = { context: 3, maxEditLength: edits };
  const patch = fits
    ? structuredPatch('', '', before && before + end, after && after + end, '', '', options)
    : undefined;
  if (!patch) return { hidden: 'too large' };
  const range = (start: number, length: number): string => `${length === 0 ? start - 1 : start},${length}`;
  const lines = patch.hunks.flatMap((hunk) => [
    `@@ -${range(hunk.oldStart, hunk.oldLines)} +${range(hunk.newStart, hunk.newLines)} @@`,
    ...hunk.lines,
  ]);
  const diff = lines
    .slice(0, shown)
    .map((line) => clip(line, width))
    .join('\n');
  return lines.length > shown ? { diff, cut: lines.length - shown } : { diff };
}

/** The changes in versioned config between two versions of a pod. */
export function compareMounts(before: Mounts, after: Mounts, clean: Clean): FileChange[] {
  const secretIn = (side: Mounts): Set<string> =>
    new Set([...side.values()].flatMap(({ form, path }) => (form === 'secret' ? [path] : [])));
  const [wereSecret, areSecret] = [secretIn(before), secretIn(after)];
  // A new file may be a secret one under another name.
  const lostSecret = [...wereSecret].some((path) => !areSecret.has(path));
  const changes = [...new Set([...before.keys(), ...after.keys()])].flatMap((id) => {
    const [old, fresh] = [before.get(id), after.get(id)];
    const path = (fresh ?? old)?.path ?? '';
    const secret = wereSecret.has(path) || areSecret.has(path) || (lostSecret && !old);
    return old?.versioned || fresh?.versioned ? (compareFile(path, [old, fresh], secret, clean) ?? []) : [];
  });
  // Containers often share a file.
  return [...new Map(changes.map((change) => [JSON.stringify(change), change])).values()];
}
