import { isDeepStrictEqual } from 'node:util';

export interface Difference {
  path: string;
  expected: unknown;
  actual: unknown;
}

const isMap = (value) => typeof value === 'object' && value !== null && !Array.isArray(value);

/** The deepest places at which two values differ, less those at which `actual` equals an alternative. */
export function differences(expected, actual, alternatives = [], path = ''): Difference[] {
  if ([expected, ...alternatives].some((each) => isDeepStrictEqual(each, actual))) return [];
  const lists = Array.isArray(expected) && Array.isArray(actual) && expected.length === actual.length;
  if (!lists && !(isMap(expected) && isMap(actual))) return [{ path, expected, actual }];
  return Object.keys({ ...expected, ...actual }).flatMap((key) =>
    differences(
      expected[key],
      actual[key],
      alternatives.filter(Boolean).map((each) => each[key]),
      `${path}/${key}`,
    ),
  );
}

export function describeDifference(subject: string, tool: string, { path, expected, actual }: Difference) {
  const show = (value) => JSON.stringify(value)?.slice(0, 400) ?? 'nothing';
  return `${subject} ${path}: ${tool} gives ${show(expected)}, trueup gives ${show(actual)}`;
}
