import { describeEntry } from '../kube/consul.ts';
import { describeKey, type ObjectKey } from '../kube/object.ts';
import { describeGate } from './gates.ts';
import type { Action, Change } from './step.ts';

/** All that trueup ever says it does. */
export type Verb =
  | Exclude<Change, 'restore'>
  | 'await'
  | 'delete'
  | 'disown'
  | 'evict'
  | 'generate'
  | 'grow'
  | 'label'
  | 'pass'
  | 'reload'
  | 'restart'
  | 'run'
  | 'scale'
  | 'skip'
  | 'start'
  | 'stop'
  | 'wait';

export interface Description {
  readonly verb: Verb;
  readonly subject: string;
  readonly key?: ObjectKey;
}

/** A step in words. Undefined for those that only keep the books. */
export function describeAction(action: Action): Description | undefined {
  const on = (verb: Verb, key: ObjectKey): Description => ({ verb, subject: describeKey(key), key });
  switch (action.do) {
    case 'apply':
      return on(action.change === 'restore' ? 'update' : action.change, action.desired.key);
    case 'consul':
      return { verb: action.change, subject: describeEntry(action.id) };
    case 'finish':
      return on('await', action.key);
    case 'grow':
      return { verb: 'grow', subject: `the claims of ${describeKey(action.key)}` };
    case 'reload':
      return action.rolls ? undefined : on('reload', action.key);
    case 'restart':
    case 'wait':
    case 'stop':
    case 'start':
    case 'delete':
    case 'disown':
      return on(action.do, action.key);
    case 'run':
    case 'skip':
      return { verb: action.do, subject: `job ${action.job.name}` };
    case 'gate':
      return { verb: 'wait', subject: describeGate(action.gate) };
    case 'hold-steady':
      return { verb: 'wait', subject: `health to hold for ${action.forMs / 1000}s` };
    case 'mark':
      return action.as === 'irreversible'
        ? { verb: 'pass', subject: `the point of no return (${action.name})` }
        : undefined;
    case 'await-pods':
    case 'note-files':
    case 'join':
      return undefined;
  }
}
