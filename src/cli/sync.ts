import { UserError } from '../lib/errors.ts';
import { Renderer } from '../render/renderer.ts';
import type { Flags } from './flags.ts';
import { type Display, withDisplay } from './live.ts';
import { originOf, rendererOptions } from './offline.ts';
import { askerOf, asWriter, syncOptionsOf, withStack } from './online.ts';
import { showOutcome } from './progress.ts';

export function sync(flags: Flags): Promise<number> {
  return withDisplay((display) => syncOnce(flags, display));
}

function syncOnce(flags: Flags, display: Display): Promise<number> {
  const orders = syncOptionsOf(flags);
  return withStack(flags, (located, snapshot, source) =>
    asWriter(
      askerOf(located, flags, display.report),
      async (deployer) => {
        const { suspended, name } = deployer.session.records.stack;
        if (suspended !== undefined)
          throw new UserError(`The stack "${name}" is suspended (${suspended}). Run \`trueup resume\` first.`);
        await deployer.deploy(new Renderer(rendererOptions(flags)), snapshot, originOf(source, flags), orders);
        const { ok, status } = await deployer.outcome(orders);
        display.stop();
        return showOutcome(flags, ok, status);
      },
      (daemon) => {
        throw new UserError(
          `A daemon (${daemon}) looks after the stack "${located.place.stack}". Push to git, or run \`trueup resync\`.`,
        );
      },
    ),
  );
}
