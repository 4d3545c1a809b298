import type { ComponentState } from '../plan/record.ts';

// The JSON of `trueup rehearse`. It never holds a secret.

export interface StepTaken {
  readonly component: string;
  readonly verb: string;
  readonly subject: string;
  readonly reason: string;
  /** It was taken to undo the release. */
  readonly rollback: boolean;
}

export interface ServiceFate {
  readonly component: string;
  readonly service: string;
  readonly subject: string;
  /** `kept`: none of its pods was replaced. */
  readonly fate: 'restarted' | 'kept' | 'started' | 'stopped';
  readonly podsBefore: number;
  readonly podsAfter: number;
  readonly podsReplaced: number;
  readonly reasons: readonly string[];
}

export interface Finding {
  readonly subject: string;
  readonly reason: string;
}

export interface JobRun {
  readonly name: string;
  readonly outcome: 'succeeded' | 'failed' | 'did not start';
}

export interface ComponentEnd {
  readonly name: string;
  readonly state: ComponentState;
  readonly message: string;
}

/** What one deployment came to. */
export interface Account {
  /** Whether `sync` would have exited with 0. */
  readonly healthy: boolean;
  readonly components: readonly ComponentEnd[];
  readonly problems: readonly string[];
  readonly steps: readonly StepTaken[];
  readonly jobs: readonly JobRun[];
  readonly deleted: readonly Finding[];
  readonly held: readonly Finding[];
  readonly rejected: readonly Finding[];
  readonly unschedulable: readonly Finding[];
}

/** What came of `--fail`. `halted` leaves the component for a person to mend. */
export interface Failure {
  readonly job: string;
  readonly outcome: 'rolled-back' | 'halted' | 'never-ran';
}

export interface Rehearsal extends Account {
  readonly ok: boolean;
  readonly containersRan: false;
  readonly stack: string;
  readonly revision: string;
  /** Null for a first install. */
  readonly from: (Pick<Account, 'healthy' | 'components' | 'problems'> & { readonly revision: string }) | null;
  readonly nodes: readonly string[];
  readonly fail: Failure | null;
  readonly services: readonly ServiceFate[];
  readonly standIns: readonly { readonly subject: string; readonly neededBy: string; readonly new: boolean }[];
  readonly warnings: readonly string[];
  readonly notes: readonly string[];
}
