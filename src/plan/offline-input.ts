import type { KubeObject, ObjectKey } from '../kube/object.ts';
import { numberAt } from '../lib/json.ts';
import type { DesiredComponent } from '../render/desired.ts';
import { bodyOf } from './body.ts';
import { decide } from './decision.ts';
import type { PlanInput } from './input.ts';
import { type Live, summarise } from './live.ts';
import { NO_PRUNING } from './prune.ts';
import { type ComponentRecord, emptyRecord } from './record.ts';
import { StackIndex } from './stack-index.ts';
import type { Action } from './step.ts';
import { recordIntent, recordJob, recordSuccess } from './transitions.ts';
import { planTurn } from './turn.ts';

/** What a cluster would hold of a stack. */
export interface Installed {
  readonly records: Map<string, ComponentRecord>;
  readonly objects: Map<ObjectKey, KubeObject>;
  readonly live: Map<ObjectKey, Live>;
}

/** A world in which nothing exists but what is installed. */
export function offlineInput(
  { records, live }: Installed,
  rest: Pick<PlanInput, 'stack' | 'revision' | 'index' | 'broken' | 'overrides'>,
): PlanInput {
  return { ...rest, records, live: (key) => live.get(key), outside: () => undefined, autoscaled: new Set() };
}

/** Plans the first install of these components, and notes what it leaves behind when every step succeeds. */
export function installOnPaper(
  stack: string,
  revision: string,
  components: ReadonlyMap<string, DesiredComponent>,
): Installed {
  const nothing = (): Installed => ({ records: new Map(), objects: new Map(), live: new Map() });
  const index = new StackIndex(components);
  const input = offlineInput(nothing(), { stack, revision: { id: revision }, index, broken: new Map(), overrides: {} });
  const installed = nothing();
  for (const target of components.values()) {
    const record = emptyRecord(target.name);
    const decision = decide(input, record);
    if (decision.go !== 'release') continue;
    const steps = planTurn(decision, target, { input, record, pruning: NO_PRUNING });
    recordIntent(record, decision.attempt, steps, '');
    for (const { action } of steps) noteDone(installed, record, action);
    recordSuccess(record, decision.attempt, target, index, '');
    installed.records.set(record.name, { ...record, state: 'healthy', revision });
  }
  return installed;
}

function noteDone({ objects, live }: Installed, record: ComponentRecord, action: Action): void {
  if (action.do === 'apply') {
    const { key, hash } = action.desired;
    const object = bodyOf(action);
    const ownsReplicas = numberAt(object, 'spec', 'replicas') !== undefined;
    const summary = summarise(object, () => ({ health: 'healthy', message: '' }));
    objects.set(key, object);
    live.set(key, { ...summary, uid: key, ours: true, foreign: false, ownsReplicas });
    record.objects[key] = {
      apiVersion: object.apiVersion,
      ...record.objects[key],
      uid: key,
      hash,
      fields: summary.fields,
    };
  } else if (action.do === 'run') {
    recordJob(record, action.name, { job: action.job.name, hash: action.job.hash }, 'done');
  } else if (action.do === 'note-files') {
    const tracked = record.objects[action.key];
    if (tracked) tracked.loaded = action.loaded && { ...action.loaded, pods: [] };
  } else if (action.do === 'consul' && action.change !== 'delete') {
    (record.consul ??= {})[action.id] = { workload: action.workload, hash: action.entry.hash };
  }
}
