import { parseImage } from '../kube/image.ts';
import type { ObjectKey } from '../kube/object.ts';
import { own } from '../plan/record.ts';
import type { DesiredService, DesiredStack } from '../render/desired.ts';
import type { History, Snapshot, TextChange } from '../source/snapshot.ts';
import { ProblemError } from '../stack/problem.ts';

/** An image of one container, to be looked for among the ancestors of `revisions`. */
interface Wanted {
  readonly key: ObjectKey;
  readonly container: string;
  readonly image: string;
  readonly revisions: readonly string[];
}

/** The commit that first gave a container an image. */
export interface Naming {
  readonly commit: string;
  readonly ancestors: ReadonlySet<string>;
}

interface Rendered {
  readonly images: ReadonlyMap<ObjectKey, DesiredService['images']>;
  /** No component had errors, so a workload that is not among `images` did not exist. */
  readonly whole: boolean;
}

const CHANGES_PER_IMAGE = 10;

/** The part of an image that a file is likeliest to hold: templates join a repository, a prefix and a hash. */
export function searchText(image: string): string {
  const { repository, tag, digest } = parseImage(image);
  const version = digest ?? tag ?? repository;
  return (/[\da-f]{7,12}/.exec(version)?.[0] ?? version).slice(-64);
}

/** Renders the commits that touched an image's text, since the text may belong to another service or environment. */
export class NamingFinder {
  readonly #history: History;
  readonly #render: (snapshot: Snapshot) => Promise<DesiredStack>;
  readonly #rendered = new Map<string, Rendered>();

  constructor(history: History, render: (snapshot: Snapshot) => Promise<DesiredStack>) {
    this.#history = history;
    this.#render = render;
  }

  /** A commit with errors is believed only about an image that is known to have been `deployed`. */
  async first(
    wanted: Wanted,
    changes: ReadonlyMap<string, readonly TextChange[]>,
    { deployed }: { deployed: boolean },
  ): Promise<Naming | undefined> {
    const candidates = await this.#leadingTo(wanted.revisions, changes.get(searchText(wanted.image)) ?? []);
    // A removal shows where the image was, if its arrival is out of reach or could not be rendered.
    let arrivalSeen = false;
    for (const { commit, parent, added, removed } of candidates.slice(0, CHANGES_PER_IMAGE)) {
      if (removed && !arrivalSeen && parent && (await this.#names(parent, wanted))) return this.#naming(parent);
      if (!added) continue;
      const names = await this.#names(commit, wanted);
      if (names ?? deployed) return this.#naming(commit);
      arrivalSeen = names !== undefined;
    }
    return undefined;
  }

  async #leadingTo(revisions: readonly string[], changes: readonly TextChange[]): Promise<TextChange[]> {
    if (changes.length === 0) return [];
    const reached: ReadonlySet<string>[] = [];
    for (const revision of revisions) reached.push(await this.#history.ancestors(revision));
    return changes.filter(({ commit }) => reached.some((ancestors) => ancestors.has(commit)));
  }

  async #naming(commit: string): Promise<Naming> {
    return { commit, ancestors: await this.#history.ancestors(commit) };
  }

  /** Undefined when the commit's errors hide the answer. */
  async #names(commit: string, { key, container, image }: Wanted): Promise<boolean | undefined> {
    const rendered = this.#rendered.get(commit) ?? (await this.#history.open(commit, (old) => this.#read(old)));
    this.#rendered.set(commit, rendered);
    const images = rendered.images.get(key);
    return images || rendered.whole ? own(images, container) === image : undefined;
  }

  async #read(snapshot: Snapshot): Promise<Rendered> {
    try {
      const { components, broken } = await this.#render(snapshot);
      const services = [...components.values()].flatMap((component) => component.services);
      return { images: new Map(services.map(({ key, images }) => [key, images])), whole: broken.size === 0 };
    } catch (error) {
      if (!(error instanceof ProblemError)) throw error;
      return { images: new Map(), whole: false };
    }
  }
}
