import { keepConsul } from '../features/consul/feature.ts';
import { rescaleDue } from '../features/scaling/rescale.ts';
import { describeKey } from '../kube/object.ts';
import { canonical } from '../lib/json.ts';
import { decide } from '../plan/decision.ts';
import { writes } from '../plan/describe.ts';
import { planRestarts } from '../plan/outside.ts';
import { planComponent } from '../plan/planner.ts';
import { recordIntent } from '../plan/transitions.ts';
import { planInterlude, recordConfirmation } from '../plan/turn.ts';
import type { Execution } from '../steps/executor.ts';
import { collectJobs } from './collect.ts';
import { observe } from './observe.ts';
import { prune, remove } from './prune.ts';
import { release } from './release.ts';
import { type Result, resultOf } from './result.ts';
import type { Run } from './run.ts';

/** Takes one component as far towards git as it can go now. */
export async function reconcile(run: Run): Promise<Result> {
  const ending = await steer(run);
  if (run.troubles.length === 0) return ending;
  return { ...ending, again: true, outage: run.troubles.some(({ kind }) => kind === 'outage') };
}

async function steer(run: Run): Promise<Result> {
  const { host, record } = run;
  const desired = run.input.index.components.get(record.name);
  await run.target(desired?.hash);
  for (;;) {
    run.input = await observe(host, run.input, record, desired);
    run.signal.throwIfAborted();
    const decision = decide(run.input, record);
    if ((await rescaleDue(run)) && decision.go === 'keep') run.wrote = true;
    switch (decision.go) {
      case 'halt':
        await collectJobs(run.context(run.signal), false);
        return decision.status;
      case 'keep':
        return decision.status ? keepInstead(run, decision.status) : keep(run);
      case 'remove':
        return remove(run);
      case 'await-jobs':
      case 'start-stopped': {
        const result = await run.execute(planInterlude(decision.go, record), { waiting: 'progressing' });
        if (result.ended !== 'done') return resultOf(result, 'failed');
        break;
      }
      case 'confirm': {
        const target = await run.target(decision.attempt.hash);
        recordConfirmation(record, decision.attempt, target, run.input.index, new Date().toISOString());
        run.dirty = true;
        break;
      }
      case 'release': {
        const outcome = await release(run, decision.attempt);
        if (outcome.next === 'keep') return keepInstead(run, outcome.ending);
        if (outcome.next === 'prune') return (await prune(run)) ?? outcome.ending;
        if (outcome.next === 'end') return outcome.ending;
      }
    }
  }
}

/** Git's version is released: repair what has drifted, watch over its health, and prune. */
async function keep(run: Run): Promise<Result> {
  const { record, host } = run;
  if (record.hold) {
    record.hold = undefined;
    run.dirty = true;
  }
  // Pruning does not wait for a released service that has fallen ill.
  const repaired = await repair(run, false);
  const unkept = await keepConsul(run);
  const pruned = repaired.ended === 'done' ? await prune(run) : undefined;
  const result = repaired.ended === 'done' && !host.options.noWait ? await repair(run, true) : repaired;
  if (result.ended !== 'done') return resultOf(result, 'degraded');
  const notes = Object.keys(record.objects).flatMap((key) => {
    const health = run.input.live(key)?.health;
    return health?.passes && health.message ? [`${describeKey(key)}: ${host.redactor.clean(health.message)}`] : [];
  });
  return pruned ?? unkept ?? { state: 'healthy', message: notes.slice(0, 3).join('\n') };
}

/** Git's version is not released, and the one that is must not be left to drift meanwhile. */
async function keepInstead(run: Run, status: Result): Promise<Result> {
  const result = await repair(run, false);
  // Where Consul is why the release waits, it has just been tried.
  const unkept = run.troubles.length === 0 ? await keepConsul(run) : undefined;
  await collectJobs(run.context(run.signal), false);
  const failure = result.ended === 'failed' ? resultOf(result, 'failed') : unkept;
  return failure ? { ...status, again: true, message: `${status.message}\n${failure.message}` } : status;
}

async function repair(run: Run, wait: boolean): Promise<Execution> {
  const { host, record } = run;
  const target = await run.target(record.released?.hash);
  if (!target) return { ended: 'done' };
  if (target !== run.input.index.components.get(record.name))
    run.input = await observe(host, run.input, record, target);
  const steps = planComponent({ input: run.input, record, target, attempt: undefined, pruning: host.pruning });
  if (steps.some(({ action }) => action.do === 'apply')) {
    const before = canonical(record.objects);
    recordIntent(record, undefined, steps, '');
    if (canonical(record.objects) !== before) await run.save();
  }
  const omit = new Set(wait ? [] : steps.filter((step) => step.action.do === 'wait' && step.phase !== 'foundation'));
  const waiting = run.wrote || steps.some(({ action }) => writes(action)) ? 'progressing' : 'degraded';
  const result = await run.execute(steps, { bestEffort: true, omit, waiting: wait ? waiting : undefined });
  if (result.ended !== 'done') return result;
  const restarts = planRestarts(run.input, record, target);
  run.dirty ||= restarts.noted;
  return run.execute(restarts.steps, { bestEffort: true });
}
