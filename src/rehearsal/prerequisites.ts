import { setTimeout as sleep } from 'node:timers/promises';
import type { Cluster } from '../cluster/cluster.ts';
import { isOutage } from '../cluster/errors.ts';
import { Redactor } from '../cluster/redactor.ts';
import { type KubeObject, keyOf, refOf } from '../kube/object.ts';
import { UserError } from '../lib/errors.ts';
import { tierOf } from '../plan/phases.ts';
import { classify, rejected } from '../steps/rejection.ts';
import type { StandIn } from './stand-ins.ts';

/** An object of `--with`. */
export interface Given {
  readonly object: KubeObject;
  /** `file:line`. */
  readonly origin: string;
}

const TRIES = 50;
const PAUSE_MS = 200;

/** Puts into the sandbox what the real cluster has from elsewhere. Returns the stand-ins that it had to make. */
export async function applyPrerequisites(
  cluster: Cluster,
  given: readonly Given[],
  standIns: readonly StandIn[],
): Promise<StandIn[]> {
  const made = new Set<StandIn>();
  const put = async (object: KubeObject): Promise<void> => {
    // Its namespace may be one that the stack has yet to make, and will then take over.
    if (object.metadata.namespace) await cluster.ensureNamespace(object.metadata.namespace);
    await patiently(() => cluster.apply(object));
  };
  const give = async ({ object, origin }: Given): Promise<void> => {
    try {
      await put(object);
    } catch (error) {
      throw new UserError(`--with: ${rejected({ key: keyOf(object), object, origin }, error, new Redactor()).message}`);
    }
  };
  const make = async (standIn: StandIn): Promise<void> => {
    for (const object of standIn.candidates) {
      try {
        if (await cluster.get(refOf(object))) return;
        await put(object);
        return void made.add(standIn);
      } catch (error) {
        // What the server does not take, such as a bad name, fails again where the stack uses it, and is told there.
        if (isOutage(error) || !(error instanceof UserError)) throw error;
      }
    }
  };
  const tasks = [
    ...given.map((each) => ({ tier: tierOf(keyOf(each.object)), run: () => give(each) })),
    ...standIns.flatMap((each) =>
      each.candidates.slice(-1).map((object) => ({ tier: tierOf(keyOf(object)), run: () => make(each) })),
    ),
  ];
  for (const tier of [...new Set(tasks.map((task) => task.tier))].toSorted((a, b) => a - b))
    await Promise.all(tasks.filter((task) => task.tier === tier).map(({ run }) => run()));
  return standIns.filter((each) => made.has(each));
}

/** A new CRD takes a moment to be served. */
async function patiently(write: () => Promise<unknown>): Promise<unknown> {
  for (let tries = 1; ; tries += 1) {
    try {
      return await write();
    } catch (error) {
      if (tries === TRIES || classify(error).is !== 'early') throw error;
      await sleep(PAUSE_MS);
    }
  }
}
