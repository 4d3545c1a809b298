import { UserError } from '../../lib/errors.ts';
import { canonical } from '../../lib/json.ts';
import { Rendered } from '../../stack/rendered.ts';
import { isMap, Literal, plain } from '../../stack/yaml.ts';

// Messages here name a value and never show it, since it may be a secret.

/** What helpers did to a text to make it fit into YAML. */
export interface Layout {
  /** It is YAML's own notation for a text in double quotes, or for a map or list. */
  readonly form?: 'quoted' | 'collection' | undefined;
  /** How many spaces were put before each line. */
  readonly indent?: number | undefined;
}

export interface Named {
  readonly name: string;
  readonly value: unknown;
  readonly layout?: Layout | undefined;
}

export function textOf({ name, value }: Named): string {
  if (typeof value === 'string') return value;
  if (typeof value === 'number' || typeof value === 'boolean' || value instanceof Literal) return String(value);
  if (Array.isArray(value))
    throw new UserError(`${name} is a list, not text. Print it with join, json or yaml, or loop over it with each.`);
  if (isMap(value))
    throw new UserError(`${name || 'this'} is a map, not text. Name one of its keys, or print it with json or yaml.`);
  throw new UserError(`${name} is null. Give it a value.`);
}

export function numberOf({ name, value }: Named): number {
  const number = typeof value === 'string' && /^-?\d+(\.\d+)?$/.test(value) ? Number(value) : plain(value);
  if (typeof number === 'number') return exact(name, number);
  throw new UserError(`${name} is not a number. Give it one, with no unit.`);
}

/** Past 2^53 a whole number may already have been rounded. */
export function exact(name: string, number: number): number {
  if (Number.isSafeInteger(number) || !Number.isInteger(number)) return number;
  throw new UserError(`${name} is beyond ±2^53, where arithmetic would round it. Write the result out instead.`);
}

/** As in Handlebars: false, 0, "", an empty list and a missing value do not hold. */
export function holds(value: unknown): boolean {
  if (Array.isArray(value)) return value.length > 0;
  return Boolean(value instanceof Literal ? value.value : value);
}

/** Text equals a number or boolean that prints as that text, so that `1.10` is "1.10" and is not "1.1". */
export function equal(a: unknown, b: unknown): boolean {
  const printable = (value: unknown): boolean => typeof value !== 'object' || value instanceof Literal;
  if ((typeof a === 'string' || typeof b === 'string') && printable(a) && printable(b)) return String(a) === String(b);
  return canonical(plain(a)) === canonical(plain(b));
}

type Entries = (map: Record<string, unknown>) => [string, unknown][];

/** A Literal stays as typed wherever JSON allows it, so that `1.10` and a 64-bit id arrive whole. */
export function jsonOf(value: unknown, entriesOf: Entries = Object.entries): string {
  if (value instanceof Literal && /^-?(0|[1-9]\d*)(\.\d+)?(e[-+]?\d+)?$/i.test(value.text)) return value.text;
  if (Array.isArray(value)) return `[${value.map((item) => jsonOf(item, entriesOf)).join(',')}]`;
  if (value instanceof Rendered || !isMap(value)) return JSON.stringify(value ?? null);
  const fields = entriesOf(value).filter(([, item]) => item !== undefined);
  return `{${fields.map(([key, item]) => `${JSON.stringify(key)}:${jsonOf(item, entriesOf)}`).join(',')}}`;
}
