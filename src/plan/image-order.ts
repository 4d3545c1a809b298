import { compareVersions, type Order } from '../kube/image-version.ts';

/** One container of one service. */
export interface ContainerRef {
  readonly component: string;
  readonly service: string;
  readonly container: string;
}

/** Which of two images git named first for a container. Undefined where that is not known. */
export type CommitOrder = (container: ContainerRef, first: string, second: string) => Order | undefined;

/** Where an image belongs in a list of a container's images, oldest first. Those between the two may be on either side. */
export interface Position {
  /** The index of the last that is known not to be newer than it, or -1. */
  readonly after: number;
  /** The index from which on all are newer than it. Infinity when none is: the image is new. */
  readonly before: number;
}

/** Each image of `line` led to the next, so what is older than one is older than all that follow it. */
export function positionOf(
  image: string,
  line: readonly (string | undefined)[],
  byCommits: (other: string) => Order | undefined,
): Position {
  let before = Number.POSITIVE_INFINITY;
  for (const [index, other] of [...line.entries()].reverse()) {
    if (other === undefined) continue;
    const byVersion = compareVersions(image, other);
    // Equal versions may still differ in digest or registry, which only the commits can order.
    const order = other === image ? 0 : byVersion || (byCommits(other) ?? byVersion);
    if (order === -1) before = index;
    else if (order !== undefined) return { after: index, before };
  }
  return { after: -1, before };
}
