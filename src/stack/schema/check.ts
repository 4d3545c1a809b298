import type * as z from 'zod';
import { didYouMean } from '../nearest.ts';
import type { Place, Problem } from '../problem.ts';
import { isMap } from '../yaml.ts';

export type Path = readonly (string | number)[];
export type Locate = (path: Path) => Place;

const TYPE_NAMES: Readonly<Record<string, string>> = {
  string: 'text',
  boolean: 'true or false',
  array: 'a list',
  object: 'a map',
  record: 'a map',
};

function formatPath(path: Path): string {
  return path.map((key, index) => (typeof key === 'number' ? `[${key}]` : `${index > 0 ? '.' : ''}${key}`)).join('');
}

export function problemAt(locate: Locate, path: Path, message: string): Problem {
  return { place: locate(path), message: path.length > 0 ? `${formatPath(path)}: ${message}` : message, path };
}

function wording(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.code === 'invalid_type') return `expected ${TYPE_NAMES[issue.expected] ?? issue.expected}.`;
  return issue.code === 'invalid_value' ? `expected one of ${issue.values.join(', ')}.` : undefined;
}

function explain(issue: z.core.$ZodIssue, above: Path, locate: Locate): Problem[] {
  const path = [...above, ...(issue.path as Path)];
  if (issue.code === 'unrecognized_keys') {
    const known = issue.message.split(' ');
    const remedy = (key: string): string => didYouMean(key, known) || ` The keys here are ${known.join(', ')}.`;
    return issue.keys.map((key) => problemAt(locate, [...path, key], `unknown key.${remedy(key)}`));
  }
  if (issue.code === 'invalid_key') return [problemAt(locate, path, issue.issues[0]?.message ?? issue.message)];
  // Of a union's forms, the author meant the one whose faults lie inside the value.
  const meant =
    issue.code === 'invalid_union'
      ? issue.errors.find((form) => form.every((inner) => inner.path.length > 0 || inner.code === 'unrecognized_keys'))
      : undefined;
  return meant?.flatMap((inner) => explain(inner, path, locate)) ?? [problemAt(locate, path, issue.message)];
}

/**
 * Checks a map that stands at `path`, and adds its faults to `problems`. The keys that have none are still returned, so
 * that one run can go on to find the rest.
 */
export function check<T extends object>(
  schema: z.ZodType<Partial<T>>,
  value: unknown,
  { locate, path = [], problems }: { locate: Locate; path?: Path; problems: Problem[] },
): Partial<T> {
  const result = schema.safeParse(value, { error: wording });
  if (result.success) return result.data;
  const { issues } = result.error;
  problems.push(...issues.flatMap((issue) => explain(issue, path, locate)));
  const faulty = new Set(issues.flatMap((issue) => issue.path[0] ?? ('keys' in issue ? issue.keys : [])));
  const rest = Object.entries(isMap(value) ? value : {}).filter(([key]) => !faulty.has(key));
  return schema.safeParse(Object.fromEntries(rest)).data ?? {};
}
