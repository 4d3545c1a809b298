import { isDeepStrictEqual } from 'node:util';
import { whyClosed } from '../plan/gates.ts';
import type { PlanInput } from '../plan/input.ts';
import type { Gate } from '../plan/step.ts';

/** Remembers which components wait for which, and has them reconciled when a gate opens or its reason changes. */
export class GateWaiters {
  private readonly input: () => PlanInput;
  private readonly enqueue: (component: string) => void;
  /** Component → those that wait for it, and why. */
  private readonly waiters = new Map<string, Map<string, { gate: Gate; reason: string }[]>>();

  constructor(input: () => PlanInput, enqueue: (component: string) => void) {
    this.input = input;
    this.enqueue = enqueue;
  }

  /** The reason of the first gate that is closed. The component then waits for that one. */
  firstClosed(component: string, gates: readonly Gate[]): string | undefined {
    for (const gate of gates) {
      const reason = whyClosed(this.input(), gate);
      if (reason === undefined) continue;
      const waiting = this.waiters.get(gate.component) ?? new Map<string, { gate: Gate; reason: string }[]>();
      const others = waiting.get(component)?.filter((each) => !isDeepStrictEqual(each.gate, gate)) ?? [];
      this.waiters.set(gate.component, waiting.set(component, [...others, { gate, reason }]));
      return reason;
    }
    return undefined;
  }

  /** A component has done something that may open another's gate. */
  advanced(component: string): void {
    const waiting = this.waiters.get(component);
    for (const [name, gates] of waiting ?? []) {
      if (gates.every(({ gate, reason }) => whyClosed(this.input(), gate) === reason)) continue;
      waiting?.delete(name);
      this.enqueue(name);
    }
  }
}
