import type { KubeObject } from '../../kube/object.ts';
import { listAt, stringAt } from '../../lib/json.ts';
import { LOOPBACK } from '../ports.ts';
import { backOffMs, type EndedRun, isContainerReady } from './container.ts';
import { timestamp } from './controller.ts';
import { hasInitialized, isOver, type Member, type Phase, phaseOf } from './pod.ts';

export interface Played {
  readonly members: readonly Member[];
  readonly startedAt: number;
  /** Given once the pod's volumes are mounted. */
  readonly ip: string | undefined;
  readonly stopped: boolean;
}

export interface Condition {
  readonly type: string;
  readonly status: 'True' | 'False';
  /** Null clears the field in a patch. */
  readonly reason: string | null;
  readonly message: string | null;
}

export interface PodStatus {
  readonly phase: Phase;
  readonly conditions: readonly Condition[];
  readonly [field: string]: unknown;
}

/** The status that a kubelet would report, without the times of the conditions. */
export function podStatus(pod: KubeObject, played: Played, nodeReady: boolean): PodStatus {
  const { members, ip } = played;
  const reached = phaseOf(members);
  const phase = played.stopped && !isOver(reached) ? 'Failed' : reached;
  const init = members.filter(({ role }) => role.init);
  const incomplete = init.filter((member) => !hasInitialized(member));
  const unready = members.filter(
    ({ role, container }) => !(role.init && role.finite) && !isContainerReady(container, role),
  );
  const readiness = isOver(phase)
    ? { status: 'False' as const, reason: phase === 'Failed' ? 'PodFailed' : 'PodCompleted', message: null }
    : verdict(unready, 'ContainersNotReady', 'unready');
  const statusOf = (member: Member): object => containerStatus(pod, member, init.length > 0);
  return {
    phase,
    conditions: [
      { type: 'PodScheduled', status: 'True', reason: null, message: null },
      { type: 'Initialized', ...verdict(incomplete, 'ContainersNotInitialized', 'incomplete') },
      { type: 'ContainersReady', ...readiness },
      { type: 'Ready', ...readiness, ...(!nodeReady && { status: 'False' }) },
    ],
    startTime: timestamp(played.startedAt),
    hostIP: LOOPBACK,
    ...(ip && { podIP: ip, podIPs: [{ ip }] }),
    ...(init.length > 0 && { initContainerStatuses: init.map(statusOf) }),
    containerStatuses: members.filter(({ role }) => !role.init).map(statusOf),
  };
}

/** A condition keeps its time until it flips: `minReadySeconds` counts from it. */
export function withTransitionTimes(status: PodStatus, before: unknown, now: number): object {
  const conditions = status.conditions.map((condition) => {
    const same = listAt(before, 'conditions').find(
      (old) => stringAt(old, 'type') === condition.type && stringAt(old, 'status') === condition.status,
    );
    return { ...condition, lastTransitionTime: stringAt(same, 'lastTransitionTime') ?? timestamp(now) };
  });
  return { ...status, conditions };
}

function verdict(culprits: readonly Member[], reason: string, adjective: string): Omit<Condition, 'type'> {
  if (culprits.length === 0) return { status: 'True', reason: null, message: null };
  const names = culprits.map(({ role }) => role.name).join(' ');
  return { status: 'False', reason, message: `containers with ${adjective} status: [${names}]` };
}

function containerStatus(pod: KubeObject, member: Member, hasInit: boolean): object {
  const { role, container } = member;
  const { stage } = container;
  const last = stage.kind === 'back-off' ? stage.run : container.previous;
  return {
    name: role.name,
    image: role.image,
    imageID: 'run' in stage ? `sandbox://${role.image}` : '',
    ready: isContainerReady(container, role),
    started: stage.kind === 'running',
    restartCount: container.restarts,
    state: stateOf(pod, member, hasInit),
    lastState: last ? terminated(last) : {},
  };
}

function stateOf(pod: KubeObject, { role, container }: Member, hasInit: boolean): object {
  const { stage } = container;
  const waiting = (reason: string, message?: string): object => ({ waiting: { reason, message } });
  switch (stage.kind) {
    case 'queued':
    case 'creating':
      return waiting(hasInit ? 'PodInitializing' : 'ContainerCreating');
    case 'pull-failed':
      return waiting('ErrImagePull', `failed to pull and unpack image "${role.image}": not found`);
    case 'pull-back-off':
      return waiting('ImagePullBackOff', `Back-off pulling image "${role.image}"`);
    case 'misconfigured':
      return waiting('CreateContainerConfigError', stage.message);
    case 'running':
      return { running: { startedAt: timestamp(stage.run.startedAt) } };
    case 'back-off': {
      const { name, namespace, uid } = pod.metadata;
      const subject = `container=${role.name} pod=${name}_${namespace}(${uid})`;
      return waiting(
        'CrashLoopBackOff',
        `back-off ${backOffMs(container.restarts) / 1000}s restarting failed ${subject}`,
      );
    }
    case 'ended':
      return terminated(stage.run);
  }
}

function terminated({ exitCode, startedAt, finishedAt }: EndedRun): object {
  const reason = exitCode === 0 ? 'Completed' : 'Error';
  return { terminated: { exitCode, reason, startedAt: timestamp(startedAt), finishedAt: timestamp(finishedAt) } };
}
