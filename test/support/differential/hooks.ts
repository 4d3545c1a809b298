import { isDeepStrictEqual } from 'node:util';
import { describeDifference, differences } from './differences.ts';
import { normaliseHook } from './normalise.ts';

export const hookEvents = ({ metadata }) => metadata.annotations?.['helm.sh/hook'] ?? '';

export function isHookRun(object) {
  const isRun = ['Job', 'Pod'].includes(object.kind) && !object.metadata.ownerReferences;
  return isRun && Boolean(hookEvents(object) || object.metadata.labels?.['trueup.dev/job']);
}

/** Gives a function that takes the hook Jobs and Pods made since its last call. A watch, since Helm may delete them. */
export async function watchHookRuns(kube, namespace?: string) {
  const runs = [];
  const scope = namespace ? `/namespaces/${namespace}` : '';
  for (const path of [`/apis/batch/v1${scope}/jobs`, `/api/v1${scope}/pods`])
    await kube.watch(path, (type, object) => type === 'ADDED' && isHookRun(object) && runs.push(object));
  return () => runs.splice(0);
}

/**
 * Compares the hooks that ran in one step, in order. trueup also runs a chart's tests, which Helm leaves to
 * `helm test`, and it need not run a hook for which `maySkip` is true.
 */
export function compareHookRuns(theirs, ours, maySkip: (run) => boolean, namespaces: (string | undefined)[]) {
  const actual = ours
    .filter((run) => !hookEvents(run).startsWith('test'))
    .map((run) => normaliseHook(run, namespaces[1]));
  const expected = theirs
    .map((run) => ({ optional: maySkip(run), pod: normaliseHook(run, namespaces[0]) }))
    .filter(({ optional, pod }) => !optional || actual.some((each) => isDeepStrictEqual(each, pod)))
    .map(({ pod }) => pod);
  const names = (pods) => pods.map(({ containers }) => containers.at(-1).name);
  const inOrder = differences(names(expected), names(actual));
  return (inOrder.length > 0 ? inOrder : differences(expected, actual)).map((difference) =>
    describeDifference('hooks run', 'Helm', difference),
  );
}
