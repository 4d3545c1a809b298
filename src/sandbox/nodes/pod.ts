import type { KubeObject } from '../../kube/object.ts';
import { listAt, stringAt } from '../../lib/json.ts';
import { behaviourOf, type Script } from './behaviour.ts';
import { type ConfigLookup, envProblem } from './config.ts';
import { advance, type Container, dueAt, hasSucceeded, QUEUED, type Role, terminate } from './container.ts';

export interface Member {
  readonly role: Role;
  readonly container: Container;
}

export type Phase = 'Pending' | 'Running' | 'Succeeded' | 'Failed';

/** A pod's containers, init containers first, each with what is now asked of it. */
export function castOf(pod: KubeObject, known: readonly Member[], script: Script, lookup: ConfigLookup): Member[] {
  const policy = stringAt(pod, 'spec', 'restartPolicy');
  const labels = pod.metadata.labels ?? {};
  const member = (spec: unknown, init: boolean): Member => {
    const name = stringAt(spec, 'name') ?? '';
    const image = stringAt(spec, 'image') ?? '';
    const finite = (init ? stringAt(spec, 'restartPolicy') : policy) !== 'Always';
    const before = known.find(({ role }) => role.name === name);
    // A mistake in the rules must not release a held job, so what was asked before still stands.
    const kept = script.kind === 'invalid' ? before?.role.behaviour : undefined;
    const role = {
      name,
      image,
      init,
      finite,
      restartsOnFailure: !finite || policy !== 'Never',
      behaviour: kept ?? behaviourOf({ labels, image, init }, script.kind === 'rules' ? script.rules : []),
      configProblem: script.kind === 'invalid' ? script.message : envProblem(spec, lookup),
    };
    return { role, container: before?.container ?? QUEUED };
  };
  return [
    ...listAt(pod, 'spec', 'initContainers').map((spec) => member(spec, true)),
    ...listAt(pod, 'spec', 'containers').map((spec) => member(spec, false)),
  ];
}

/** Whether the containers after this init container may start. A sidecar need only have started. */
export function hasInitialized({ role, container }: Member): boolean {
  return role.finite ? hasSucceeded(container) : 'run' in container.stage;
}

export function advancePod(members: readonly Member[], now: number): Member[] {
  const next: Member[] = [];
  for (const { role, container } of members) {
    const waits = container.stage.kind === 'queued' && next.some((one) => one.role.init && !hasInitialized(one));
    next.push({ role, container: waits ? container : advance(container, role, now) });
  }
  return isOver(phaseOf(next)) ? terminatePod(next, now) : next;
}

export function terminatePod(members: readonly Member[], now: number): Member[] {
  return members.map(({ role, container }) => ({ role, container: terminate(container, role, now) }));
}

export function nextDue(members: readonly Member[]): number {
  return Math.min(...members.map(({ role, container }) => dueAt(container, role)));
}

export function isOver(phase: Phase): boolean {
  return phase === 'Succeeded' || phase === 'Failed';
}

export function phaseOf(members: readonly Member[]): Phase {
  const main = members.filter(({ role }) => !role.init).map(({ container }) => container);
  const initFailed = members.some(
    ({ role, container }) => role.init && role.finite && container.stage.kind === 'ended' && !hasSucceeded(container),
  );
  if (initFailed) return 'Failed';
  if (main.every(({ stage }) => stage.kind === 'ended')) return main.every(hasSucceeded) ? 'Succeeded' : 'Failed';
  return main.every(({ stage, previous }) => 'run' in stage || previous) ? 'Running' : 'Pending';
}
