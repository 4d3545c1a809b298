import type { Action } from './flags.ts';
import type { OptionName } from './options.ts';

export interface CommandSpec {
  /** Its name and arguments, in Commander's notation. */
  readonly usage: string;
  readonly summary: string;
  readonly options: readonly OptionName[];
  /** The values of `-o` besides `text` and `json`. */
  readonly formats?: readonly string[];
  /** The values of its first argument, if they are a fixed few. */
  readonly choices?: readonly string[];
  readonly examples: readonly string[];
  /** Each command is loaded only when it runs, so that none pays for another's dependencies. */
  readonly load: () => Promise<Action>;
}
