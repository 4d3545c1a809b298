import type { Argument, Command, Option } from 'commander';
import type { CommandSpec } from './command-spec.ts';
import { type Completable, type Flag, SCRIPTS, type Values } from './completion-scripts.ts';
import type { Action } from './flags.ts';
import { formatsOf, grammarOf } from './grammar.ts';
import { print } from './terminal.ts';

/** The scripts hold the whole table, so that Tab starts no process and reaches no cluster. */
export function completionOf(specs: readonly CommandSpec[]): Action {
  return async (_flags, [shell]) => {
    const program = grammarOf(specs);
    const commands = program.commands.map((command, index) => completable(command, formatsOf(specs[index])));
    const help: Completable = {
      name: 'help',
      summary: "show a command's flags and examples",
      flags: [],
      argument: commands.map(({ name }) => name),
    };
    print(SCRIPTS[shell as keyof typeof SCRIPTS](completable(program, formatsOf(undefined)), [...commands, help]));
    return 0;
  };
}

function completable(command: Command, formats: readonly string[]): Completable {
  const help = command.createHelp();
  const [argument] = command.registeredArguments;
  return {
    name: command.name(),
    summary: command.description(),
    flags: [...help.visibleOptions(command), ...help.visibleGlobalOptions(command)].map((option) =>
      flagOf(option, formats),
    ),
    argument: argument ? valuesOf(argument, argument.name()) : [],
  };
}

function flagOf(option: Option, formats: readonly string[]): Flag {
  const names = [option.short, option.long].filter((name) => name !== undefined);
  if (option.long === '--output') return { names, summary: 'the format of the result', values: formats };
  const placeholder = /<(\w*)/.exec(option.flags)?.[1];
  return {
    names,
    summary: option.description,
    values: placeholder === undefined ? undefined : valuesOf(option, placeholder),
  };
}

function valuesOf({ argChoices }: Option | Argument, placeholder: string): Values {
  if (placeholder === 'file' || placeholder === 'source') return 'files';
  return placeholder === 'folder' || placeholder === 'dir' ? 'folders' : (argChoices ?? []);
}
