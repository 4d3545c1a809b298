import { groupKind, type KubeObject, keyOf, type ObjectKey } from '../kube/object.ts';
import { recordAt } from '../lib/json.ts';
import type { DesiredComponent } from '../render/desired.ts';

const MASK = '***';
// Anything shorter turns up in ordinary words and numbers, and masking it there would give it away.
const SHORTEST = 4;
const SHORTEST_LINE = 8;

/** Clears secret values out of text from outside: the API server's rejections, pods' messages and logs, diffs. */
export class Redactor {
  /** Apart from `forms`: one value may be a form of another, and still lack forms of its own. */
  private readonly values = new Set<string>();
  private readonly forms = new Set<string>();
  private readonly known = new WeakSet<DesiredComponent>();
  private readonly secrets = new Set<ObjectKey>();
  private longestFirst: string[] | undefined;

  add(value: string): void {
    if (this.values.has(value)) return;
    this.values.add(value);
    const lines = value
      .split('\n')
      .map((line) => line.trim())
      .filter((line) => line.length >= SHORTEST_LINE);
    const quoted = JSON.stringify(value).slice(1, -1);
    const encoded =
      value.length >= SHORTEST ? [Buffer.from(value).toString('base64'), encodeURIComponent(value.toWellFormed())] : [];
    for (const form of [value, value.trim(), quoted, ...encoded, ...lines])
      if (form.length >= SHORTEST) this.forms.add(form);
    this.longestFirst = undefined;
  }

  addSecretsOf(component: DesiredComponent): void {
    if (this.known.has(component)) return;
    this.known.add(component);
    for (const entry of component.services.flatMap(({ consul = [] }) => consul))
      if ('secrets' in entry) for (const secret of entry.secrets) this.add(secret);
    for (const { object } of component.objects) if (groupKind(object) === '/Secret') this.addSecret(object);
  }

  addSecret(secret: KubeObject): void {
    this.secrets.add(keyOf(secret));
    for (const text of Object.values(recordAt(secret, 'data') ?? {}))
      this.add(Buffer.from(String(text), 'base64').toString());
  }

  hasSeen(secret: ObjectKey): boolean {
    return this.secrets.has(secret);
  }

  readonly clean = (text: string): string => {
    this.longestFirst ??= [...this.forms].toSorted((a, b) => b.length - a.length);
    return this.longestFirst.reduce((result, form) => result.replaceAll(form, MASK), text);
  };
}
