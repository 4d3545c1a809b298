import { didYouMean } from '../stack/nearest.ts';
import { formatPlace, type Place, type Problem } from '../stack/problem.ts';
import type { Recipe } from '../stack/schema/streams.ts';
import { blockedBy } from './blocked.ts';
import type { ReadComponent } from './component/read.ts';
import type { Answer } from './memo.ts';
import { mayDefine } from './unreadable.ts';

/** What the cluster has of a stack's passwords. */
export interface StoredPasswords {
  /** Names the Secret, for messages. */
  readonly home: string;
  readonly values: ReadonlyMap<string, string>;
  /** Keys that were generated, and that the Secret no longer has. */
  readonly lost: ReadonlySet<string>;
}

/** The key of each generated password that a stack uses → the length that a new one gets. */
export type WantedPasswords = ReadonlyMap<string, number>;

interface Declarer {
  readonly component: string;
  readonly place: Place;
}

const DEFAULT_LENGTH = 32;

/** For a password that is not known. It has the real one's form, so that whatever takes that takes this. */
export function standIn(length = DEFAULT_LENGTH): string {
  return 'NotGenerated'.padEnd(length, '0');
}

/** Answers the `password` helper. A password's key holds no component's name, so it survives a move. */
export class PasswordBook {
  readonly wanted = new Map<string, number>();
  /** By component. */
  readonly problems = new Map<string, Problem[]>();
  readonly #components: readonly ReadComponent[];
  readonly #stored: StoredPasswords | undefined;
  readonly #answers = new Map<string, Answer<string>>();

  constructor(components: readonly ReadComponent[], stored: StoredPasswords | undefined) {
    this.#components = components;
    this.#stored = stored;
    const first = new Map<string, Declarer>();
    for (const { name: component, enabled, passwords, unreadCredentials } of components) {
      for (const { name, place, ...recipe } of enabled ? passwords : []) {
        const other = first.get(name);
        if (other) this.#declaredTwice(name, other, { component, place });
        else first.set(name, { component, place });
        // A `generation` whose template failed is left out, and its readers would go back to the first password.
        const cause = other ? place : unreadCredentials?.place;
        this.#answers.set(name, cause ? blockedBy(`the password "${name}"`, cause) : this.use(name, recipe));
      }
    }
  }

  declared(name: string): Answer<string> {
    const answer = this.#answers.get(name);
    if (answer) return answer;
    const unread = this.#components.find(
      (each) => each.enabled && each.unreadCredentials && mayDefine(each.unreadCredentials, name),
    )?.unreadCredentials;
    if (unread) return blockedBy(`the password "${name}"`, unread.place);
    const disabled = this.#components.find(({ passwords }) => passwords.some((password) => password.name === name));
    if (disabled)
      return { error: `the password "${name}" is declared by "${disabled.name}", which is disabled. Move it here.` };
    const hint = didYouMean(name, this.#answers.keys());
    return { error: `unknown password "${name}".${hint || ' Declare it under "passwords" in a component.yaml.'}` };
  }

  /** The only source of stand-ins once the drafts are read, so each that is rendered is among the wanted. */
  use(name: string, { length = DEFAULT_LENGTH, generation = 1 }: Recipe): Answer<string> {
    const key = generation === 1 ? name : `${name}.${generation}`;
    if (this.#stored?.lost.has(key)) {
      return {
        error: `the password "${key}" was generated, and is gone from ${this.#stored.home}. Put it back there, or set "generation: ${generation + 1}" to get a new one.`,
      };
    }
    this.wanted.set(key, length);
    return { value: this.#stored?.values.get(key) ?? standIn(length) };
  }

  #declaredTwice(name: string, ...both: [Declarer, Declarer]): void {
    const places = both.map(({ place }) => formatPlace(place)).join(' and at ');
    const problem = {
      place: both[1].place,
      message: `the password "${name}" is declared twice: at ${places}. Remove one: every component can read it.`,
    };
    for (const { component } of both) this.problems.set(component, [...(this.problems.get(component) ?? []), problem]);
  }
}
