import { unless } from '../cluster/errors.ts';
import { LABEL } from '../kube/names.ts';
import { keyGroup, keyKind, keyRef, type ObjectKey, refOf } from '../kube/object.ts';
import { mayRescale } from '../plan/change.ts';
import type { PlanInput } from '../plan/input.ts';
import { outsideConfig } from '../plan/outside.ts';
import type { ComponentRecord } from '../plan/record.ts';
import { scaleTarget } from '../plan/stack-index.ts';
import type { DesiredComponent } from '../render/desired.ts';
import { isBuiltInGroup } from '../stack/schema/health.ts';
import { type Clients, trackedRef } from '../steps/context.ts';

/** Brings the cache up to what planning a component needs. It costs no request for objects that are in order. */
export async function observe(
  clients: Clients,
  seen: PlanInput,
  record: ComponentRecord,
  target: DesiredComponent | undefined,
): Promise<PlanInput> {
  const undone = record.attempt?.kind === 'rollback' ? record.attempt.created : [];
  const input = undone.length > 0 ? { ...seen, dataOwners: await dataOwners(clients, undone) } : seen;
  const objects = target?.objects ?? [];
  const wanted = new Set(objects.map(({ key }) => key));
  const recorded = Object.keys(record.objects).filter((key) => !wanted.has(key));
  const jobs = Object.values(record.started).map(({ key }) => key);
  const refs = [...recorded, ...jobs].map((key) => trackedRef(record, key));
  await clients.cache.observe([...objects.map(({ object }) => refOf(object)), ...refs]);
  if (target) await clients.referred.observe(record.name, [...outsideConfig(input, target).values()].flat());
  const rescaled = objects.filter(
    (desired) => !input.index.autoscaled.has(desired.key) && mayRescale(desired, input.live(desired.key)),
  );
  if (rescaled.length === 0) return input;
  // The stack's own autoscalers are known from git, but only when all of git could be read and is what is applied.
  const fromGit = input.broken.size === 0 && target === input.index.components.get(record.name);
  const labelSelector = fromGit ? `${LABEL.stack}!=${clients.stack}` : undefined;
  return {
    ...input,
    autoscaled: await autoscaledAmong(
      clients,
      rescaled.map(({ key }) => key),
      labelSelector,
    ),
  };
}

async function autoscaledAmong(
  { cluster, cache }: Clients,
  keys: readonly ObjectKey[],
  labelSelector: string | undefined,
): Promise<Set<ObjectKey>> {
  const namespaces = new Set(keys.map((key) => keyRef(key, '').namespace));
  const lists = await Promise.all(
    [...namespaces].map((namespace) => {
      const scope = { apiVersion: 'autoscaling/v2', kind: 'HorizontalPodAutoscaler', namespace };
      return unless([403], cluster.list(scope, { labelSelector }));
    }),
  );
  // With no right to list autoscalers, the one who last set the count has to tell.
  const guessed = lists.includes(undefined)
    ? keys.filter((key) => cache.get(key)?.editor === 'kube-controller-manager')
    : [];
  return new Set([...lists.flatMap((list) => list ?? []).map(scaleTarget), ...guessed]);
}

/** The UIDs of the objects that own a claim or a StatefulSet, wherever one of these could. */
export async function dataOwners(clients: Clients, keys: readonly ObjectKey[]): Promise<Set<string>> {
  // With no right to look, any custom resource may be an operator's database.
  const custom = keys.filter((key) => !isBuiltInGroup(keyGroup(key)));
  return (
    (await unless([403], listOwners(clients, keys))) ??
    new Set(custom.flatMap((key) => clients.cache.get(key)?.uid ?? []))
  );
}

async function listOwners({ cluster }: Clients, keys: readonly ObjectKey[]): Promise<Set<string>> {
  const all = new Set(keys.map((key) => keyRef(key, '').namespace));
  const namespaces = all.has(undefined) ? [undefined] : [...all];
  const kinds = [
    { apiVersion: 'v1', kind: 'PersistentVolumeClaim' },
    { apiVersion: 'apps/v1', kind: 'StatefulSet' },
  ];
  const lists = await Promise.all(
    namespaces.flatMap((namespace) =>
      kinds.map((kind) =>
        cluster.list({ ...kind, namespace }, { metadataOnly: true }, (each) => !!each.metadata.ownerReferences),
      ),
    ),
  );
  return new Set(lists.flat().flatMap(({ metadata }) => metadata.ownerReferences?.map((owner) => owner.uid) ?? []));
}

/** A log or a diff may quote a value that git has just replaced, and that this process has never rendered. */
export async function learnReleasedSecrets(
  clients: Clients,
  { name, released, objects, consul }: ComponentRecord,
): Promise<void> {
  if (!released || !(consul || Object.keys(objects).some((key) => keyKind(key) === '/Secret'))) return;
  await readRelease(clients, name, released.hash);
}

/** A stored release, whose secrets the redactor knows from then on. */
export async function readRelease(
  { records, redactor }: Pick<Clients, 'records' | 'redactor'>,
  name: string,
  hash: string,
): Promise<DesiredComponent | undefined> {
  const stored = await records.storedRelease(name, hash);
  if (stored) redactor.addSecretsOf(stored);
  return stored;
}
