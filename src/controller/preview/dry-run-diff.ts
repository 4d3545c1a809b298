import { unless } from '../../cluster/errors.ts';
import { type KubeObject, keyRef, type ObjectKey, refOf } from '../../kube/object.ts';
import { configReferences, referenceKey } from '../../kube/references.ts';
import { canonical } from '../../lib/json.ts';
import { bodyOf } from '../../plan/body.ts';
import { removeFields } from '../../plan/fields.ts';
import { foreignFields, ourFields } from '../../plan/ownership.ts';
import { desiredAt } from '../../plan/preview/inspect.ts';
import type { ComponentPlan, ConfigLookup, DryRunDiff } from '../../plan/preview/model.ts';
import { contentsOf } from '../../plan/preview/mounts.ts';
import type { Action } from '../../plan/step.ts';
import type { Clients } from '../../steps/context.ts';
import { rehearse } from '../preflight.ts';

type Setting = Pick<ComponentPlan, 'input' | 'target' | 'previous'>;

/** An object as it is, and as a step would leave it. What the API server refuses goes to `errors`. */
export async function sight(
  clients: Clients,
  setting: Setting,
  action: Action,
  errors: string[],
): Promise<DryRunDiff | undefined> {
  if (action.do === 'run') {
    const before = setting.previous?.jobs.find(({ name }) => name === action.job.name)?.object;
    const after = action.job.object;
    return before && { before, after, config: await readConfig(clients, setting, before, after) };
  }
  if (action.do !== 'apply' || action.desired.version) return undefined;
  const { result, failure, recreates } = await rehearse(clients, setting.input, action);
  if (failure) errors.push(failure.message);
  const before =
    failure || action.change === 'create' ? undefined : await clients.cluster.get(refOf(action.desired.object));
  if (!before) return undefined;
  learnSecret(clients, before);
  const after = result ? await withoutForeignFields(clients, before, result) : bodyOf(action, before);
  return { before, after, config: await readConfig(clients, setting, before, after), partial: !result, recreates };
}

/** An apply by itself leaves what kubectl added. The sync takes that over first, and the server then fills in defaults. */
async function withoutForeignFields(
  { cluster }: Clients,
  live: KubeObject,
  rehearsed: KubeObject,
): Promise<KubeObject> {
  const whole = canonical(rehearsed);
  removeFields(rehearsed, foreignFields(live), ourFields(rehearsed)?.fieldsV1);
  return canonical(rehearsed) === whole
    ? rehearsed
    : cluster.replace(rehearsed, { dryRun: true }).catch(() => rehearsed);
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
  for (const { form, value } of contentsOf(object).values())
    if (form === 'secret') redactor.add(Buffer.from(value, 'base64').toString());
}
