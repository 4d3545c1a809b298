import { readFileSync } from 'node:fs';
import type { Command, Option } from 'commander';
import { messageOf, UserError } from '../lib/errors.ts';
import { didYouMean } from '../stack/nearest.ts';
import { formatPlace } from '../stack/problem.ts';
import type { Flags } from './flags.ts';
import { OPTIONS } from './options.ts';

interface Setting {
  readonly values: readonly string[];
  /** Where it was given, for an error. */
  readonly origin: string;
}

/** Here an empty value has a meaning, or gets an error of its own. */
const MAY_BE_EMPTY: ReadonlySet<string> = new Set(['ref', 'path', 'reason', 'nodes', 'to']);

/** The command line wins over TRUEUP_* variables, which win over the --config file. */
export async function resolveFlags(command: Command, env: NodeJS.ProcessEnv): Promise<Flags> {
  const flags: Record<string, unknown> = command.optsWithGlobals();
  const options = [...command.options, ...(command.parent?.options ?? [])];
  refuseEmpty(command, options, flags);
  const file = (flags.config as string | undefined) ?? env.TRUEUP_CONFIG;
  const fromFile = file ? await readSettings(file) : new Map<string, Setting>();
  const setting = (name: string): Setting | undefined => {
    const variable = `TRUEUP_${name.toUpperCase().replaceAll('-', '_')}`;
    return env[variable] ? { values: [env[variable]], origin: variable } : fromFile.get(name);
  };
  for (const option of options) {
    const name = option.attributeName();
    const found =
      name === 'version' || command.getOptionValueSourceWithGlobals(name) === 'cli'
        ? undefined
        : setting(option.name());
    if (found) flags[name] = parse(option, found);
  }
  const positional = command.registeredArguments[0]?.name() === 'source' ? command.args[0] : undefined;
  return { ...flags, source: positional ?? setting('source')?.values[0] } as unknown as Flags;
}

/** It is mostly a shell variable that was not set. A default in its place could mean another cluster or source. */
function refuseEmpty(command: Command, options: readonly Option[], flags: Record<string, unknown>): void {
  const isEmpty = (value: unknown): boolean => [value].flat().some((each) => typeof each === 'string' && !each.trim());
  const option = options.find((each) => !MAY_BE_EMPTY.has(each.name()) && isEmpty(flags[each.attributeName()]));
  const argument = command.registeredArguments.find((_, index) => isEmpty(command.processedArgs[index]));
  const subject = option ? `The value of ${option.long}` : argument && `The argument <${argument.name()}>`;
  if (subject) throw new UserError(`${subject} is empty. If it comes from a shell variable, check that it is set.`);
}

function parse(option: Option, { values, origin }: Setting): unknown {
  try {
    if (option.required)
      return values.reduce<unknown>((earlier, text) => option.parseArg?.(text, earlier) ?? text, undefined);
    // Merely being set must not count as yes: TRUEUP_ALLOW_PRUNE=false means no.
    const word = values.join().toLowerCase();
    if (!['true', 'yes', '1', 'false', 'no', '0'].includes(word)) throw new Error('Write true or false.');
    return ['true', 'yes', '1'].includes(word) !== option.negate;
  } catch (error) {
    throw new UserError(`${origin}: "${values.join(',')}" is not valid for ${option.long}. ${messageOf(error)}`);
  }
}

async function readSettings(file: string): Promise<Map<string, Setting>> {
  const [{ decodeText }, { isMap, parseYaml }] = await Promise.all([
    import('../stack/text.ts'),
    import('../stack/yaml.ts'),
  ]);
  let bytes: Buffer;
  try {
    bytes = readFileSync(file);
  } catch (error) {
    throw new UserError(`Cannot read the config file: ${messageOf(error)}. Check --config and TRUEUP_CONFIG.`);
  }
  const [document] = parseYaml(decodeText(bytes, file), file, 'config');
  if (!document) return new Map();
  if (!isMap(document.value)) throw new UserError(`${file}: write one flag on each line, as in "interval: 30s".`);
  const known = ['source', ...Object.values(OPTIONS).map((create) => create().name())];
  const entries = Object.entries(document.value).flatMap(([key, value]) => {
    const name = key.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);
    const origin = formatPlace(document.placeOf([key]));
    if (!known.includes(name)) throw new UserError(`${origin}  ${key}: unknown key.${didYouMean(name, known)}`);
    if (isMap(value)) throw new UserError(`${origin}  ${key}: write a single value, or a list.`);
    return value === null ? [] : [[name, { values: [value].flat().map(String), origin }] as const];
  });
  return new Map(entries);
}
