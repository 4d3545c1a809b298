// A template prints text, and YAML then reads it, so a secret such as `!abc` or `ab #c` can lose characters unnoticed.
// To notice, the template is rendered again with a plain word in place of each secret. Putting the secrets into the
// values that YAML read from that must give what it read from the real text.
import { at, isRecord } from '../../lib/json.ts';
import type { Place } from '../../stack/problem.ts';
import { noteIn } from '../../stack/repository.ts';
import { parseYaml } from '../../stack/yaml.ts';
import type { Printer } from '../template/render.ts';
import type { Layout } from '../template/values.ts';

type RenderWith = (printer: Printer) => string;

/** One printed secret. */
interface Piece {
  readonly place: Place;
  /** For a secret with line breaks: matches its words where every break is still between them. */
  readonly lines?: RegExp | undefined;
}

interface StandIn {
  readonly piece: Piece;
  readonly text: string;
  /** Set where the secret was printed in double quotes: the text with them. */
  readonly quoted?: string | undefined;
}

/** Follows the last line of a secret that ends in a line break. A block keeps it, and a plain value drops it. */
const BLOCK_MARK = ' #';

function valuesOf(text: string): unknown[] | undefined {
  try {
    return parseYaml(text, '', 'manifest').map(({ value }) => value);
  } catch (error) {
    return noteIn([])(error);
  }
}

class StandIns {
  readonly #prefix: string;
  readonly #all: StandIn[] = [];

  constructor(prefix: string) {
    this.#prefix = prefix;
  }

  /** The secrets of several lines, else all of them. */
  get suspects(): Place[] {
    const pieces = [...new Set(this.#all.map(({ piece }) => piece))];
    const long = pieces.filter(({ lines }) => lines);
    return (long.length > 0 ? long : pieces).map(({ place }) => place);
  }

  /** What to print in place of a secret. */
  print(text: string, place: Place, { form, indent = 0 }: Layout): string {
    const margin = ' '.repeat(indent);
    const [value] = (form === 'quoted' && valuesOf(text)) || [];
    if (typeof value === 'string')
      return `${margin}"${this.#add({ piece: { place }, text: value, quoted: text.slice(indent) })}"`;
    if (!/[^\n]/.test(text)) return text && this.#add({ piece: { place }, text });
    const piece: { place: Place; lines?: RegExp } = { place };
    const body = text.replace(/\n+$/, '');
    const words = body.split('\n').map((line) => line && this.#add({ piece, text: line.slice(indent) }));
    const [breaks, mark] = [text.length - body.length, text === body ? '' : BLOCK_MARK];
    // At the end of a block, the author's `|`, `|-` or `|+` decides how many line breaks stay.
    const end = mark && `${mark}(?:(?:\\n *){${breaks}}|\\n*$)`;
    if (text.includes('\n')) piece.lines = new RegExp(words.join('\\n *') + end);
    return words.map((word) => word && margin + word).join('\n') + mark + '\n'.repeat(breaks);
  }

  /** The text with its secrets, and which those are. */
  restore(text: string): { text: string; pieces: Piece[] } {
    const pieces = new Set<Piece>();
    const word = new RegExp(`("?)${this.#prefix}(\\d+)z("?)( #(?=\\n|$))?`, 'g');
    const restored = text.replace(word, (whole, open: string, index: string, close: string, mark?: string) => {
      const standIn = this.#all[Number(index)];
      if (!standIn) return whole;
      pieces.add(standIn.piece);
      const kept = standIn.piece.lines?.source.includes(`${index}z${BLOCK_MARK}`) ? '' : (mark ?? '');
      return (standIn.quoted && open && close ? standIn.quoted : open + standIn.text + close) + kept;
    });
    return { text: restored, pieces: [...pieces] };
  }

  #add(standIn: StandIn): string {
    return `${this.#prefix}${this.#all.push(standIn) - 1}z`;
  }
}

/**
 * Tells for each map or list that json or yaml printed whether it is text inside a value, or part of the manifest's
 * structure. A tag is put before each: YAML drops it from a structure, and keeps it in a text.
 */
function collectionsInText(render: RenderWith, prefix: string): (index: number) => boolean {
  let count = 0;
  const tagged = render((text, secret, _place, layout) =>
    secret && layout?.form === 'collection' ? text.replace(/^ *(?:- )*/, `$&!${prefix}${count++}z `) : text,
  );
  const read = count > 0 ? JSON.stringify(valuesOf(tagged) ?? []) : '';
  return (index) => read.includes(`${prefix}${index}z`);
}

function changedPieces(standIns: StandIns, expected: unknown, actual: unknown, isBase64 = false): Piece[] {
  if (Array.isArray(expected))
    return expected.flatMap((item, index) => changedPieces(standIns, item, at(actual, index)));
  if (isRecord(expected)) {
    return Object.entries(expected).flatMap(([written, item]) => {
      const { text: key, pieces } = standIns.restore(written);
      if (pieces.length > 0 && at(actual, key) === undefined) return pieces;
      const isData = key === 'data' && expected.kind === 'Secret';
      return changedPieces(standIns, item, at(actual, key), isBase64 || isData);
    });
  }
  if (typeof expected !== 'string') return [];
  const { text, pieces } = standIns.restore(expected);
  const read = typeof actual === 'number' || typeof actual === 'boolean' ? String(actual) : actual;
  // White space around base64 means nothing, and most programs that print it add a line break.
  if (isBase64 && typeof read === 'string' && read.trim() === text.trim()) return [];
  return text === read ? pieces.filter(({ lines }) => lines?.test(expected) === false) : pieces;
}

/** Where the template prints a secret that YAML does not read as it is. `real` is its text with the secrets. */
export function changedSecrets(real: string, render: RenderWith): Place[] {
  let prefix = 'standin';
  while (real.includes(prefix)) prefix += 'x';
  const standIns = new StandIns(prefix);
  let collections = 0;
  const isInText = collectionsInText(render, prefix);
  const printer: Printer = (text, secret, place, layout = {}) => {
    if (!secret) return text;
    // The helper has quoted whatever needs it in a structure.
    if (layout.form === 'collection' && !isInText(collections++)) return text;
    return standIns.print(text, place(), layout);
  };
  const expected = valuesOf(render(printer));
  // The real text then only parses because a secret's own characters act as YAML.
  if (!expected) return standIns.suspects;
  return [...new Set(changedPieces(standIns, expected, valuesOf(real)).map(({ place }) => place))];
}
