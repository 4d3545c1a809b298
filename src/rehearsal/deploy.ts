import type { Cluster } from '../cluster/cluster.ts';
import type { SyncOptions } from '../controller/engine.ts';
import type { Progress, Report } from '../controller/progress.ts';
import { Session } from '../controller/session.ts';
import { Deployer } from '../controller/stack-controller.ts';
import { describeKey, type ObjectKey } from '../kube/object.ts';
import type { ComponentRecord } from '../plan/record.ts';
import type { DesiredStack } from '../render/desired.ts';
import { type RenderContext, Renderer, type RendererOptions } from '../render/renderer.ts';
import type { Snapshot } from '../source/snapshot.ts';
import type { Problem } from '../stack/problem.ts';
import type { StackRef } from '../state/records.ts';
import { type Adapting, adaptStack } from './adapt.ts';
import { jobRuns, refusedPods, rejections, unschedulable } from './findings.ts';
import type { Account, Finding, StepTaken } from './report.ts';
import type { Moment } from './restarts.ts';
import { Witness } from './witness.ts';

export interface Deployment {
  readonly snapshot: Snapshot;
  readonly rendering: RendererOptions;
  readonly adapting: Adapting;
  readonly orders: SyncOptions;
  readonly report: Report;
}

export interface Deployed extends Moment {
  readonly account: Account;
  readonly records: ReadonlyMap<string, ComponentRecord>;
}

class SandboxRenderer extends Renderer {
  readonly #adapting: Adapting;
  readonly #unchecked: Problem[];

  constructor(options: RendererOptions, adapting: Adapting, unchecked: Problem[] = []) {
    super({ ...options, unchecked });
    this.#adapting = adapting;
    this.#unchecked = unchecked;
  }

  override async render(snapshot: Snapshot, context: RenderContext): Promise<DesiredStack> {
    const stack = await super.render(snapshot, context);
    const locked = this.#unchecked.length > 0;
    const remark = 'With no SOPS key, encrypted values were stand-ins, and a restart that they cause is not shown';
    for (const { place } of this.#unchecked) this.#adapting.remark(remark, place.file);
    return adaptStack(stack, { ...this.#adapting, locked });
  }
}

/** Does what `sync` does, with no Lease, since nobody else knows of this cluster, and with no address for Consul. */
export async function deploy(cluster: Cluster, place: StackRef, deployment: Deployment): Promise<Deployed> {
  const { snapshot, rendering, adapting, report } = deployment;
  const witness = new Witness(cluster);
  await witness.start();
  const session = await Session.open(cluster, place, 'write', {});
  const steps: StepTaken[] = [];
  const messages: string[] = [];
  const listen = (progress: Progress): void => {
    report(progress);
    if (progress.type === 'state' && progress.state === 'failed') messages.push(progress.message);
    if (progress.type !== 'step') return;
    const { component, verb, subject, reason } = progress;
    const rollback = session.records.components.get(component)?.hold !== undefined;
    // The planner's reason for an update is that git differs, which is not why a rollback makes it.
    steps.push({ component, verb, subject, reason: rollback && verb === 'update' ? '' : reason, rollback });
    witness.stir();
  };
  const deployer = new Deployer(session, listen, false);
  try {
    const orders = { ...deployment.orders, everything: true, isHopeless: witness.isHopeless };
    const renderer = new SandboxRenderer(rendering, adapting);
    const stack = await session.render(renderer, snapshot);
    await deployer.deploy(renderer, snapshot, 'a rehearsal', orders);
    const { ok, status } = await deployer.outcome(orders);
    await witness.end();
    messages.push(...status.components.map(({ message }) => message));
    const troubled = (key: ObjectKey): boolean => messages.some((message) => message.includes(`${describeKey(key)}: `));
    const clean = ({ subject, reason }: Finding): Finding => ({ subject, reason: session.redactor.clean(reason) });
    const held = [...deployer.engine.pruning.held, ...Object.entries(session.records.stack.heldPods ?? {})];
    const account: Account = {
      healthy: ok,
      components: status.components.map(({ name, state, message }) => ({ name, state, message })),
      problems: status.problems,
      steps,
      jobs: jobRuns(witness),
      deleted: steps.filter(({ verb }) => ['delete', 'recreate', 'evict'].includes(verb)).map(deletionOf),
      held: held.map(([key, reason]) => ({ subject: describeKey(key), reason })),
      rejected: [...rejections(stack, messages), ...refusedPods(witness, troubled).map(clean)],
      unschedulable: unschedulable(witness, troubled).map(clean),
    };
    const pods = await cluster.list({ apiVersion: 'v1', kind: 'Pod' });
    return { stack, pods, account, records: session.records.components };
  } finally {
    await deployer.close();
  }
}

function deletionOf({ verb, subject, reason }: StepTaken): Finding {
  return { subject, reason: verb === 'recreate' ? `made anew: ${reason}` : reason };
}
