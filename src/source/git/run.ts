import type { ChildProcess } from 'node:child_process';
import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { type SimpleGit, simpleGit } from 'simple-git';
import { messageOf, UserError } from '../../lib/errors.ts';
import { gitEnvironment, type Settings, type Variables } from './environment.ts';
import { killTree } from './processes.ts';

export interface GitCall {
  readonly cwd: string;
  readonly args: readonly string[];
  /** Never empty: simple-git would leave git waiting for more. */
  readonly input?: string | undefined;
  readonly variables?: Variables;
  readonly settings?: Settings;
  /** Git, or the server through it, may quote these. */
  readonly secrets?: readonly string[];
  /** How long git may stay silent. */
  readonly timeoutMs?: number;
  readonly signal?: AbortSignal | undefined;
}

/** Git ran and failed. The message is git's own, without progress and advice. */
export class GitFailure extends UserError {}
/** Git was ended for its silence. Trying again at once would only double the wait. */
export class GitTimeout extends UserError {}

export async function runGit(call: GitCall): Promise<Buffer> {
  call.signal?.throwIfAborted();
  let git: SimpleGit;
  try {
    git = createClient(call);
  } catch (error) {
    throw new GitFailure(messageOf(error));
  }
  const watch = supervise(git, call);
  try {
    const [command, ...rest] = call.args;
    return command === 'cat-file'
      ? ((await git.binaryCatFile(rest)) as Buffer)
      : Buffer.from(await git.raw([...call.args]));
  } catch (error) {
    call.signal?.throwIfAborted();
    if (watch.timedOut) throw new GitTimeout(`no answer for ${(call.timeoutMs ?? 0) / 1000}s`);
    if (messageOf(error).includes('spawn git ENOENT')) throw new UserError('git is not on the PATH. Install it.');
    throw new GitFailure(essence(masked(messageOf(error), call.secrets ?? [])));
  } finally {
    watch.stop();
  }
}

function createClient(call: GitCall): SimpleGit {
  const env = gitEnvironment(call.variables ?? {}, call.settings ?? []);
  return simpleGit({
    baseDir: call.cwd,
    // Every variable and setting is the user's own or ours. None comes from a repository.
    allowEnvironment: Object.keys(env),
    allowConfig: ['*'],
    unsafe: { allowUnsafeConfigEnvCount: true, allowUnsafeTemplateDir: true },
    input: () => call.input,
    // Output is complete only once the pipes close, but after a fetch a shared ssh connection may keep them open.
    completion: { onClose: true, onExit: call.args[0] === 'fetch' ? 50 : false },
    // By default, a failure with nothing on stderr counts as success.
    errors(error, { exitCode, stdErr }) {
      if (exitCode === 0) return error;
      return new Error(Buffer.concat(stdErr).toString() || `git ${call.args[0]} ended with code ${exitCode}`);
    },
  }).env(env);
}

interface Watch {
  timedOut: boolean;
  stop(): void;
}

/** simple-git's own timeout and abort leave git's helpers running, and it does not tell the process id. Node does. */
function supervise(git: SimpleGit, { timeoutMs, signal }: GitCall): Watch {
  const spawned: ChildProcess[] = [];
  let child: ChildProcess | undefined;
  const onSpawn = (message: unknown): void => void spawned.push((message as { process: ChildProcess }).process);
  const kill = (): void => {
    if (child?.pid !== undefined && child.exitCode === null && child.signalCode === null) killTree(child.pid);
  };
  const expire = (): void => {
    watch.timedOut = true;
    kill();
  };
  const timer = timeoutMs === undefined ? undefined : setTimeout(expire, timeoutMs);
  const watch: Watch = {
    timedOut: false,
    stop() {
      clearTimeout(timer);
      unsubscribe('child_process', onSpawn);
      signal?.removeEventListener('abort', kill);
    },
  };

  subscribe('child_process', onSpawn);
  signal?.addEventListener('abort', kill);
  git.outputHandler((_command, stdout, stderr) => {
    child = spawned.find((candidate) => candidate.stdout === stdout);
    for (const stream of [stdout, stderr]) stream.on('data', () => timer?.refresh());
    if (signal?.aborted || watch.timedOut) kill();
  });
  return watch;
}

function masked(text: string, secrets: readonly string[]): string {
  const bare = text.replace(/((?:https?|socks\w+):\/\/)[^/\s]*@/g, '$1');
  return secrets.filter(Boolean).reduce((rest, secret) => rest.replaceAll(secret, '***'), bare);
}

function essence(stderr: string): string {
  const noise = /^hint:|trace: |askpass|\d+% \(|objects: \d+|^@|^Please make sure|^and the repository exists/;
  return stderr
    .split(/[\r\n]+/)
    .filter((line) => line.trim() !== '' && !noise.test(line))
    .slice(-5)
    .map((line) => line.replace(/^(Error: )?(fatal|error): /, '').trim())
    .join('; ')
    .replace(/\.$/, '')
    .slice(0, 1000);
}
