import { UserError } from '../../lib/errors.ts';
import { at } from '../../lib/json.ts';
import { didYouMean } from '../../stack/nearest.ts';
import { isMap, Literal } from '../../stack/yaml.ts';
import type { Budget } from './budget.ts';
import { POD, podFact, refusePod } from './pod.ts';
import type { Ref } from './ref.ts';
import { Concealed, type Scope } from './scope.ts';

export function isMissing(ref: Ref): boolean {
  return ref.value === undefined || ref.value === null;
}

export function present(ref: Ref): Ref {
  refusePod(ref);
  if (!isMissing(ref)) return ref;
  const state = ref.value === null ? 'is null' : 'is not set';
  throw new UserError(
    `${ref.name} ${state}.${ref.hint?.() || ' Set it, or give it a fallback with the default helper.'}`,
  );
}

/** The only way from a template to its data, so that no read goes unnoticed and none reaches a prototype. */
export class Reader {
  readonly root: Ref;
  sawSecret = false;
  readonly #scope: Scope;
  readonly #budget: Budget;

  constructor(scope: Scope, budget: Budget) {
    this.#scope = scope;
    this.#budget = budget;
    this.root = { value: scope.data, name: '', secret: false, unread: [] };
  }

  child(parent: Ref, key: string, secretKey = false): Ref {
    const secret = parent.secret || secretKey || (parent.unread?.length === 0 && key === 'secrets');
    const field = parent.fields?.get(key);
    if (field) return secretKey ? { ...field, secret } : field;
    if (parent.pod) return podFact(parent, key, secretKey);
    if (parent.unread?.length === 0 && key === 'pod') return POD;
    const value = parent.value instanceof Literal ? undefined : at(parent.value, key);
    const path = parent.unread && [...parent.unread, key];
    const unread = path?.length === 1 && isMap(value) ? path : undefined;
    if (path && !unread) this.#scope.onRead?.(path);
    this.sawSecret ||= secret;
    const shown = secretKey ? '(a secret key)' : key;
    const name = parent.name ? `${parent.name}.${shown}` : shown;
    if (value !== undefined || secretKey) return this.opened({ value, name, secret, unread });
    return { value, name, secret, hint: isMissing(parent) ? parent.hint : () => didYouMean(key, keysOf(parent)) };
  }

  /** Takes the text out of what is concealed, and marks it. */
  opened(ref: Ref): Ref {
    if (!(ref.value instanceof Concealed)) return ref;
    this.sawSecret = true;
    return { value: ref.value.text, name: ref.name, secret: true };
  }

  /** A list's items, or a map's entries sorted by key: the order of keys in a file must change no output. */
  entries(ref: Ref): [string, Ref][] {
    if (ref.unread?.length === 1) this.#scope.onRead?.(ref.unread);
    return keysOf(ref).map((key) => {
      this.#budget.step();
      return [key, this.child(ref.unread?.length === 1 ? { ...ref, unread: undefined } : ref, key)];
    });
  }

  /** Reads all of a value, and gives a copy of it. */
  whole(ref: Ref): { value: unknown; secret: boolean } {
    let { secret } = ref;
    const copy = (part: Ref, depth: number): unknown => {
      refusePod(part);
      secret ||= part.secret;
      // Depth counts because the yaml helper indents by it.
      this.#budget.handle(depth + (typeof part.value === 'string' ? part.value.length : 0));
      if (!Array.isArray(part.value) && !isMap(part.value)) return part.value;
      const entries = this.entries(part).map(([key, item]): [string, unknown] => {
        this.#budget.handle(key.length);
        return [key, copy(item, depth + 1)];
      });
      return Array.isArray(part.value) ? entries.map(([, item]) => item) : Object.fromEntries(entries);
    };
    const value = copy(ref, 0);
    return { value, secret };
  }
}

export function keysOf({ value, fields }: Ref): string[] {
  if (Array.isArray(value)) return Object.keys(value);
  return [...new Set([...(isMap(value) ? Object.keys(value) : []), ...(fields?.keys() ?? [])])].sort();
}
