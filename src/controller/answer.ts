import { UserError } from '../lib/errors.ts';
import type { StackStatus } from '../state/status.ts';

/** What a command comes to. It is sent as JSON, also between different versions. */
export interface Answer {
  readonly ok: boolean;
  /** The result, for stdout. */
  readonly output: string;
  /** Why it is not ok. */
  readonly error?: string | undefined;
  /** The same request may succeed later. */
  readonly retry?: true | undefined;
  /** The result as data, for `-o json` and the API. */
  readonly result?: object | undefined;
  /** For a resync. */
  readonly status?: StackStatus | undefined;
}

/** It cannot be done just now, and may be in a moment. */
export class NotReady extends UserError {}
