import { UserError } from '../../lib/errors.ts';
import { type Place, ProblemError } from '../../stack/problem.ts';
import { HOLE, quotingOfHoles, unsafeSecret } from './quoting.ts';
import type { Printer } from './render.ts';

export interface ShellScript {
  readonly script: string;
  /** The value of each variable that the script reads, by its index. */
  readonly secrets: string[];
}

/** Leaves a hole for each secret while a command renders, and then fills each with a reference to a variable. */
export class ShellWriter {
  readonly #prefix: string;
  readonly #holes: { readonly text: string; readonly place: Place }[] = [];

  constructor(prefix: string) {
    this.#prefix = prefix;
  }

  readonly print: Printer = (text, secret, place) => {
    if (text.includes(HOLE))
      throw new UserError('a command cannot hold a NUL character. Pass the value in a file, or as base64.');
    if (!secret) return text;
    this.#holes.push({ text, place: place() });
    return HOLE;
  };

  finish(rendered: string): ShellScript {
    if (this.#holes.length === 0) return { script: rendered, secrets: [] };
    const quotings = quotingOfHoles(rendered);
    const [head = '', ...tails] = rendered.split(HOLE);
    const secrets: string[] = [];
    // Equal secrets get a variable each, since sharing one would show that they are equal.
    const filled = this.#holes.map(({ text, place }, index) => {
      const quoting = quotings[index] ?? { kind: 'unsafe', where: 'here' };
      if (quoting.kind === 'unsafe') throw new ProblemError({ place, message: unsafeSecret(quoting.where) });
      const variable = `\${${this.#prefix}${secrets.push(text) - 1}}`;
      return { bare: `"${variable}"`, single: `'"${variable}"'`, double: variable }[quoting.kind] + tails[index];
    });
    return { script: head + filled.join(''), secrets };
  }
}
