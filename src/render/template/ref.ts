import type { Layout } from './values.ts';

export type PodFact = 'ip' | 'name' | 'node';

/** A value, with where it came from. */
export interface Ref {
  readonly value: unknown;
  /** How messages name it. Never made from a secret. */
  readonly name: string;
  /** Whether it derives from `secrets`, or from a password. */
  readonly secret: boolean;
  readonly layout?: Layout | undefined;
  /** Set for the root and the maps just below it, which are not read until one of their keys is, or all of them. */
  readonly unread?: readonly string[] | undefined;
  /** Set for `pod` and its keys, whose values are not known yet. */
  readonly pod?: PodFact | 'whole';
  /** A partial's named arguments, which lie over its context. */
  readonly fields?: ReadonlyMap<string, Ref>;
  /** For a missing value, the nearest thing that is there. It is worked out only for an error. */
  readonly hint?: (() => string) | undefined;
}
