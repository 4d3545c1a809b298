export interface Backoff {
  readonly firstMs: number;
  readonly longestMs: number;
  /** Default: 2. */
  readonly factor?: number;
}

/** The pause after this many failures in a row, counted from 1. */
export function backoff({ firstMs, longestMs, factor = 2 }: Backoff, failures: number): number {
  return Math.min(firstMs * factor ** (failures - 1), longestMs);
}

/** Pauses between looks at something: short at first, since most things are quick. */
export function* pauses(firstMs: number, longestMs: number): Generator<number, never> {
  for (let looks = 1; ; looks += 1) yield backoff({ firstMs, longestMs, factor: 1.5 }, looks);
}
