import Handlebars from 'handlebars';
import { messageOf, UserError } from '../../lib/errors.ts';
import { numberAt } from '../../lib/json.ts';
import { formatBytes, LIMITS } from '../../stack/limits.ts';
import { type Place, ProblemError } from '../../stack/problem.ts';
import { checkDepth } from './budget.ts';
import type { Program, Source } from './syntax.ts';

interface Lexer {
  yy: object;
  readonly yytext: string;
  /** From 0. */
  readonly yylineno: number;
  setInput(text: string): void;
  lex(): number | string;
}

/** Handlebars exports its parser, but has no typings for it. */
const { Parser } = Handlebars as unknown as { Parser: { lexer: Lexer; terminals_: Record<number | string, string> } };

/** A block or a bracket that is not closed yet. */
interface Opening {
  readonly token: string;
  readonly line: number;
  name?: string;
}

const OPENING = /^OPEN_(BLOCK|INVERSE|INVERSE_CHAIN|PARTIAL_BLOCK|SEXPR)$/;
const INVALID =
  'this is not a valid Handlebars expression. Check its braces, quotes and brackets. To keep a {{ as text, write \\{{.';

export function parseTemplate({ text, place }: Source): Program {
  let unclosed: Opening | undefined;
  try {
    checkText(text);
    unclosed = scan(text).findLast(({ token }) => token === 'OPEN_BLOCK');
    return Handlebars.parse(text) as unknown as Program;
  } catch (error) {
    const [message, line = 1] = explain(error, unclosed);
    throw new ProblemError({ place: lineOf(place, line), message });
  }
}

function lineOf(start: Place, line: number): Place {
  return line === 1 && start.line !== undefined ? start : { file: start.file, line: (start.line ?? 1) + line - 1 };
}

function checkText(text: string): void {
  if (text.length > LIMITS.templateBytes) {
    throw new UserError(`the template is over the limit of ${formatBytes(LIMITS.templateBytes)}. Split it.`);
  }
  if (text.split(/\{\{~?!--/, LIMITS.templateComments + 2).length > LIMITS.templateComments + 1) {
    throw new UserError(`the template has more than ${LIMITS.templateComments} {{!-- comments. Write {{! for them.`);
  }
}

/** Checks the limits before the parser runs, as its time grows with the square of the depth. Gives what stays open. */
function scan(text: string): Opening[] {
  const lexer = Object.create(Parser.lexer) as Lexer;
  lexer.yy = {};
  lexer.setInput(text);
  const open: Opening[] = [];
  for (let count = 0; count <= LIMITS.templateTokens; count++) {
    const token = Parser.terminals_[lexer.lex()];
    if (token === undefined || token === 'EOF' || token === 'INVALID') return open;
    const last = open.at(-1);
    if (token === 'ID' && last) last.name ??= lexer.yytext;
    if (OPENING.test(token)) checkDepth(open.push({ token, line: lexer.yylineno + 1 }));
    if (token === 'CLOSE_SEXPR') open.pop();
    // One closing tag ends a block and every `else if` chained to it.
    if (token === 'OPEN_ENDBLOCK') open.splice(open.findLastIndex((opening) => opening.token !== 'OPEN_INVERSE_CHAIN'));
  }
  throw new UserError(
    `the template's expressions have more than ${LIMITS.templateTokens} names, values and brackets. Split it, or use a loop.`,
  );
}

/** The parser's own message quotes the text around the fault, which may be a secret. */
function explain(error: unknown, unclosed: Opening | undefined): [message: string, line?: number | undefined] {
  const message = messageOf(error);
  if (error instanceof UserError) return [message];
  if (unclosed && message.endsWith("got 'EOF'")) {
    return [`{{#${unclosed.name}}} is never closed. Add {{/${unclosed.name}}}.`, unclosed.line];
  }
  const line = numberAt(error, 'lineNumber') ?? Number(/on line (\d+)/.exec(message)?.[1] ?? 1);
  const [, opened, closed] = /^(\S+) doesn't match (\S+)/.exec(message) ?? [];
  return [opened ? `{{#${opened}}} is closed by {{/${closed}}}. Close it with {{/${opened}}}.` : INVALID, line];
}
