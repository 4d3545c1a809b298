import { isRecord } from '../../lib/json.ts';

/** A number or boolean that would not print as it was typed: `1.10`, `0644`, `yes`. */
export class Literal {
  readonly text: string;
  readonly value: number | boolean;

  constructor(text: string, value: number | boolean) {
    this.text = text;
    this.value = value;
  }

  toString(): string {
    return this.text;
  }

  toJSON(): number | boolean {
    return this.value;
  }
}

/** Like `isRecord`, for values that may hold Literals, which are objects too. */
export function isMap(value: unknown): value is Record<string, unknown> {
  return isRecord(value) && !(value instanceof Literal);
}

/** A deep copy, with each Literal replaced by its value. */
export function plain(value: unknown): unknown {
  if (value instanceof Literal) return value.value;
  if (Array.isArray(value)) return value.map(plain);
  if (!isRecord(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, plain(item)]));
}
