import type { ObjectKey } from '../kube/object.ts';
import type { DesiredComponent } from '../render/desired.ts';
import type { CommitOrder } from './image-order.ts';
import type { LiveLookup } from './live.ts';
import type { Attempt, ComponentRecord, Revision } from './record.ts';
import type { StackIndex } from './stack-index.ts';

export interface HeldDeletion {
  readonly cause: string;
  /** With the remedy. */
  readonly reason: string;
}

/** What happens to everything that left git. It is decided once for the whole stack, before anything is deleted. */
export interface Pruning {
  /** Object → its component. */
  readonly deletable: ReadonlyMap<ObjectKey, string>;
  /** Object → why it waits for a person. */
  readonly held: ReadonlyMap<ObjectKey, HeldDeletion>;
  /** The size of the stack that the limit was measured against. */
  readonly total: number;
  /** False while a component is broken, or pruning is turned off: then records are left alone too. */
  readonly active: boolean;
}

/** In place of a reason in `broken`: git was not read at all, which says nothing against the component. */
export const UNREAD = '';

/** What a person asked for, beyond what git says. */
export interface Overrides {
  readonly only?: readonly string[] | undefined;
  readonly retry?: boolean | undefined;
  readonly force?: boolean | undefined;
  readonly skipStep?: readonly string[] | undefined;
}

/** Everything that planning may look at. */
export interface PlanInput {
  readonly stack: string;
  readonly revision: Revision;
  readonly index: StackIndex;
  /** Component → why it could not be rendered. */
  readonly broken: ReadonlyMap<string, string>;
  readonly records: ReadonlyMap<string, ComponentRecord>;
  readonly live: LiveLookup;
  /** The keyed hash of a ConfigMap or Secret that is not in git. */
  readonly outside: (key: ObjectKey) => string | undefined;
  /** Workloads that an autoscaler outside the stack targets. */
  readonly autoscaled: ReadonlySet<ObjectKey>;
  /** For a rollback: the UIDs that own a PVC or a StatefulSet. */
  readonly dataOwners?: ReadonlySet<string>;
  /** For changed images that no version orders. Without it, those that are not in the lineage count as new. */
  readonly commitOrder?: CommitOrder | undefined;
  readonly overrides: Overrides;
}

export interface PlanRequest {
  readonly input: PlanInput;
  readonly record: ComponentRecord;
  /** Git's version, or a stored release. */
  readonly target: DesiredComponent;
  /** None for a repair. */
  readonly attempt: Attempt | undefined;
  readonly pruning: Pruning;
}
