import { unless } from '../cluster/errors.ts';
import type { KubeObject, ObjectKey } from '../kube/object.ts';
import type { ComponentRecord } from '../plan/record.ts';
import { type Clients, trackedRef } from './context.ts';
import { diagnose, podsOf } from './pods.ts';

export interface Examination {
  /** Unset with no right to list them. */
  readonly pods?: KubeObject[] | undefined;
  /** Why it is not healthy, redacted. */
  readonly why: string;
}

/** What a caller adds to an examination. */
interface Examiner {
  /** Whether the object, now that it has been read, needs no further look. */
  readonly isWell?: () => boolean;
  /** Runs before the diagnosis. */
  readonly prepare: (object: KubeObject, pods: readonly KubeObject[]) => Promise<void>;
}

/** Reads a recorded object and its pods, and says why they are not all ready. */
export async function examine(
  { cluster, cache, redactor }: Clients,
  { record, key }: { readonly record: ComponentRecord; readonly key: ObjectKey },
  signal: AbortSignal,
  { isWell, prepare }: Examiner,
): Promise<Examination> {
  const object = await cache.fetch(trackedRef(record, key), signal);
  if (!object) return { pods: [], why: 'it is not in the cluster' };
  if (isWell?.()) return { why: '' };
  const pods = await unless([403], podsOf(cluster, object, signal));
  await prepare(object, pods ?? []);
  const cause = await diagnose(cluster, object, pods ?? []);
  return { pods, why: redactor.clean([cache.get(key)?.health.message, cause].filter(Boolean).join('; ')) };
}
