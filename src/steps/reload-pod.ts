import { unless } from '../cluster/errors.ts';
import { type ExecResult, exec } from '../cluster/exec.ts';
import { ANNOTATION } from '../kube/names.ts';
import { type KubeObject, refOf } from '../kube/object.ts';
import { backoff, pauses } from '../lib/backoff.ts';
import { sleep } from '../lib/clock.ts';
import { formatDuration } from '../lib/duration.ts';
import { canonical, listAt, recordAt, stringAt } from '../lib/json.ts';
import type { LiveFile } from '../render/desired.ts';
import type { StepContext } from './context.ts';

const TRIES = 3;
const SHOWN_OUTPUT = 300;

/** The kubelet refreshes a pod's volumes about once a minute, and at once when the pod changes. */
export async function hurry({ cluster, clock }: StepContext, pod: KubeObject): Promise<void> {
  const annotations = { [ANNOTATION.refreshed]: new Date(clock.now()).toISOString() };
  await unless([403, 404], cluster.patch(refOf(pod), { metadata: { annotations } }));
}

/** Whether the file's container runs, and has the file's folder. A pod of an older version may not. */
export function canBeTold(pod: KubeObject, { container, stamp }: LiveFile): boolean {
  const named = (list: unknown[]): unknown => list.find((each) => stringAt(each, 'name') === container);
  const folder = stamp.path.slice(0, stamp.path.lastIndexOf('/'));
  return (
    recordAt(named(listAt(pod, 'status', 'containerStatuses')), 'state', 'running') !== undefined &&
    listAt(named(listAt(pod, 'spec', 'containers')), 'volumeMounts').some(
      (mount) => stringAt(mount, 'mountPath') === folder,
    )
  );
}

/** Runs each command once in each container, when the pod has all the new content. Returns why that failed. */
export async function reloadPod(
  context: StepContext,
  pod: KubeObject,
  changed: readonly LiveFile[],
  explain: (message: string) => void,
): Promise<string | undefined> {
  const files = changed.filter((file) => canBeTold(pod, file));
  // A command may read any file of its container, so those without one are waited for too.
  const awaited = files.filter(({ container }) => files.some((file) => file.container === container && file.command));
  for (const [file] of groups(awaited, ({ container, stamp }) => [container, stamp])) {
    const failure = await awaitContent(context, pod, file, explain);
    if (failure) return failure;
  }
  for (const group of groups(files, ({ container, command }) => [container, command])) {
    const [{ container, command }] = group;
    if (!command) continue;
    const paths = group.map(({ path }) => path);
    const words = [
      'env',
      `TRUEUP_CHANGED_FILES=${paths.join('\n')}`,
      ...command.words,
      ...(command.takesPaths ? paths : []),
    ];
    const result = await run(context, pod, container, words);
    if (result.ended !== 'succeeded') return `the command in ${container} failed: ${describe(context, result)}`;
  }
  return undefined;
}

function groups(files: readonly LiveFile[], by: (file: LiveFile) => unknown): [LiveFile, ...LiveFile[]][] {
  const found = new Map<string, [LiveFile, ...LiveFile[]]>();
  for (const file of files) {
    const id = canonical(by(file));
    if (!found.get(id)?.push(file)) found.set(id, [file]);
  }
  return [...found.values()];
}

async function awaitContent(
  context: StepContext,
  pod: KubeObject,
  { container, path, stamp }: LiveFile,
  explain: (message: string) => void,
): Promise<string | undefined> {
  const { clock, timeoutMs, signal } = context;
  const deadline = clock.elapsed() + timeoutMs;
  for (const pause = pauses(250, 5000); ; ) {
    const result = await run(context, pod, container, ['cat', stamp.path]);
    if (result.ended !== 'succeeded') return `cannot read the files in ${container}: ${describe(context, result)}`;
    if (result.output.includes(stamp.text)) return undefined;
    if (clock.elapsed() >= deadline) return `it still has the old ${path} after ${formatDuration(timeoutMs)}`;
    explain(`pod ${pod.metadata.name} does not have the new ${path} yet`);
    // The kubelet may have seen the last change of the pod before it saw that of the files.
    await hurry(context, pod);
    await sleep(clock, pause.next().value, signal);
  }
}

/** A broken connection is tried again, as it says nothing against the pod. */
async function run(context: StepContext, pod: KubeObject, container: string, command: string[]): Promise<ExecResult> {
  const { cluster, clock, timeoutMs, signal } = context;
  for (let tries = 1; ; tries += 1) {
    const result = await exec(cluster.client, { pod: pod.metadata, container, command, timeoutMs, signal });
    if (result.ended !== 'unknown' || tries === TRIES) return result;
    await sleep(clock, backoff({ firstMs: 500, longestMs: 2000 }, tries), signal);
  }
}

function describe({ redactor }: StepContext, result: Exclude<ExecResult, { ended: 'succeeded' }>): string {
  const output = result.ended === 'failed' ? redactor.clean(result.output) : '';
  const tail = output.replace(/\s+/g, ' ').trim().slice(-SHOWN_OUTPUT);
  return `${redactor.clean(result.why)}${tail && `: ${tail}`}`;
}
