import type { Problem } from '../../stack/problem.ts';
import type { ChartFile } from './chart-files.ts';
import { unpacked } from './chart-files.ts';
import { actionsOf } from './chart-templates.ts';

// `helm template` knows nothing of the cluster's objects or of earlier releases.

const UNKNOWN = [
  [
    /(?<![\w.$"])lookup\s/,
    'this uses "lookup", which finds nothing here. Random values stay as they are without it; give any other through the values.',
  ],
  [
    /\.Release\.(IsUpgrade|IsInstall|Revision)\b/,
    'this asks whether the release is an upgrade, and here each one renders as a first install. Check that "trueup render" gives what you want.',
  ],
] as const;

/** One warning for each such thing that a chart asks, at the first template that does. */
export function releaseStateWarnings(files: readonly ChartFile[]): Problem[] {
  const templates = unpacked(files).filter(({ path }) => !path.endsWith('NOTES.txt'));
  return UNKNOWN.flatMap(([pattern, message]) => {
    const file = templates.find((each) => actionsOf(each).some((action) => pattern.test(action)));
    return file ? [{ place: { file: file.path }, message }] : [];
  });
}
