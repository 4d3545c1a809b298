import { isRecord } from '../../lib/json.ts';
import { formatBytes, LIMITS } from '../limits.ts';
import { type Place, ProblemError } from '../problem.ts';
import { TOO_DEEP, UNQUOTED_TEMPLATE } from './explain.ts';
import { Literal } from './literal.ts';
import type { YamlPath } from './positions.ts';
import { isRounded, ROUNDED } from './scalars.ts';
import { MERGE_KEY, Scalar, type YamlMode } from './schema.ts';

/** What is left for the documents of one file. */
export interface Budget {
  nodes: number;
  characters: number;
}

interface Options {
  readonly mode: YamlMode;
  readonly budget: Budget;
  readonly text: string;
  readonly placeOf: (path: YamlPath) => Place;
}

const TOO_BIG =
  `aliases add more than ${LIMITS.aliasNodes} values or ${formatBytes(LIMITS.fileBytes)} of text to this file. ` +
  'Use fewer aliases of aliases.';

/** What js-yaml makes of a key that is a map, as in `{{x}}`. */
const MAP_AS_KEY = '[object Object]';

/** Copies what js-yaml loaded into a tree that shares nothing, with merge keys merged and scalars settled. */
export class Expansion {
  readonly #options: Options;
  readonly #path: (string | number)[] = [];

  constructor(options: Options) {
    this.#options = options;
  }

  copy(value: unknown): unknown {
    const { budget } = this.#options;
    if (typeof value === 'string') budget.characters -= value.length;
    if (--budget.nodes < 0 || budget.characters < 0) this.#fail(TOO_BIG);
    if (value instanceof Scalar) return this.#scalar(value);
    if (Array.isArray(value)) return value.map((item, index) => this.#child(index, item));
    return isRecord(value) ? this.#map(value) : value;
  }

  #child(step: string | number, value: unknown): unknown {
    if (this.#path.push(step) > LIMITS.yamlDepth) this.#fail(TOO_DEEP);
    if (typeof step === 'string') this.#options.budget.characters -= step.length;
    if (step === MAP_AS_KEY && !this.#options.text.includes(MAP_AS_KEY)) this.#fail(UNQUOTED_TEMPLATE);
    const copy = this.copy(value);
    this.#path.pop();
    return copy;
  }

  #scalar({ text, value }: Scalar): unknown {
    this.#options.budget.characters -= text.length;
    if (typeof value === 'number' && !Number.isFinite(value)) {
      this.#fail('Kubernetes has no infinity and no NaN. If this is text, quote it.');
    }
    if (this.#options.mode === 'manifest' && isRounded(text, value) && !this.#isSchemaBound()) this.#fail(ROUNDED);
    const asTyped = this.#options.mode === 'config' && String(value) !== text;
    return asTyped && value !== null && typeof value !== 'string' ? new Literal(text, value) : value;
  }

  /** The API server holds the bounds in a CRD's schema as floats, so it would round them just the same. */
  #isSchemaBound(): boolean {
    return /^(minimum|maximum)$/.test(String(this.#path.at(-1))) && this.#path.includes('openAPIV3Schema');
  }

  #map(source: Record<string, unknown>): Record<string, unknown> {
    const map: Record<string, unknown> = {};
    for (const key of Object.keys(source)) {
      const value = this.#child(key, source[key]);
      if (key.startsWith(MERGE_KEY)) this.#merge(map, source, value);
      else put(map, key, value);
    }
    return map;
  }

  #merge(map: Record<string, unknown>, own: Record<string, unknown>, merged: unknown): void {
    for (const other of Array.isArray(merged) ? merged.toReversed() : [merged]) {
      if (!isRecord(other) || other instanceof Literal) this.#fail('<< merges maps. Give it a map, or a list of maps.');
      for (const [key, value] of Object.entries(other)) {
        // In YAML a map's own keys always win; for kubectl, only those below the `<<`. JavaScript lists keys that
        // are whole numbers first, so where those stood is not known.
        const ownWins = this.#options.mode === 'config' || /^\d+$/.test(key);
        if (!(ownWins && Object.hasOwn(own, key))) put(map, key, value);
      }
    }
  }

  #fail(message: string): never {
    throw new ProblemError({ place: this.#options.placeOf(this.#path), message });
  }
}

function put(map: Record<string, unknown>, key: string, value: unknown): void {
  if (key === '__proto__')
    Object.defineProperty(map, key, { value, enumerable: true, writable: true, configurable: true });
  else map[key] = value;
}
