import { clip } from '../../lib/text.ts';
import { oneLine, visible } from './lines.ts';

// The only ways for a repository's text to get into Markdown. In code, a forge sees no markup, mention or reference.

const LONGEST_SPAN = 300;

/** A backtick becomes a look-alike, since parsers differ on how long a run of them may delimit a span. */
export function code(text: string): string {
  const inside = clip(oneLine(text), LONGEST_SPAN).replaceAll('`', 'ˋ').trim();
  return inside && `\`${inside}\``;
}

/** For a line of HTML, where a span is not parsed. */
export function htmlCode(text: string): string {
  const escaped = clip(oneLine(text), LONGEST_SPAN).replace(/[^\w .,:/→…-]/gu, (found) => `&#${found.codePointAt(0)};`);
  return `<code>${escaped}</code>`;
}

/** With four columns in front, no text can close a fence, or start a line as one of GitLab's quick actions does. */
export function fenceLine(mark: '+' | '-' | '!' | ' ', text: string): string {
  return `${mark}   ${visible(text)}`;
}

/** `lines` come from `fenceLine`. */
export function fence(language: 'diff' | 'text', lines: readonly string[]): string {
  return [`\`\`\`${language}`, ...lines, '```'].join('\n');
}
