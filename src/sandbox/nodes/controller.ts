import type { Client } from '../../cluster/client.ts';
import { hasStatus, isOutage } from '../../cluster/errors.ts';
import { watchCollection } from '../../cluster/watch.ts';
import type { KubeObject } from '../../kube/object.ts';
import { messageOf } from '../../lib/errors.ts';

export interface Context {
  readonly client: Client;
  readonly signal: AbortSignal;
  readonly warn: (line: string) => void;
}

export const PREFIX = 'sandbox.trueup.dev/';
export const STRATEGIC_PATCH = 'application/strategic-merge-patch+json';

const RETRY_MS = 250;
const REFUSED_RETRY_MS = 5000;

/** Runs `reconcile` for each key that is marked, one run at a time for a key, and again after a failure. */
export class Queue {
  private readonly context: Context;
  private readonly reconcile: (key: string) => Promise<void>;
  /** The keys being reconciled, and whether each was marked again meanwhile. */
  private readonly busy = new Map<string, boolean>();
  private readonly timers = new Map<string, NodeJS.Timeout>();

  constructor(context: Context, reconcile: (key: string) => Promise<void>) {
    this.context = context;
    this.reconcile = reconcile;
  }

  mark(key: string): void {
    if (this.busy.has(key)) this.busy.set(key, true);
    else void this.drain(key);
  }

  markIn(key: string, delayMs: number): void {
    clearTimeout(this.timers.get(key));
    const due = (): void => {
      this.timers.delete(key);
      this.mark(key);
    };
    this.timers.set(key, setTimeout(due, Math.ceil(delayMs)).unref());
  }

  private async drain(key: string): Promise<void> {
    while (this.busy.get(key) !== false && !this.context.signal.aborted) {
      this.busy.set(key, false);
      await this.reconcile(key).catch((error: unknown) => this.retry(key, error));
    }
    this.busy.delete(key);
  }

  private retry(key: string, error: unknown): void {
    if (this.context.signal.aborted) return;
    const passing = isOutage(error) || hasStatus(error, 404, 409);
    if (!passing) this.context.warn(`Cannot play ${key}: ${messageOf(error)}`);
    this.markIn(key, passing ? RETRY_MS : REFUSED_RETRY_MS);
  }
}

export function nameIn(namespace: string | undefined, name: string): string {
  return namespace ? `${namespace}/${name}` : name;
}

/** A live copy of a collection, by `namespace/name`. */
export class Mirror extends Map<string, KubeObject> {
  /** `changed` is also called for a deleted object, which by then is gone from the copy. */
  follow(context: Context, path: string, changed: (key: string, object: KubeObject) => void): Promise<void> {
    const keyOf = ({ metadata }: KubeObject): string => nameIn(metadata.namespace, metadata.name);
    const onDelete = (object: KubeObject): void => {
      this.delete(keyOf(object));
      changed(keyOf(object), object);
    };
    return watchCollection(context.client, {
      path,
      signal: context.signal,
      onObject: (object) => {
        delete object.metadata.managedFields;
        this.set(keyOf(object), object);
        changed(keyOf(object), object);
      },
      onDelete,
      onListed: (uids) => [...this.values()].filter(({ metadata }) => !uids.has(metadata.uid ?? '')).forEach(onDelete),
    });
  }
}

/** Kubernetes keeps times to the second. */
export function timestamp(ms: number): string {
  return new Date(ms).toISOString().replace(/\.\d+Z$/, 'Z');
}
