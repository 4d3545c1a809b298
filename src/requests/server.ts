import type { Cluster } from '../cluster/cluster.ts';
import { unless } from '../cluster/errors.ts';
import type { Progress, Report } from '../controller/progress.ts';
import { type KubeObject, refOf } from '../kube/object.ts';
import { messageOf } from '../lib/errors.ts';
import type { StackRef } from '../state/records.ts';
import { type Reply, type Request, replyIn, requestIn, watchRequests } from './schema.ts';

export type Handler = (request: Request) => Promise<NonNullable<Reply['answer']>>;

// An older request was left by a command that was killed. Carrying it out now would surprise everybody.
const STALE_MS = 120_000;
const UPDATE_MS = 150;
const PROGRESS_KEPT = 200;
const TIDY_MS = 60_000;

/** Takes up the requests that commands leave in the cluster, and writes their progress and answers back. */
export class Answering {
  private readonly cluster: Cluster;
  private readonly handle: Handler;
  private readonly signal: AbortSignal;
  private readonly known = new Set<string>();
  private readonly followers = new Set<Report>();

  constructor(cluster: Cluster, handle: Handler, signal: AbortSignal) {
    this.cluster = cluster;
    this.handle = handle;
    this.signal = signal;
  }

  listen(place: StackRef, onError: (error: unknown) => void): Promise<void> {
    return watchRequests(this.cluster, place, this.signal, (object) => void this.take(object).catch(onError));
  }

  forward(progress: Progress): void {
    for (const follower of this.followers) follower(progress);
  }

  private async take(object: KubeObject): Promise<void> {
    const { uid = '', creationTimestamp = '' } = object.metadata;
    if (this.known.has(uid)) return;
    this.known.add(uid);
    try {
      const earlier = replyIn(object);
      if (earlier?.answer || (!earlier && Date.now() - Date.parse(creationTimestamp) > STALE_MS)) return;
      await this.answer(object, earlier);
    } finally {
      // The asker removes its request. This is for one that could not.
      const tidy = (): void =>
        void this.cluster.delete(refOf(object), uid).then(
          () => this.known.delete(uid),
          () => {},
        );
      setTimeout(() => !this.signal.aborted && tidy(), TIDY_MS).unref();
    }
  }

  private async answer(object: KubeObject, earlier: Reply | undefined): Promise<void> {
    let reply: Reply = earlier ?? { skipped: 0, progress: [] };
    const write = (): Promise<unknown> =>
      unless([404], this.cluster.patch(refOf(object), { data: { reply: JSON.stringify(reply) } }, { urgent: true }));
    // If it is gone, its asker has given up.
    if (!(await write())) return;
    let writing: Promise<unknown> = Promise.resolve();
    let timer: NodeJS.Timeout | undefined;
    const follower: Report = (event) => {
      const progress = [...reply.progress, event];
      reply = {
        skipped: reply.skipped + Math.max(progress.length - PROGRESS_KEPT, 0),
        progress: progress.slice(-PROGRESS_KEPT),
      };
      timer ??= setTimeout(() => {
        timer = undefined;
        writing = writing.then(write).catch(() => {});
      }, UPDATE_MS);
    };
    const answer = await this.carryOut(object, earlier !== undefined, follower);
    this.followers.delete(follower);
    clearTimeout(timer);
    await writing;
    if (this.signal.aborted) return;
    reply = { ...reply, answer };
    await write();
  }

  private async carryOut(object: KubeObject, begun: boolean, follower: Report): Promise<Reply['answer']> {
    try {
      const request = requestIn(object);
      // A question of the dashboard starts nothing, so there is no progress to write back.
      if (request.do !== 'show') this.followers.add(follower);
      // A resync, a wake or a question can be done twice; a job or a rollback must not be.
      if (!begun || ['resync', 'poll', 'wake', 'show'].includes(request.do)) return await this.handle(request);
      return {
        ok: false,
        output: '',
        error: 'The daemon was replaced while it worked on this. `trueup status` shows how far it got.',
      };
    } catch (error) {
      return { ok: false, output: '', error: messageOf(error) };
    }
  }
}
