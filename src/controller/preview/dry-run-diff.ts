import { unless } from '../../cluster/errors.ts';
import { groupKind, type KubeObject, keyRef, type ObjectKey, refOf } from '../../kube/object.ts';
import { configReferences, referenceKey } from '../../kube/references.ts';
import { canonical } from '../../lib/json.ts';
import { bodyOf } from '../../plan/body.ts';
import { removeFields } from '../../plan/fields.ts';
import { foreignFields, ourFields } from '../../plan/ownership.ts';
import { desiredAt } from '../../plan/preview/inspect.ts';
import type { ComponentPlan, ConfigLookup, DryRunDiff } from '../../plan/preview/model.ts';
import type { Action } from '../../plan/step.ts';
import type { Clients } from '../../steps/context.ts';
import { dryRunApply } from '../preflight.ts';
import type { Report } from '../progress.ts';

type Setting = Pick<ComponentPlan, 'input' | 'target' | 'previous'>;

/** An object as it is, and as a step would leave it. What the API server refuses is reported as an error. */
export async function dryRunDiff(
  clients: Clients,
  setting: Setting,
  action: Action,
  report: Report,
): Promise<DryRunDiff | undefined> {
  if (action.do === 'run') {
    const before = setting.previous?.jobs.find(({ name }) => name === action.job.name)?.object;
    const after = action.job.object;
    return before && { before, after, config: await readConfig(clients, setting, before, after) };
  }
  if (action.do !== 'apply' || action.desired.version) return undefined;
  const { result, failure, recreates } = await dryRunApply(clients, setting.input, action);
  if (failure) report({ type: 'error', message: failure.message });
  const before =
    failure || action.change === 'create' ? undefined : await clients.cluster.get(refOf(action.desired.object));
  if (!before) return undefined;
  learnSecret(clients, before);
  const after = result ? await withoutForeignFields(clients, before, result) : bodyOf(action, before);
  return { before, after, config: await readConfig(clients, setting, before, after), partial: !result, recreates };
}

/** An apply by itself leaves what kubectl added. The sync takes that over first, and the server then fills in defaults. */
async function withoutForeignFields({ cluster }: Clients, live: KubeObject, result: KubeObject): Promise<KubeObject> {
  const whole = canonical(result);
  removeFields(result, foreignFields(live), ourFields(result)?.fieldsV1);
  return canonical(result) === whole ? result : cluster.replace(result, { dryRun: true }).catch(() => result);
}

/** The config that `before` names. It costs a request only for what is dropped or changed. */
async function readConfig(
  clients: Clients,
  setting: Setting,
  before: KubeObject,
  after: KubeObject,
): Promise<ConfigLookup> {
  const keysOf = (user: KubeObject): Set<ObjectKey> =>
    new Set(configReferences(user).flatMap((each) => (each.via === 'pull' ? [] : referenceKey(user, each))));
  const kept = keysOf(after);
  const entries = [...keysOf(before)].map(async (key) => {
    const desired = desiredAt(setting, key);
    const isCurrent = desired ? desired.version || setting.input.live(key)?.applied === desired.hash : kept.has(key);
    if (isCurrent) return [key, desired?.object] as const;
    const config = await unless([403], clients.cluster.get(keyRef(key, 'v1')));
    learnSecret(clients, config);
    return [key, config] as const;
  });
  const found = new Map(await Promise.all(entries));
  return (key) => found.get(key);
}

/** A Secret that was made or edited by hand has values that no release has. */
function learnSecret({ redactor }: Clients, object: KubeObject | undefined): void {
  if (object && groupKind(object) === '/Secret') redactor.addSecret(object);
}
