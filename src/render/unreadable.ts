import type { Place } from '../stack/problem.ts';

/** What a file that cannot be read might define. */
export interface Unread {
  readonly place: Place;
  /** The words of the file. Undefined when even those do not tell, as where a template makes a name. */
  readonly words: ReadonlySet<string> | undefined;
}

export function unreadFile(place: Place, text: string | undefined, makesNames: RegExp): Unread {
  const isTelling = text !== undefined && !makesNames.test(text);
  return { place, words: isTelling ? new Set(text.match(/[\w.-]+/g)) : undefined };
}

export function mayDefine({ words }: Unread, name: string): boolean {
  return words?.has(name) ?? true;
}
