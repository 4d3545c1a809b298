import { type ConsulEntry, type EntryId, entryName, isConfig } from '../../kube/consul.ts';
import type { Hasher } from '../../lib/hash.ts';
import { at, canonical, isRecord, listAt, numberAt, stringAt } from '../../lib/json.ts';
import { CHECK_TOKEN, type ConsulClient, ConsulError } from './client.ts';

/** What Consul has under an entry's name. */
export type Found =
  | { readonly is: 'absent' }
  | { readonly is: 'foreign'; readonly why: string }
  | {
      readonly is: 'ours';
      matches(entry: ConsulEntry): boolean;
      /** For a key: its CreateIndex and ModifyIndex. */
      readonly created?: number | undefined;
      readonly modified?: number | undefined;
    };

const OWNER = 'trueup-owner';
const STACK = 'trueup-stack';
const HASH = 'trueup-hash';
/** An index that nothing in Consul reaches. */
const NEVER = Number.MAX_SAFE_INTEGER;

/** One stack's keys and registrations. It marks what it writes, and leaves alone what has no such mark. */
export class Consul {
  private readonly client: ConsulClient;
  private readonly stack: string;
  private readonly hash: Hasher;

  constructor(client: ConsulClient, stack: string, hash: Hasher) {
    this.client = client;
    this.stack = stack;
    this.hash = hash;
  }

  /** Keyed, so that stacks of one name in two clusters differ. 48 bits fit a key's flags and a JavaScript number. */
  private get mark(): number {
    return Number.parseInt(this.hash(['consul', this.stack]).slice(0, 12), 16);
  }

  /** `created` is the key's CreateIndex, where it is on record. */
  find(id: EntryId, created: number | undefined, signal: AbortSignal): Promise<Found> {
    return isConfig(id) ? this.findKey(id, created, signal) : this.findService(entryName(id), signal);
  }

  /** Writes over what was found. Returns a key's CreateIndex. */
  async write(entry: ConsulEntry, found: Found, signal: AbortSignal): Promise<number | undefined> {
    if (found.is === 'foreign') throw new ConsulError('foreign', found.why);
    if ('value' in entry) {
      const query = { flags: String(this.mark), cas: String(found.is === 'ours' ? found.modified : 0) };
      swapped(await this.client.request({ method: 'PUT', path: keyPath(entry.id), query, body: entry.value, signal }));
      const written = await this.findKey(entry.id, undefined, signal);
      return written.is === 'ours' ? written.created : undefined;
    }
    const name = entryName(entry.id);
    const Meta = { [OWNER]: String(this.mark), [STACK]: this.stack, [HASH]: entry.hash };
    await this.client.request({
      method: 'PUT',
      path: ['agent', 'service', 'register'],
      query: { 'replace-existing-checks': 'true' },
      body: JSON.stringify({ ID: name, Name: name, ...entry.registration, Meta }),
      signal,
    });
    return undefined;
  }

  /**
   * Throws unless the token may write the entry. Consul looks at the rights before it compares the index, so a
   * check-and-set that cannot match tells, and changes nothing.
   */
  async probe(id: EntryId, signal: AbortSignal): Promise<void> {
    if (isConfig(id)) {
      await this.client.request({ method: 'PUT', path: keyPath(id), query: { cas: String(NEVER) }, signal });
      return;
    }
    // An agent has no check-and-set for a registration. The catalog has, and asks for the same right.
    const name = entryName(id);
    const Service = { Verb: 'cas', Node: 'trueup-probe', Service: { ID: name, Service: name, ModifyIndex: NEVER } };
    const body = JSON.stringify([{ Service }]);
    const answer = await this.client.request({ method: 'PUT', path: ['txn'], body, accepts: 409, signal });
    if (listAt(answer, 'Errors').some((error) => /permission denied/i.test(stringAt(error, 'What') ?? '')))
      throw new ConsulError('refused', `the token may not register it. ${CHECK_TOKEN}`);
  }

  async remove(id: EntryId, created: number | undefined, signal: AbortSignal): Promise<void> {
    const found = await this.find(id, created, signal);
    if (found.is !== 'ours') return;
    if (isConfig(id)) {
      const query = { cas: String(found.modified) };
      swapped(await this.client.request({ method: 'DELETE', path: keyPath(id), query, signal }));
    } else
      await this.client.request({ method: 'PUT', path: ['agent', 'service', 'deregister', entryName(id)], signal });
  }

  private async findKey(id: EntryId, known: number | undefined, signal: AbortSignal): Promise<Found> {
    const pair = at(await this.client.request({ method: 'GET', path: keyPath(id), signal }), 0);
    if (!pair) return { is: 'absent' };
    const created = numberAt(pair, 'CreateIndex');
    const flags = numberAt(pair, 'Flags');
    // `consul kv put` clears the flags of the key that it edits.
    if (flags !== this.mark && !(flags === 0 && created === known)) {
      const why = `it exists, and is not this stack's. Choose another consul.key, or hand it over: delete it, or set its flags to ${this.mark}.`;
      return { is: 'foreign', why };
    }
    const value = Buffer.from(stringAt(pair, 'Value') ?? '', 'base64');
    const matches = (entry: ConsulEntry): boolean =>
      flags === this.mark && 'value' in entry && value.equals(Buffer.from(entry.value));
    return { is: 'ours', matches, created, modified: numberAt(pair, 'ModifyIndex') };
  }

  private async findService(name: string, signal: AbortSignal): Promise<Found> {
    const service = await this.client.request({ method: 'GET', path: ['agent', 'service', name], signal });
    if (!service) return this.findElsewhere(name, signal);
    if (!this.owns(service)) return foreignService(service);
    const query = { filter: `ServiceID == ${JSON.stringify(name)}` };
    const checks = await this.client.request({ method: 'GET', path: ['agent', 'checks'], query, signal });
    const live = {
      hash: at(service, 'Meta', HASH),
      Address: at(service, 'Address'),
      Port: numberAt(service, 'Port') || undefined,
      Tags: listAt(service, 'Tags'),
      // An agent does not tell a check's whole definition, so the hash stands for that.
      Check: (isRecord(checks) && `service:${name}` in checks) || undefined,
    };
    const matches = (entry: ConsulEntry): boolean =>
      'registration' in entry &&
      canonical(live) ===
        canonical({ ...entry.registration, hash: entry.hash, Check: entry.registration.Check && true });
    return { is: 'ours', matches };
  }

  /** A registration lives on one agent. Through a load balancer it would be made twice, or taken for removed. */
  private async findElsewhere(name: string, signal: AbortSignal): Promise<Found> {
    const instances = listAt(await this.client.request({ method: 'GET', path: ['health', 'service', name], signal }));
    const isDead = (check: unknown): boolean =>
      at(check, 'CheckID') === 'serfHealth' && at(check, 'Status') === 'critical';
    const other = instances.find((each) => at(each, 'Service', 'Meta', OWNER) && !listAt(each, 'Checks').some(isDead));
    if (!other) return { is: 'absent' };
    if (!this.owns(at(other, 'Service'))) return foreignService(at(other, 'Service'));
    // It passes by itself where the catalog only lags behind an agent that has lost its state.
    throw new ConsulError(
      'outage',
      `it is registered with the agent ${stringAt(other, 'Node', 'Node')}, but the agent that answered does not have it. Point --consul-url at that one agent, or deregister it there.`,
    );
  }

  private owns(service: unknown): boolean {
    return at(service, 'Meta', OWNER) === String(this.mark);
  }
}

function keyPath(id: EntryId): string[] {
  return ['kv', ...entryName(id).split('/')];
}

function swapped(answer: unknown): void {
  if (answer !== true) throw new ConsulError('outage', 'somebody else changed it at the same moment.');
}

function foreignService(service: unknown): Found {
  const stack = stringAt(service, 'Meta', STACK);
  const owner = stack ? `another stack, named "${stack}"` : 'somebody else';
  return { is: 'foreign', why: `it was registered by ${owner}. Choose another consul.name, or deregister it.` };
}
