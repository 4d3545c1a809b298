// What the daemon tells the page. It imports nothing, because both the daemon and the browser are checked against it.

export type State = 'healthy' | 'progressing' | 'blocked' | 'degraded' | 'failed' | 'rolled-back' | 'suspended';

export interface Commit {
  readonly id: string;
  readonly short: string;
  readonly author?: string | undefined;
  readonly subject?: string | undefined;
}

export interface Component {
  readonly name: string;
  readonly state: State;
  /** Its start only. `Detail` has all of it. */
  readonly message: string;
  /** Shortened. */
  readonly revision: string;
  readonly needs: readonly string[];
  /** Suspended by itself, and not just with the stack. */
  readonly paused: boolean;
  /** Changes when its jobs or its history do. */
  readonly stamp: string;
}

export interface Held {
  /** What an approval names. */
  readonly key: string;
  readonly subject: string;
  /** Empty for a pod on a node that lost its role. */
  readonly component: string;
  readonly reason: string;
  /** The reason without its advice for the command line. */
  readonly cause?: string;
}

export interface Stack {
  readonly name: string;
  readonly environment?: string | undefined;
  readonly commit: Commit;
  readonly suspended?: string | undefined;
  readonly problems: readonly string[];
  readonly held: readonly Held[];
  /** How many are held, listed or not. */
  readonly heldCount: number;
}

export interface Overview {
  readonly stack: Stack;
  readonly components: readonly Component[];
}

/** One line of the timeline. */
export interface Moment {
  /** Rises by one from line to line. */
  readonly number: number;
  readonly time: number;
  readonly kind: 'revision' | 'step' | 'waiting' | 'warning' | State;
  readonly component?: string | undefined;
  readonly text: string;
  readonly note?: string | undefined;
}

export const MOMENTS_KEPT = 500;

/** One line of the stream: what changed since the line before. The first holds everything. */
export interface Frame {
  readonly standby: boolean;
  /** Why some of it is missing or old. */
  readonly notice?: string | undefined;
  readonly stack?: Stack | undefined;
  readonly changed: readonly Component[];
  readonly removed: readonly string[];
  /** Names the timeline that the moments belong to. Each leader has its own. */
  readonly term: string;
  readonly moments: readonly Moment[];
}

export interface Job {
  readonly name: string;
  readonly state: 'running' | 'succeeded' | 'failed';
  readonly started?: string | undefined;
}

export interface Detail {
  readonly message: string;
  readonly services: readonly { readonly name: string; readonly images: readonly string[]; readonly note: string }[];
  /** Newest first. */
  readonly jobs: readonly Job[];
}

export interface Release {
  readonly component: string;
  readonly time: string;
  readonly commit: Commit;
  readonly outcome: 'released' | 'failed' | 'rolled-back' | 'superseded';
  readonly message: string;
  readonly hash: string;
  /** The hash of what ran before it. */
  readonly base?: string | undefined;
  readonly running: boolean;
  /** Whether a rollback to its commit would bring back this very release. */
  readonly restorable: boolean;
}

export interface History {
  /** Newest first. */
  readonly releases: readonly Release[];
  readonly total: number;
}

export interface ObjectDiff {
  readonly subject: string;
  readonly change: 'added' | 'removed' | 'changed';
  /** Each line starts with `+`, `-`, a space, or `@` where lines are left out. */
  readonly fields: readonly { readonly path: string; readonly lines: readonly string[] }[];
}

export interface Diff {
  readonly objects: readonly ObjectDiff[];
  /** Whether it was too long, and ends early. */
  readonly cut: boolean;
}

export interface Log {
  readonly text: string;
}

export interface Placed {
  readonly component: string;
  readonly service: string;
  readonly roles: readonly string[];
  /** Its pods on each node that has any. The node is empty for those that wait for one. */
  readonly pods: readonly { readonly node: string; readonly ready: number; readonly total: number }[];
  /** The nodes that its roles allow. Empty without a role. */
  readonly allowed: readonly string[];
}

export interface Topology {
  readonly nodes: readonly { readonly name: string; readonly roles: readonly string[]; readonly down: boolean }[];
  readonly services: readonly Placed[];
  readonly notice?: string | undefined;
}
