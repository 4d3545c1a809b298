import { setMaxListeners } from 'node:events';
import { tmpdir } from 'node:os';
import { messageOf } from '../lib/errors.ts';
import { writeKubeconfig } from './access.ts';
import { ControlPlane } from './control-plane.ts';
import type { Rule } from './nodes/behaviour.ts';
import { createNodes, type NodeSpec } from './nodes/nodes.ts';
import { simulate } from './nodes/simulate.ts';
import { CONTROLLERS, STORE } from './programs/catalogue.ts';
import { findPrograms, type Programs } from './programs/find.ts';
import { Scratch } from './scratch.ts';

export interface SandboxOptions {
  readonly nodes?: readonly NodeSpec[] | undefined;
  /** False leaves only etcd, the API server and the Node objects: no pod is made or played. */
  readonly controllers?: boolean | undefined;
  /** For every pod. They win over an image's tag, and give way to annotations and the rules in ConfigMaps. */
  readonly rules?: readonly Rule[] | undefined;
  /** Logs every request but the sandbox's own, as lines of JSON. */
  readonly auditLog?: boolean | undefined;
  readonly programsDir?: string | undefined;
  readonly progress?: ((line: string) => void) | undefined;
  /** Gives up a start that is under way. */
  readonly signal?: AbortSignal | undefined;
}

export interface Sandbox {
  /** The path of an administrator's kubeconfig. */
  readonly kubeconfig: string;
  readonly server: string;
  readonly token: string;
  /** In PEM. */
  readonly ca: string;
  readonly auditLog: string | undefined;
  /** Resolves, with what it last printed, if one of the programs ends by itself. */
  readonly crashed: Promise<string>;
  /** Kills the API server, and resolves when a new one is ready on the same port. */
  restartApiServer(whileDown?: () => Promise<unknown>): Promise<void>;
  stop(): Promise<void>;
}

export const DEFAULT_NODES = ['node1', 'node2', 'node3'];
const PORT_TRIES = 4;

export async function startSandbox(options: SandboxOptions = {}): Promise<Sandbox> {
  const { programsDir, progress, signal } = options;
  const needed = options.controllers === false ? STORE : [...STORE, ...CONTROLLERS];
  const programs = await findPrograms(needed, { programsDir, progress, signal });
  for (let tries = 1; ; tries += 1) {
    try {
      return await launch(programs, options);
    } catch (error) {
      // Another process can take a port between our check and the program's start.
      if (tries === PORT_TRIES || !messageOf(error).includes('address already in use')) throw error;
    }
  }
}

async function launch(programs: Programs, options: SandboxOptions): Promise<Sandbox> {
  const { nodes = DEFAULT_NODES, controllers = true, progress = () => {} } = options;
  options.signal?.throwIfAborted();
  const scratch = new Scratch(tmpdir(), 'trueup-sandbox-');
  const life = new AbortController();
  setMaxListeners(0, life.signal);
  const giveUp = (): void => life.abort();
  const stop = (): Promise<void> => {
    giveUp();
    return scratch.close();
  };
  options.signal?.addEventListener('abort', giveUp);
  try {
    const plane = new ControlPlane(scratch, programs, life.signal);
    const auditLog = options.auditLog ? scratch.path('audit.log') : undefined;
    progress('Starting etcd and the API server');
    await plane.start(auditLog);
    const client = plane.connect();
    life.signal.addEventListener('abort', () => client.close());
    const { tls, server, crashed } = plane;
    const kubeletPort = await simulate(
      { client, signal: life.signal, warn: progress },
      tls,
      controllers,
      options.rules,
    );
    await createNodes(client, nodes, kubeletPort);
    if (controllers) {
      progress('Starting the controllers and the scheduler');
      await plane.startControllers();
    }
    const kubeconfig = scratch.path('kubeconfig');
    const token = plane.access.adminToken;
    writeKubeconfig(kubeconfig, server, tls.cert, token);
    const restartApiServer = plane.restartApiServer.bind(plane);
    return { kubeconfig, server, token, ca: tls.cert, auditLog, crashed, restartApiServer, stop };
  } catch (error) {
    await stop();
    throw error;
  } finally {
    options.signal?.removeEventListener('abort', giveUp);
  }
}
