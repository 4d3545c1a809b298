import { UserError } from '../../lib/errors.ts';
import { formatBytes, LIMITS } from '../../stack/limits.ts';

/** Helpers read and make text that is never printed, so that text has more room than the output has. */
const WORKING_TEXT = 8 * LIMITS.renderedBytes;

/** What one render may still spend. */
export class Budget {
  #steps = 0;
  #printed = 0;
  #handled = 0;
  #depth = 0;

  step(): void {
    if (++this.#steps <= LIMITS.templateSteps) return;
    throw new UserError(`the template takes more than ${LIMITS.templateSteps} steps. Use fewer loops inside loops.`);
  }

  print(length: number): void {
    this.#printed += length;
    checkSize(this.#printed);
  }

  handle(length: number): void {
    this.#handled += length;
    if (this.#handled <= WORKING_TEXT) return;
    throw new UserError(
      `the template's helpers handle more than ${formatBytes(WORKING_TEXT)} of text. Use fewer of them.`,
    );
  }

  nested<T>(work: () => T): T {
    checkDepth(++this.#depth);
    const result = work();
    this.#depth -= 1;
    return result;
  }
}

/** Called before text is built, wherever it could be many times the size of what it is built from. */
export function checkSize(length: number): void {
  if (length <= LIMITS.renderedBytes) return;
  throw new UserError(`the template renders more than the limit of ${formatBytes(LIMITS.renderedBytes)}. Split it.`);
}

export function checkDepth(depth: number): void {
  if (depth <= LIMITS.templateDepth) return;
  throw new UserError(`the template is nested more than ${LIMITS.templateDepth} deep. Flatten it.`);
}
