import type { ObjectKey } from '../kube/object.ts';
import type { DesiredJob, DesiredObject } from '../render/desired.ts';
import type { ConsulAction } from './consul.ts';
import type { Gate } from './gates.ts';
import type { Phase } from './phases.ts';
import type { Growth } from './pvcs.ts';
import type { NoteFiles, Reload } from './reload.ts';

export type Change = 'create' | 'update' | 'repair' | 'adopt' | 'recreate';

export interface Apply {
  readonly do: 'apply';
  readonly desired: DesiredObject;
  readonly change: Change;
  /** The places whose live value stays, as somebody else owns it: the parts of JSON pointers. */
  readonly kept: readonly (readonly string[])[];
  /** Set when the config hash stays out of the pod template. */
  readonly baseline: string | undefined;
}

export interface Start {
  readonly do: 'start';
  readonly key: ObjectKey;
  /** What it says wins over what was recorded at the stop, but for a count that an autoscaler owns. */
  readonly desired?: DesiredObject;
  readonly autoscaled?: boolean;
}

export interface Restart {
  readonly do: 'restart';
  readonly key: ObjectKey;
  readonly seen: Record<ObjectKey, string>;
  readonly stamp: string;
}

export type Action =
  | Apply
  | ConsulAction
  /** Does nothing: it lets many steps follow many others with few edges. */
  | { readonly do: 'join' }
  | { readonly do: 'gate'; readonly gate: Gate }
  | { readonly do: 'wait'; readonly key: ObjectKey }
  | { readonly do: 'hold-steady'; readonly keys: readonly ObjectKey[]; readonly forMs: number }
  | { readonly do: 'run'; readonly job: DesiredJob; readonly name: string; readonly prefix: string }
  | { readonly do: 'skip'; readonly job: DesiredJob; readonly name: string }
  /** Lets a Job of an earlier plan end. */
  | { readonly do: 'finish'; readonly name: string; readonly key: ObjectKey }
  | { readonly do: 'stop'; readonly key: ObjectKey; readonly apiVersion: string; readonly service: string }
  | Start
  | Restart
  | NoteFiles
  | Reload
  | { readonly do: 'grow'; readonly key: ObjectKey; readonly growth: readonly Growth[] }
  | { readonly do: 'mark'; readonly name: string; readonly as: 'done' | 'irreversible' }
  | {
      readonly do: 'delete' | 'disown';
      readonly key: ObjectKey;
      readonly component: string;
      readonly foreground?: boolean;
    };

export interface Step {
  readonly phase: Phase;
  readonly action: Action;
  readonly reason: string;
  /** Always earlier in the plan. */
  readonly needs: readonly Step[];
}

/** A plan under construction. A step can only name earlier ones, so the graph has no cycle. */
export class Steps {
  readonly list: Step[] = [];

  add(phase: Phase, action: Action, needs: readonly Step[], reason = ''): Step {
    const step = { phase, action, reason, needs: [...new Set(needs)] };
    this.list.push(step);
    return step;
  }

  /** At most one step that stands for all of these. */
  join(phase: Phase, needs: readonly Step[]): Step[] {
    const distinct = [...new Set(needs)];
    return distinct.length > 1 ? [this.add(phase, { do: 'join' }, distinct)] : distinct;
  }
}
