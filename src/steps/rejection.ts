import { UnknownKind } from '../cluster/cluster.ts';
import type { ApiError } from '../cluster/errors.ts';
import { hasStatus, isRefusal } from '../cluster/errors.ts';
import type { Redactor } from '../cluster/redactor.ts';
import { ANNOTATION } from '../kube/names.ts';
import { groupKind, type KubeObject, keyKind, keyRef } from '../kube/object.ts';
import { messageOf } from '../lib/errors.ts';
import { at, listAt, stringAt } from '../lib/json.ts';
import { clip } from '../lib/text.ts';
import { isLasting, JOB, STATEFUL_SET } from '../plan/phases.ts';
import type { Apply, Rival } from '../plan/step.ts';
import type { DesiredObject } from '../render/desired.ts';
import { StepFailure } from './context.ts';

/** Why the API server refused a write, as far as that decides what to do next. */
export type Rejection =
  | { readonly is: 'race' | 'no-namespace' | 'final' }
  /** Something that it needs is not there yet. */
  | { readonly is: 'early' }
  | { readonly is: 'immutable'; readonly field: string };

const COLLISION = /\b(already|conflicts?|collides|duplicates?|in use)\b/i;
const LONGEST_CAUSE = 2000;
const IMMUTABLE =
  /immutable|updates to statefulset spec|pod updates may not|cannot change roleRef|may not change once set|updates to \w+ are forbidden|may not be changed/i;

export function classify(error: unknown): Rejection {
  const message = messageOf(error);
  if (error instanceof UnknownKind) return { is: 'early' };
  if (hasStatus(error, 409)) return { is: 'race' };
  if (hasStatus(error, 404))
    return { is: stringAt(error.body, 'details', 'kind') === 'namespaces' ? 'no-namespace' : 'early' };
  if (hasStatus(error, 403, 405) && /not found|being terminated|is terminating|status unknown for quota/.test(message))
    return { is: 'early' };
  if (!hasStatus(error, 422)) return { is: 'final' };
  const cause = listAt(error.body, 'details', 'causes').find((each) => IMMUTABLE.test(stringAt(each, 'message') ?? ''));
  return cause ? { is: 'immutable', field: stringAt(cause, 'field') ?? 'a field' } : { is: 'final' };
}

/** The places in the object that the API server complains of, as the parts of JSON pointers. */
export function faultsOf(error: ApiError): string[][] {
  return listAt(error.body, 'details', 'causes').flatMap((cause) => {
    const parts = [...(stringAt(cause, 'field') ?? '').matchAll(/\[([^\]]*)\]|[^.[]+/g)];
    return parts.length > 0 ? [parts.map(([whole, inner]) => inner ?? whole)] : [];
  });
}

/** A webhook or a policy turned it down. They choose their own status codes. */
export function isDenial(error: unknown): error is ApiError {
  return isRefusal(error) && (error.status === 403 || /denied (the )?request/.test(error.message));
}

/** The object that is due to go, and that its successor is said to collide with. Admission has no field for that. */
export function rivalIn(error: unknown, { desired, rivals = [] }: Apply): Rival | undefined {
  if (!isDenial(error) || !COLLISION.test(error.message)) return undefined;
  const words = new Set(error.message.match(/[\w-]+([./][\w-]+)*/g));
  // Any refusal may have the new object's own name and namespace.
  const own = [desired.object.metadata.name, desired.object.metadata.namespace];
  return rivals.find(({ key }) => {
    const { name, namespace } = keyRef(key, '');
    return words.has(`${namespace}/${name}`) || (words.has(name) && !own.includes(name));
  });
}

/** A Service's node port or address. Kubernetes has no code of its own for that. */
export function isPortTaken(error: unknown): boolean {
  return hasStatus(error, 422) && /already allocated/.test(error.message);
}

export function mayRecreate({ key, object }: DesiredObject): boolean {
  return (
    !isLasting(key) && (groupKind(object) === JOB || at(object.metadata.annotations, ANNOTATION.recreate) === 'true')
  );
}

export function rejected(
  desired: Pick<DesiredObject, 'key' | 'object' | 'origin'>,
  error: unknown,
  redactor: Redactor,
): StepFailure {
  const rejection = classify(error);
  let cause = clip(redactor.clean(tidy(messageOf(error), desired.object)), LONGEST_CAUSE);
  if (rejection.is === 'immutable') {
    const remedy = isLasting(desired.key)
      ? 'It holds data, so trueup never replaces it: put the old value back, or add a new one under another name.'
      : `Add the annotation ${ANNOTATION.recreate}: "true" to replace it${keyKind(desired.key) === STATEFUL_SET ? ', which keeps its pods and PVCs' : ''}.`;
    cause = `${rejection.field} cannot change. ${remedy}`;
  }
  return new StepFailure('rejected', desired.key, `${cause} (${desired.origin})`, { origin: desired.origin });
}

function tidy(message: string, object: KubeObject): string {
  const short = message.replace(/^failed to create typed patch object \([^)]*\): /, '');
  if (groupKind(object) !== '/Secret') return short;
  // The server quotes what it rejects, in forms that no list of values would catch.
  return short.replace(/(Invalid value|expected \w+, got):? .*/s, '$1 (hidden)');
}
