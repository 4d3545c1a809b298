import { setTimeout as sleep } from 'node:timers/promises';

/** Long enough that a short outage outlasts a client's quick retries, and that load alone does not end a term. */
export const LEASE_MS = 9000;
/** Only catches a hang: a busy machine must not fail a run. */
export const DEADLINE_MS = Number(process.env.SWEEP_DEADLINE_MS ?? 90_000);

/** Whether the condition came true in time. */
export async function until(condition: () => unknown, limitMs = DEADLINE_MS, everyMs = 50): Promise<boolean> {
  for (const deadline = Date.now() + limitMs; !(await condition()); await sleep(everyMs))
    if (Date.now() > deadline) return false;
  return true;
}
