import { unless } from '../../cluster/errors.ts';
import type { KubeObject } from '../../kube/object.ts';
import { canonical, numberAt, stringAt } from '../../lib/json.ts';
import { annotationsOf, joinScripts, RULES_LABEL, type Rule, rulesIn, type Script } from './behaviour.ts';
import { type ConfigLookup, mountProblem } from './config.ts';
import { type Context, Mirror, nameIn, Queue, STRATEGIC_PATCH, timestamp } from './controller.ts';
import type { Shell } from './exec.ts';
import { MountedFiles } from './files.ts';
import { isReady } from './nodes.ts';
import { advancePod, castOf, type Member, nextDue, terminatePod } from './pod.ts';
import { podStatus, withTransitionTimes } from './pod-status.ts';

interface Life {
  readonly uid: string | undefined;
  readonly startedAt: number;
  members: readonly Member[];
  ip: string | undefined;
  files?: MountedFiles;
  stopped: boolean;
  stoppingSince?: number;
  mountProblem?: string | undefined;
  /** The last status sent, without and with its times. The watch may not have shown it yet. */
  reported?: { readonly text: string; readonly status: object };
}

/** Plays the kubelet of every node: it moves pods through their lives and finishes their deletion. */
export class Kubelet {
  private readonly context: Context;
  private readonly nodes: Mirror;
  private readonly rules: readonly Rule[];
  private readonly queue: Queue;
  private readonly pods = new Mirror();
  private readonly config = { configmap: new Mirror(), secret: new Mirror() };
  /** Namespace → ConfigMap name → its rules. */
  private readonly scripts = new Map<string | undefined, Map<string, Script>>();
  private readonly lives = new Map<string, Life>();
  /** When each state of a ConfigMap or Secret was first seen. */
  private readonly seenAt = new WeakMap<KubeObject, number>();
  private addresses = 0;

  constructor(context: Context, nodes: Mirror, rules: readonly Rule[]) {
    this.context = context;
    this.nodes = nodes;
    this.rules = rules;
    this.queue = new Queue(context, (key) => this.reconcile(key));
  }

  async start(): Promise<void> {
    await this.config.secret.follow(this.context, '/api/v1/secrets', (_, secret) => this.configChanged(secret));
    await this.config.configmap.follow(this.context, '/api/v1/configmaps', (key, map) =>
      this.configMapChanged(key, map),
    );
    await this.pods.follow(this.context, '/api/v1/pods', (key) => this.queue.mark(key));
  }

  nodeChanged(name: string): void {
    this.markPods((pod) => stringAt(pod, 'spec', 'nodeName') === name);
  }

  membersOf(namespace: string, pod: string): readonly Member[] | undefined {
    return this.lives.get(nameIn(namespace, pod))?.members;
  }

  /** Undefined unless the container runs, on a node that is ready. */
  shellOf(namespace: string, name: string, container: string): Shell | undefined {
    const [pod, life] = [this.pods.get(nameIn(namespace, name)), this.lives.get(nameIn(namespace, name))];
    const node = this.nodes.get(stringAt(pod, 'spec', 'nodeName') ?? '');
    const member = life?.members.find(({ role }) => role.name === container);
    if (!pod || !node || !isReady(node) || member?.container.stage.kind !== 'running') return undefined;
    const { behaviour } = member.role;
    const hasArrived = (config: KubeObject): boolean => Date.now() - (this.seenAt.get(config) ?? 0) >= behaviour.syncMs;
    return {
      behaviour,
      read: (path) => life?.files?.read(container, path, hasArrived),
      record: (command) =>
        this.tell(pod, { type: 'Normal', reason: 'Exec', message: JSON.stringify(command) }, container),
    };
  }

  private configMapChanged(key: string, configMap: KubeObject): void {
    const { namespace, name, labels } = configMap.metadata;
    const scripts = this.scripts.get(namespace) ?? new Map<string, Script>();
    const heldRules = scripts.delete(name);
    const holdsRules = this.config.configmap.has(key) && labels?.[RULES_LABEL] !== undefined;
    if (holdsRules) this.scripts.set(namespace, scripts.set(name, rulesIn(configMap)));
    if (heldRules || holdsRules) this.markPods((pod) => pod.metadata.namespace === namespace);
    else this.configChanged(configMap);
  }

  private configChanged(config: KubeObject): void {
    const { metadata } = config;
    this.seenAt.set(config, Date.now());
    this.markPods(
      (pod) => pod.metadata.namespace === metadata.namespace && stringAt(pod, 'status', 'phase') === 'Pending',
    );
  }

  private markPods(concerned: (pod: KubeObject) => boolean): void {
    for (const [key, pod] of this.pods) if (concerned(pod)) this.queue.mark(key);
  }

  private async reconcile(key: string): Promise<void> {
    const pod = this.pods.get(key);
    if (this.lives.get(key)?.uid !== pod?.metadata.uid) this.lives.delete(key);
    if (!pod) return;
    const node = this.nodes.get(stringAt(pod, 'spec', 'nodeName') ?? '');
    // Kubernetes' own collector would remove the pods of a deleted node, but only after a minute.
    if (!node) return this.lives.has(key) ? this.remove(pod) : undefined;
    if (!isReady(node)) return this.report(pod, this.lives.get(key), false);
    const life = this.lifeOf(key, pod);
    const lookup: ConfigLookup = (kind, name) => this.config[kind].get(nameIn(pod.metadata.namespace, name));
    life.members = castOf(pod, life.members, this.scriptOf(pod), lookup);
    if (!life.ip) await this.mount(pod, life, lookup);
    const due = pod.metadata.deletionTimestamp ? stop(pod, life, Date.now()) : run(life, Date.now());
    if (due < Infinity) this.queue.markIn(key, due - Date.now());
    await this.report(pod, life, true);
    if (life.stopped) await this.remove(pod);
  }

  private lifeOf(key: string, { metadata }: KubeObject): Life {
    const life = this.lives.get(key) ?? {
      uid: metadata.uid,
      startedAt: Date.now(),
      members: [],
      ip: undefined,
      stopped: false,
    };
    this.lives.set(key, life);
    return life;
  }

  private scriptOf(pod: KubeObject): Script {
    const byName = [...(this.scripts.get(pod.metadata.namespace) ?? [])].sort(([a], [b]) => (a < b ? -1 : 1));
    return joinScripts([
      { kind: 'rules', rules: this.rules },
      annotationsOf(pod),
      ...byName.map(([, script]) => script),
    ]);
  }

  // As with a real kubelet, the cause of a failed mount is in an Event and not in the pod's status.
  private async mount(pod: KubeObject, life: Life, lookup: ConfigLookup): Promise<void> {
    const problem = mountProblem(pod.spec, lookup);
    if (!problem) {
      life.ip = podAddress(this.addresses++);
      life.files = new MountedFiles(pod.spec, lookup);
    }
    if (!problem || problem === life.mountProblem) return;
    await this.tell(pod, { type: 'Warning', reason: 'FailedMount', message: problem });
    life.mountProblem = problem;
  }

  private async tell(
    pod: KubeObject,
    event: Record<'type' | 'reason' | 'message', string>,
    container?: string,
  ): Promise<void> {
    const { name, namespace, uid } = pod.metadata;
    const now = timestamp(Date.now());
    const fieldPath = container && `spec.containers{${container}}`;
    const body = {
      metadata: { generateName: `${event.reason.toLowerCase()}-` },
      involvedObject: { apiVersion: 'v1', kind: 'Pod', name, namespace, uid, fieldPath },
      ...event,
      source: { component: 'kubelet' },
      count: 1,
      firstTimestamp: now,
      lastTimestamp: now,
    };
    // A namespace that is being deleted takes no new Event.
    await unless(
      [403],
      this.context.client.request({ method: 'POST', path: `/api/v1/namespaces/${namespace}/events`, body }),
    );
  }

  private async report(pod: KubeObject, life: Life | undefined, nodeReady: boolean): Promise<void> {
    if (!life) return;
    const timeless = podStatus(pod, life, nodeReady);
    const text = canonical(timeless);
    if (text === life.reported?.text) return;
    const status = withTransitionTimes(timeless, life.reported?.status ?? pod.status, Date.now());
    // The UID keeps this from a successor of the same name, as a StatefulSet makes.
    const body = { metadata: { uid: life.uid }, status };
    await this.context.client.request({
      method: 'PATCH',
      path: `${pathOf(pod)}/status`,
      body,
      contentType: STRATEGIC_PATCH,
    });
    life.reported = { text, status };
  }

  private async remove(pod: KubeObject): Promise<void> {
    if (numberAt(pod, 'metadata', 'deletionGracePeriodSeconds') === 0) return;
    const body = { gracePeriodSeconds: 0, preconditions: { uid: pod.metadata.uid } };
    await unless([404, 409], this.context.client.request({ method: 'DELETE', path: pathOf(pod), body }));
  }
}

/** Returns when the next step is due. */
function run(life: Life, now: number): number {
  if (life.ip) life.members = advancePod(life.members, now);
  return nextDue(life.members);
}

function stop(pod: KubeObject, life: Life, now: number): number {
  life.stoppingSince ??= now;
  const running = life.members.filter(({ container }) => container.stage.kind === 'running');
  const needed = Math.max(0, ...running.map(({ role }) => role.behaviour.stopMs));
  const grace = (numberAt(pod, 'metadata', 'deletionGracePeriodSeconds') ?? 0) * 1000;
  const due = life.stoppingSince + Math.min(needed, grace);
  if (now < due) return due;
  life.members = terminatePod(life.members, now);
  life.stopped = true;
  return Infinity;
}

function pathOf({ metadata }: KubeObject): string {
  return `/api/v1/namespaces/${metadata.namespace}/pods/${metadata.name}`;
}

function podAddress(index: number): string {
  return `10.244.${Math.floor(index / 250) % 256}.${(index % 250) + 2}`;
}
