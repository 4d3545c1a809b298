import { randomInt } from 'node:crypto';
import type { Cluster } from '../cluster/cluster.ts';
import { unless } from '../cluster/errors.ts';
import type { KubeObject, ObjectRef } from '../kube/object.ts';
import { UserError } from '../lib/errors.ts';
import { recordAt } from '../lib/json.ts';
import type { StoredPasswords, WantedPasswords } from '../render/generated.ts';
import { LIMITS } from '../stack/limits.ts';
import { PASSWORDS, stateLabels, stateName } from './names.ts';
import type { Records } from './records.ts';

// Safe with no quoting in a URL, a shell, SQL and YAML. The first is a letter, so that none reads as a number.
const LETTERS = 'ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz';
const CHARACTERS = `${LETTERS}0123456789`;
const TRIES = 10;

function newPassword(length: number): string {
  const pick = (from: string): string => from.charAt(randomInt(from.length));
  return Array.from({ length }, (_, index) => pick(index === 0 ? LETTERS : CHARACTERS)).join('');
}

/**
 * A stack's generated passwords, in a Secret to which trueup only ever adds. The stack's record lists their keys, so
 * that one that was deleted is not taken for one that is new.
 */
export class Passwords {
  /** As last read. Undefined until a stack asks for one. */
  stored: StoredPasswords | undefined;
  readonly home: string;
  private readonly cluster: Cluster;
  private readonly records: Records;
  private readonly ref: ObjectRef;
  private secret: KubeObject | undefined;

  constructor(cluster: Cluster, records: Records) {
    const { stack, namespace } = records.ref;
    this.cluster = cluster;
    this.records = records;
    this.ref = { apiVersion: 'v1', kind: 'Secret', namespace, name: stateName(stack, PASSWORDS) };
    this.home = `Secret ${namespace}/${this.ref.name}`;
  }

  async load(): Promise<void> {
    this.take(await this.cluster.get(this.ref));
  }

  /** The keys that a sync would generate. */
  missing(wanted: WantedPasswords | undefined): string[] {
    const isNew = (key: string): boolean => !this.stored?.values.has(key) && !this.stored?.lost.has(key);
    return [...(wanted?.keys() ?? [])].filter(isNew).toSorted();
  }

  /** Generates what is missing. Of two writers, the later one takes the earlier one's passwords. */
  async provide(wanted: WantedPasswords): Promise<void> {
    for (let tries = 0; this.missing(wanted).length > 0; tries += 1) {
      if (tries === TRIES) throw new UserError(`${this.home} keeps changing. Stop what writes to it, and sync again.`);
      const written = await unless([404, 409], this.add(wanted));
      this.take(written ?? (await this.cluster.get(this.ref)));
    }
    // After the Secret: a crash between the two must not make a password that never was look lost.
    const known = new Set([...(this.records.stack.passwords ?? []), ...wanted.keys()]);
    await this.records.updateStack({ passwords: [...known].toSorted() });
  }

  private add(wanted: WantedPasswords): Promise<KubeObject> {
    const missing = this.missing(wanted);
    if (missing.length + (this.stored?.values.size ?? 0) > LIMITS.passwords) {
      throw new UserError(
        `${this.home} would hold more than the limit of ${LIMITS.passwords} passwords. Declare fewer, or remove the keys that are no longer used.`,
      );
    }
    const data = Object.fromEntries(
      [...wanted]
        .filter(([key]) => missing.includes(key))
        .map(([key, length]) => [key, Buffer.from(newPassword(length)).toString('base64')]),
    );
    const { apiVersion, kind, name, namespace } = this.ref;
    const labels = stateLabels(this.records.ref.stack, PASSWORDS);
    if (!this.secret) return this.cluster.create({ apiVersion, kind, metadata: { name, namespace, labels }, data });
    const { resourceVersion } = this.secret.metadata;
    return this.cluster.patch(this.ref, { metadata: { resourceVersion, labels }, data });
  }

  private take(secret: KubeObject | undefined): void {
    const values = new Map<string, string>();
    for (const [key, encoded] of Object.entries(recordAt(secret, 'data') ?? {}))
      if (typeof encoded === 'string' && encoded !== '') values.set(key, Buffer.from(encoded, 'base64').toString());
    const lost = new Set(this.records.stack.passwords?.filter((key) => !values.has(key)));
    this.secret = secret;
    this.stored = { home: this.home, values, lost };
  }
}
