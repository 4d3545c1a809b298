import { at, isRecord } from '../../lib/json.ts';
import type { Place } from '../problem.ts';
import { type Listener, load } from '../yaml/load.ts';
import { Positions, type YamlPath } from '../yaml/positions.ts';
import { MERGE_KEY, Scalar } from '../yaml/schema.ts';
import { type Segment, YamlSource } from '../yaml/source.ts';

export interface Leaf {
  /** The keys above it. Positions in lists are not among them. */
  readonly keys: readonly string[];
  /** As sops prints it for the MAC. */
  readonly text: string;
  readonly place: () => Place;
}

/** The shortest digits that give the same number, with no exponent. */
function decimal(value: number): string {
  const [, sign = '', first = '', rest = '', power] = /^(-?)(\d)\.?(\d*)e(.*)$/.exec(String(value)) ?? [];
  if (power === undefined) return String(value);
  const exponent = Number(power);
  return sign + (exponent < 0 ? `0.${'0'.repeat(-exponent - 1)}${first}${rest}` : first + rest.padEnd(exponent, '0'));
}

function macText(scalar: unknown): string | undefined {
  const { text, value } = scalar instanceof Scalar ? scalar : { text: String(scalar), value: scalar };
  if (value === null) return undefined;
  if (typeof value === 'number') return /^-?(0|[1-9]\d*)$/.test(text) ? text : decimal(value);
  // To sops, "yes" and "off" are words.
  if (typeof value === 'boolean' && /^(true|false)$/i.test(text)) return value ? 'True' : 'False';
  return text;
}

/** sops writes `!!merge <<`, which js-yaml would merge at once, though to sops it is a key like any other. */
const keepMergeKeys: Listener = (event, state) => {
  if (event === 'close' && at(state, 'tag') === 'tag:yaml.org,2002:merge') Object.assign(state, { tag: '?' });
};

function readSegment(source: YamlSource, segment: Segment): { documents: unknown[]; leaves: Leaf[] } {
  let positions: Positions | undefined;
  const documents = load(source, segment, 'config', keepMergeKeys);
  const leaves: Leaf[] = [];
  documents.forEach((document, index) => {
    const offsetOf = (path: YamlPath): number =>
      (positions ??= new Positions(source, segment, 'config')).offsetOf(index, path, 'key');
    const visit = (value: unknown, path: YamlPath, keys: readonly string[]): void => {
      if (Array.isArray(value)) return value.forEach((item, position) => visit(item, [...path, position], keys));
      if (!isRecord(value) || value instanceof Scalar) {
        const text = macText(value);
        if (text !== undefined) leaves.push({ keys, text, place: () => source.placeAt(offsetOf(path)) });
        return;
      }
      const names = Object.keys(value).filter((name) => path.length > 0 || name !== 'sops');
      // JavaScript lists keys that are whole numbers first, but the MAC follows the file.
      if (/^\d+$/.test(names[0] ?? '')) names.sort((a, b) => offsetOf([...path, a]) - offsetOf([...path, b]));
      for (const name of names)
        visit(value[name], [...path, name], [...keys, name.startsWith(MERGE_KEY) ? '<<' : name]);
    };
    visit(document, [], []);
  });
  return { documents, leaves };
}

/** A SOPS file's metadata, and its scalars in order. The text must have passed `parseYaml`, which sets the limits. */
export function readSopsFile(text: string, file: string): { metadata: unknown; leaves: Leaf[] } {
  const source = new YamlSource(text, file);
  const segments = source.segments().map((segment) => readSegment(source, segment));
  const documents = segments.flatMap((segment) => segment.documents);
  return {
    metadata: documents.map((document) => at(document, 'sops')).find(isRecord),
    leaves: segments.flatMap((segment) => segment.leaves),
  };
}
