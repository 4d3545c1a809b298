import { Command } from 'commander';
import manifest from '../../package.json' with { type: 'json' };
import type { CommandSpec } from './command-spec.ts';
import { examplesHelp, helpLayout, ROOT_HELP } from './help.ts';
import { OPTIONS, SHARED } from './options.ts';

/** The values of `-o`. */
export function formatsOf(spec: CommandSpec | undefined): string[] {
  return ['text', 'json', ...(spec?.formats ?? [])];
}

/** The commands and flags with their help, and nothing to run. Its commands are in the order of `specs`. */
export function grammarOf(specs: readonly CommandSpec[]): Command {
  const program = new Command('trueup')
    .description('GitOps for Kubernetes that does the whole release: ordered, resumable, rolled back on failure.')
    .version(manifest.version)
    .configureHelp(helpLayout(formatsOf(undefined)))
    .showHelpAfterError('Add --help for the flags and examples.')
    .addHelpText('after', ROOT_HELP)
    .exitOverride();
  for (const name of SHARED) program.addOption(OPTIONS[name]());
  for (const spec of specs) {
    const command = program
      .command(spec.usage)
      .description(spec.summary)
      .configureHelp(helpLayout(formatsOf(spec)))
      .addHelpText('after', examplesHelp(spec.examples));
    if (spec.choices) command.registeredArguments[0]?.choices(spec.choices);
    for (const name of spec.options) command.addOption(OPTIONS[name]());
  }
  return program;
}
