import { Redactor } from '../../cluster/redactor.ts';
import { describeKey, type KubeObject, keyGroup, keyKind, type ObjectKey } from '../../kube/object.ts';
import { podTemplate } from '../../kube/workload.ts';
import { messageOf, UserError } from '../../lib/errors.ts';
import { canonical } from '../../lib/json.ts';
import { bodyOf } from '../../plan/body.ts';
import { decide } from '../../plan/decision.ts';
import type { PlanInput } from '../../plan/input.ts';
import { followMoves } from '../../plan/moves.ts';
import { describeRelabelling, relabellings } from '../../plan/nodes.ts';
import { type Installed, installOnPaper, offlineInput } from '../../plan/offline-input.ts';
import { JOB } from '../../plan/phases.ts';
import type { ComponentPlan, DryRunDiff, PlannedStep, Preview } from '../../plan/preview/model.ts';
import {
  componentsToPlan,
  describeHeld,
  labelStep,
  outline,
  passwordSection,
  section,
} from '../../plan/preview/outline.ts';
import { judgePruning, type Pruning } from '../../plan/prune.ts';
import { emptyRecord } from '../../plan/record.ts';
import { StackIndex } from '../../plan/stack-index.ts';
import type { Action } from '../../plan/step.ts';
import { shortRevision } from '../../plan/transitions.ts';
import { planTurn } from '../../plan/turn.ts';
import type { DesiredComponent, DesiredStack } from '../../render/desired.ts';
import { formatProblem } from '../../stack/problem.ts';
import { isBuiltInGroup } from '../../stack/schema/health.ts';
import type { SyncOptions } from '../engine.ts';
import { approves, brokenOf } from '../pruning.ts';

export interface Earlier {
  readonly revision: string;
  /** Undefined when the stack did not exist, or its root files were broken. */
  readonly stack: DesiredStack | undefined;
  /** The components that had errors, and so were never deployed as that revision has them. */
  readonly unknown: readonly string[];
}

/** What a sync would do to a cluster that runs an earlier revision, and nothing else. Both must have one hasher. */
export function compare(earlier: Earlier, stack: DesiredStack, revision: string, orders: SyncOptions): Preview {
  const { name, prune } = stack.settings;
  const released = earlier.stack?.components ?? new Map<string, DesiredComponent>();
  const installed = installOnPaper(name, earlier.revision, released);
  const input = offlineInput(installed, {
    stack: name,
    revision: { id: revision },
    index: new StackIndex(stack.components),
    broken: new Map(brokenOf(stack)),
    overrides: orders,
  });
  followMoves(input.index, installed.records).release();
  const approved = (key: ObjectKey): boolean => approves(orders.allowPrune, key, false);
  const pruning = judgePruning(input, { policy: prune, dataOwners: new Set(), approved });
  const { clean } = redactorOf(earlier.stack ? [earlier.stack, stack] : [stack]);
  const errors = [...input.broken.values()];
  const turns = componentsToPlan(input)
    .filter((component) => !earlier.unknown.includes(component))
    .flatMap((component) => {
      try {
        return turnOf(component, input, installed, pruning, released.get(component));
      } catch (error) {
        if (!(error instanceof UserError)) throw error;
        errors.push(clean(messageOf(error)));
        return [];
      }
    });
  const passwords = [...(stack.passwords?.keys() ?? [])].filter((key) => !earlier.stack?.passwords?.has(key));
  const known = earlier.unknown.length === 0;
  return {
    stack: name,
    revision,
    from: earlier.revision,
    components: [
      ...passwordSection('new', known ? passwords.toSorted() : []),
      ...section('nodes', 'roles', known && !orders.only ? labelSteps(earlier.stack, stack) : []),
      ...outline(input, turns, clean),
    ],
    held: describeHeld(pruning.held),
    unseen: blindSpots(earlier, turns, pruning),
    warnings: stack.warnings.map(formatProblem),
    errors,
  };
}

function redactorOf(stacks: readonly DesiredStack[]): Redactor {
  const redactor = new Redactor();
  for (const { secrets, components } of stacks) {
    for (const secret of secrets) redactor.add(secret);
    for (const component of components.values()) redactor.addSecretsOf(component);
  }
  return redactor;
}

function turnOf(
  name: string,
  input: PlanInput,
  installed: Installed,
  pruning: Pruning,
  previous: DesiredComponent | undefined,
): ComponentPlan {
  const record = input.records.get(name) ?? emptyRecord(name);
  const decision = decide(input, record);
  const target = input.index.components.get(name);
  const steps = planTurn(decision, target, { input, record, pruning });
  const dryRunDiffs = steps.flatMap((step) => {
    const dryRunDiff = sight(step.action, installed, previous);
    return dryRunDiff ? [[step, dryRunDiff] as const] : [];
  });
  return { name, input, decision, target, previous, steps, dryRunDiffs: new Map(dryRunDiffs), scaling: [] };
}

function sight(action: Action, { objects }: Installed, previous: DesiredComponent | undefined): DryRunDiff | undefined {
  const config = (key: string): KubeObject | undefined => objects.get(key);
  if (action.do === 'run') {
    const before = previous?.jobs.find(({ name }) => name === action.job.name)?.object;
    return before && { before, after: action.job.object, config };
  }
  if (action.do !== 'apply' || action.desired.version) return undefined;
  const before = objects.get(action.desired.key);
  if (!before) return undefined;
  const after = bodyOf(action, before);
  // Only a server knows every immutable field, but this one makes a Job run again.
  const recreates =
    keyKind(action.desired.key) === JOB && canonical(podTemplate(before)) !== canonical(podTemplate(after));
  return { before, after, config, recreates };
}

function labelSteps(earlier: DesiredStack | undefined, { settings, placement }: DesiredStack): PlannedStep[] {
  const nodes = [...placement.labels.keys()].map((name) => ({
    name,
    labels: Object.fromEntries((earlier?.placement.labels.get(name) ?? []).map((label) => [label, 'true'])),
  }));
  return relabellings(settings.name, nodes, placement.labels).map((change) =>
    labelStep(change.node.name, describeRelabelling(change)),
  );
}

/** Where the cluster's records or objects could make a sync go another way. */
function blindSpots(
  { revision, unknown }: Earlier,
  turns: readonly ComponentPlan[],
  { deletable }: Pruning,
): Preview['unseen'] {
  const upgrades = turns.some(({ decision }) => decision.go === 'release' && decision.attempt.kind === 'upgrade');
  const custom = [...deletable.keys()].find((key) => !isBuiltInGroup(keyGroup(key)));
  const doubts = [
    upgrades &&
      'A changed image is taken to be new. Going back to one that the cluster ran before runs no upgrade step, and needs --force past an irreversible one.',
    custom &&
      `If a custom resource such as ${describeKey(custom)} owns a claim or a StatefulSet, a sync holds the deletions.`,
  ];
  return [
    ...unknown.map((name) => ({
      message: `${name} is not compared: it has errors at ${shortRevision(revision)}, so what runs is older. Name a good commit with --from.`,
      changed: true,
    })),
    ...doubts.flatMap((message) => (message ? [{ message, changed: false }] : [])),
  ];
}
