import { once } from 'node:events';
import { existsSync, mkdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { messageOf, UserError } from '../lib/errors.ts';
import { KUBECONFIG_MARK } from '../sandbox/access.ts';
import { type Sandbox, startSandbox } from '../sandbox/sandbox.ts';

export interface SandboxCommandOptions {
  readonly nodes?: string | undefined;
  readonly programs?: string | undefined;
  readonly kubeconfigOut?: string | undefined;
  readonly output?: string | undefined;
}

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

export async function sandbox(options: SandboxCommandOptions): Promise<number> {
  const copy = options.kubeconfigOut ? resolve(options.kubeconfigOut) : undefined;
  if (copy) refuseForeign(copy);
  const names = options.nodes?.split(',').map((name) => name.trim());
  const nodes = names && [...new Set(names.filter(Boolean))];
  const interruption = new AbortController();
  const { signal } = interruption;
  const interrupted = once(signal, 'abort').then(() => undefined);
  const interrupt = (): void => interruption.abort();
  for (const name of SIGNALS) process.on(name, interrupt);
  let running: Sandbox | undefined;
  let removeCopy: (() => void) | undefined;
  try {
    running = await startSandbox({ nodes, programsDir: options.programs, progress, signal });
    if (copy) removeCopy = copyKubeconfig(running, copy);
    announce(copy ?? running.kubeconfig, running.server, options.output);
    const obituary = await Promise.race([interrupted, running.crashed]);
    if (obituary !== undefined) throw new UserError(`The sandbox broke down. ${obituary}`);
  } catch (error) {
    if (!signal.aborted) throw error;
  } finally {
    removeCopy?.();
    await running?.stop();
    for (const name of SIGNALS) process.off(name, interrupt);
  }
  return 0;
}

function progress(line: string): void {
  process.stderr.write(`${line}\n`);
}

function announce(kubeconfig: string, server: string, output: string | undefined): void {
  process.stdout.write(`${output === 'json' ? JSON.stringify({ kubeconfig, server }) : kubeconfig}\n`);
  progress(`The sandbox is ready at ${server}. Its nodes are simulated: no container runs.`);
  if (process.env.KUBECONFIG !== kubeconfig)
    progress('Set KUBECONFIG to the path above in another terminal. Ctrl-C stops the sandbox and discards its data.');
}

function contentOf(file: string): string | undefined {
  try {
    return statSync(file).isFile() ? readFileSync(file, 'utf8') : undefined;
  } catch {
    return undefined;
  }
}

function refuseForeign(file: string): void {
  if (!existsSync(file) || contentOf(file)?.startsWith(KUBECONFIG_MARK)) return;
  throw new UserError(`${file} exists, and the sandbox did not write it. Give --kubeconfig-out another path.`);
}

/** Returns a function that removes the copy, unless something else has written to it since. */
function copyKubeconfig({ kubeconfig }: Sandbox, file: string): () => void {
  const text = readFileSync(kubeconfig, 'utf8');
  refuseForeign(file);
  try {
    mkdirSync(dirname(file), { recursive: true });
    // A file that is there already would keep its own, perhaps wider, permissions.
    rmSync(file, { force: true });
    writeFileSync(file, text, { mode: 0o600, flag: 'wx' });
  } catch (error) {
    throw new UserError(`Cannot write the kubeconfig: ${messageOf(error)}. Give --kubeconfig-out another path.`);
  }
  return () => {
    if (contentOf(file) === text) rmSync(file);
  };
}
