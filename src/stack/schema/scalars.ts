import * as z from 'zod';
import { parseDuration } from '../../lib/duration.ts';
import { Rendered } from '../rendered.ts';
import { isRounded, ROUNDED } from '../yaml/scalars.ts';
import { isMap, Literal, plain } from '../yaml.ts';

function asTyped(value: unknown): unknown {
  if (value instanceof Literal) return value.text;
  return typeof value === 'number' || typeof value === 'boolean' ? String(value) : value;
}

// Most helpers give text, so "3" and "true" have to count where a number or a flag is wanted.
function asNumber(value: unknown): unknown {
  return typeof value === 'string' && /^-?\d+$/.test(value) ? Number(value) : plain(value);
}

function asFlag(value: unknown): unknown {
  return value === 'true' || value === 'false' ? value === 'true' : plain(value);
}

/** What editors are told of a value that is reshaped before its check, or checked elsewhere. See json-schema.ts. */
export const WRITTEN_AS = new WeakMap<z.core.$ZodType, () => z.ZodType>();

export function writtenAs<Schema extends z.ZodType>(schema: Schema, forms: () => z.ZodType): Schema {
  const copy = schema.clone();
  WRITTEN_AS.set(copy, forms);
  return copy;
}

export const text = z.preprocess(asTyped, z.string());
export const filled = z.preprocess(asTyped, z.string().min(1, 'is empty. Give it a value.'));
export const flag = z.preprocess(asFlag, z.boolean());
export const word = z.union([text, z.instanceof(Rendered).meta({ type: 'string' })], 'expected text.');

export function integer(min: number, max = 2 ** 31 - 1): z.ZodType<number> {
  const error = `expected a whole number ${max === 2 ** 31 - 1 ? `of at least ${min}` : `from ${min} to ${max}`}.`;
  return z.preprocess(asNumber, z.int(error).min(min, error).max(max, error));
}

export function matching(pattern: RegExp, error: string): z.ZodType<string> {
  return z.preprocess(asTyped, z.string(error).regex(pattern, error));
}

export const image = matching(/^\S+$/, 'expected an image reference, with no spaces.');

/** For `when`: a rule about a whole map waits until its keys have no fault. */
export function isSound({ issues }: { issues: readonly unknown[] }): boolean {
  return issues.length === 0;
}

export const DNS_LABEL = /^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/;
export const DNS_LABEL_RULE = 'use at most 63 lower-case letters, digits and "-", with no "-" at either end.';
export const dnsLabel = matching(DNS_LABEL, `not a valid name: ${DNS_LABEL_RULE}`);

/** In milliseconds. */
export const duration = text
  .transform((value, context) => {
    const parsed = parseDuration(value);
    if (parsed === undefined)
      context.addIssue({ code: 'custom', message: 'expected a duration such as 90s or 1h30m.' });
    return parsed ?? 0;
  })
  .meta({ pattern: String.raw`^(\d+(\.\d+)?|(\d+(\.\d+)?(ms|s|m|h|d))+)$` });
export const timeout = duration.refine((value) => value > 0, 'must be longer than zero.');

/** A map that keeps its scalars as they were typed. */
export const anyMap = z.custom<Record<string, unknown>>(isMap, 'expected a map.').meta({ type: 'object' });
/** Kubernetes' own syntax, which the API server checks. */
export const rawMap = anyMap.transform((value, context) => {
  for (const path of roundedIn(value)) context.addIssue({ code: 'custom', message: ROUNDED, path });
  return plain(value) as Record<string, unknown>;
});

function roundedIn(value: unknown): (string | number)[][] {
  if (value instanceof Literal) return isRounded(value.text, value.value) ? [[]] : [];
  const entries = Array.isArray(value) ? [...value.entries()] : Object.entries(isMap(value) ? value : {});
  return entries.flatMap(([key, item]) => roundedIn(item).map((path) => [key, ...path]));
}

type Keys<Shape extends z.ZodRawShape> = { [Key in keyof Shape]?: z.output<Shape[Key]> };

/** A map of optional keys. A key with nothing after it counts as left out. */
export function keys<Shape extends z.ZodRawShape>(shape: Shape): z.ZodType<Keys<Shape>> {
  const withoutBlanks = (value: unknown): unknown => {
    if (!isMap(value)) return value instanceof Rendered ? value.text : asTyped(value);
    return Object.fromEntries(
      Object.entries(value).filter(([key, item]) => item !== null || !Object.hasOwn(shape, key)),
    );
  };
  // The message of an unknown key carries the known ones to `check`, which picks the nearest.
  const object = z.strictObject(z.object(shape).partial().shape, {
    error: (issue) => (issue.code === 'unrecognized_keys' ? Object.keys(shape).join(' ') : undefined),
  });
  return z.preprocess(withoutBlanks, object) as z.ZodType<Keys<Shape>>;
}

/** Names, with empty entries dropped, so that a template can leave one out. */
export const names = z
  .array(text.nullable())
  .transform((list) => list.flatMap((name) => (name?.trim() ? [name.trim()] : [])));
