import type { PoolClients } from '../features/pools/claims.ts';
import { UserError } from '../lib/errors.ts';
import type { Reply, Request } from '../requests/schema.ts';
import type { Records } from '../state/records.ts';
import type { StackStatus } from '../state/status.ts';
import type { Leader } from './leader.ts';

/** The daemon cannot do that yet, and may in a moment. */
export class NotReady extends UserError {}

/** What the routes need of the daemon. All of it works on a standby too. */
export interface Served {
  readonly role: 'starting' | 'standby' | 'leader';
  /** Set while this process leads. */
  readonly leader?: Pick<Leader, 'show'> | undefined;
  /** Has git fetched now. A burst of calls is merged. */
  wake(): void;
  status(): Promise<StackStatus>;
  records(): Promise<Records>;
  pools(): Promise<PoolClients>;
  /** Resolves when the request has been carried out. */
  request(request: Request): Promise<NonNullable<Reply['answer']>>;
}

export function assertStarted({ role }: Served): void {
  if (role === 'starting') throw new NotReady('The daemon neither leads nor stands by yet. Try again in a moment.');
}
