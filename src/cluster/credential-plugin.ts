// A kubeconfig's `exec`. KubeConfig would run it with no terminal and no KUBERNETES_EXEC_INFO, and hide its prompts.
import { spawn } from 'node:child_process';
import { resolve, sep } from 'node:path';
import { isatty } from 'node:tty';
import { messageOf, UserError } from '../lib/errors.ts';
import { at, listAt, parseJson, recordAt, stringAt } from '../lib/json.ts';
import { whilePrompting } from '../lib/prompt.ts';

export interface PluginCredential {
  readonly token?: string;
  readonly cert?: string;
  readonly key?: string;
}

const CLUSTER_FIELDS = ['server', 'tls-server-name', 'insecure-skip-tls-verify', 'proxy-url', 'disable-compression'];
const EXTENSION = 'client.authentication.k8s.io/exec';
/** Long enough for a person to log in through a browser. */
const DEADLINE_MINUTES = 10;

/** What a plugin with `provideClusterInfo` is told of a kubeconfig's cluster. */
export function clusterInfo(cluster: unknown, ca: unknown): object {
  const extension = listAt(cluster, 'extensions').find((item) => stringAt(item, 'name') === EXTENSION);
  return {
    ...Object.fromEntries(CLUSTER_FIELDS.map((field) => [field, at(cluster, field) || undefined])),
    'certificate-authority-data': Buffer.isBuffer(ca) ? ca.toString('base64') : undefined,
    config: at(extension, 'extension') ?? null,
  };
}

export class CredentialPlugin {
  readonly #exec: Record<string, unknown>;
  readonly #command: string;
  readonly #env: NodeJS.ProcessEnv;
  #kept: { readonly credential: PluginCredential; readonly expires: number } | undefined;
  #running: Promise<PluginCredential> | undefined;

  /** A command with a slash starts at `folder`, which is the kubeconfig's. Any other is looked for on the PATH. */
  constructor(exec: Record<string, unknown>, folder: string, env: NodeJS.ProcessEnv) {
    const command = stringAt(exec, 'command') ?? '';
    this.#exec = exec;
    this.#command = command.includes(sep) ? resolve(folder, command) : command;
    this.#env = env;
  }

  /** Each run may ask a person to log in, so callers share one, and its answer is kept for as long as it is good. */
  async credential(cluster: object): Promise<PluginCredential> {
    if (this.#kept && Date.now() < this.#kept.expires) return this.#kept.credential;
    this.#running ??= this.#refresh(cluster).finally(() => {
      this.#running = undefined;
    });
    return this.#running;
  }

  /** A refusal that arrives late is about an earlier token, and must not cost another login. */
  forget(token: string | undefined): void {
    if (this.#kept?.credential.token === token) this.#kept = undefined;
  }

  async #refresh(cluster: object): Promise<PluginCredential> {
    if (!this.#command) throw new UserError('the kubeconfig\'s exec has no command. Add "command".');
    const status = recordAt(parseJson(await whilePrompting(() => this.#run(cluster))), 'status');
    const [token, cert, key] = ['token', 'clientCertificateData', 'clientKeyData'].map((field) =>
      stringAt(status, field),
    );
    // What it printed is not quoted, since it may hold a credential.
    if (!(token || cert) || !cert !== !key)
      throw this.#failure('printed no ExecCredential in JSON with a token, or with a certificate and its key');
    const credential = { ...(token && { token }), ...(cert && key && { cert, key }) };
    const expires = Date.parse(stringAt(status, 'expirationTimestamp') ?? '');
    this.#kept = { credential, expires: Number.isNaN(expires) ? Infinity : expires };
    return credential;
  }

  #isInteractive(): boolean {
    const mode = stringAt(this.#exec, 'interactiveMode');
    if (mode === 'Always' && !isatty(0)) {
      const remedy = 'Run trueup in one, or set interactiveMode to IfAvailable.';
      throw this.#failure('has interactiveMode: Always, and standard input is not a terminal', remedy);
    }
    return mode !== 'Never' && isatty(0);
  }

  #environment(interactive: boolean, cluster: object): NodeJS.ProcessEnv {
    const { apiVersion, provideClusterInfo } = this.#exec;
    const spec = { interactive, ...(provideClusterInfo === true && { cluster }) };
    const own = listAt(this.#exec, 'env').map((item) => [stringAt(item, 'name'), textOf(at(item, 'value'))]);
    return {
      ...this.#env,
      ...(Object.fromEntries(own) as NodeJS.ProcessEnv),
      KUBERNETES_EXEC_INFO: JSON.stringify({ kind: 'ExecCredential', apiVersion, spec }),
    };
  }

  /** Its standard error is ours, so that the user sees a prompt or a login URL while it waits. */
  #run(cluster: object): Promise<string> {
    const interactive = this.#isInteractive();
    const child = spawn(this.#command, listAt(this.#exec, 'args').map(textOf), {
      env: this.#environment(interactive, cluster),
      stdio: [interactive ? 'inherit' : 'ignore', 'pipe', 'inherit'],
    });
    // A plugin that outlived trueup would go on reading what the user types.
    const end = (): void => void child.kill();
    process.once('exit', end);
    let timer: NodeJS.Timeout | undefined;
    return new Promise<string>((done, reject) => {
      let output = '';
      child.stdout.setEncoding('utf8').on('data', (text: string) => (output += text));
      timer = setTimeout(() => {
        child.kill('SIGKILL');
        child.stdout.destroy();
        reject(this.#failure(`did not end within ${DEADLINE_MINUTES} minutes`));
      }, DEADLINE_MINUTES * 60_000);
      child.on('error', (error) => {
        const hint = stringAt(this.#exec, 'installHint') || "Install it, or correct the kubeconfig's command.";
        reject(this.#failure(`cannot be run (${messageOf(error)})`, hint));
      });
      child.on('close', (code, signal) => {
        if (code === 0) done(output);
        else reject(this.#failure(`ended with ${signal ?? `code ${code}`}`));
      });
    }).finally(() => {
      clearTimeout(timer);
      process.off('exit', end);
    });
  }

  #failure(cause: string, remedy = 'See what it printed above, or run it by hand.'): UserError {
    return new UserError(`the credential plugin ${this.#command} ${cause}. ${remedy}`);
  }
}

function textOf(value: unknown): string {
  if (value === undefined || value === null) return '';
  return typeof value === 'string' ? value : JSON.stringify(value);
}
