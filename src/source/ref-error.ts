import { UserError } from '../lib/errors.ts';

/** A branch, tag or commit that cannot be used. The message names `--ref`, which is where most refs come from. */
export class RefError extends UserError {
  /** The message for a ref that another flag gave. */
  readonly messageFor: (flag: string) => string;

  constructor(messageFor: (flag: string) => string) {
    super(messageFor('--ref'));
    this.messageFor = messageFor;
  }
}
