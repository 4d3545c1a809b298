import { randomUUID } from 'node:crypto';
import { mkdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { Session } from '../controller/session.ts';
import { type KubeObject, keyRef, type ObjectKey } from '../kube/object.ts';
import { messageOf, UserError } from '../lib/errors.ts';
import { UNSEEN_SERVICE } from '../render/outputs.ts';
import { Renderer, sortedProblems } from '../render/renderer.ts';
import { ProblemError } from '../stack/problem.ts';
import type { Flags } from './flags.ts';
import { rendererOptions } from './offline.ts';
import { withStack } from './online.ts';
import { printResult } from './terminal.ts';

export function outputs(flags: Flags): Promise<number> {
  const { out } = flags;
  if (!out) throw new UserError('Name a folder for the files, as in `trueup outputs --out client`.');
  return withStack(flags, async ({ cluster, ref }, snapshot) => {
    const session = await Session.open({ cluster, ref, role: 'reader', report: () => {} });
    if (!session.records.exists) throw new UserError(`${ref.stack} is not deployed here. Run \`trueup sync\` first.`);
    const renderer = new Renderer(rendererOptions(flags));
    const stack = await session.render(renderer, snapshot);
    // A broken component is not deployed as git has it, so what git says of it may not hold.
    if (stack.broken.size > 0) throw new ProblemError(...sortedProblems([...stack.broken.values()].flat()));
    const [ungenerated] = session.passwords.missing(stack.passwords);
    if (ungenerated)
      throw new UserError(`The password ${ungenerated} is not generated yet. Run \`trueup sync\` first.`);
    const files = await resolved(renderer, session);
    if (files.size === 0)
      throw new UserError(
        'The stack has no outputs. Add them to trueup.yaml, as in "outputs: {app.env: app.env.hbs}".',
      );
    const written = [...files].map(([name, content]) => writePrivately(join(out, name), content));
    printResult(flags, { files: written }, () => written.join('\n'));
    return 0;
  });
}

/** Renders until every Service that the templates ask for has been looked up. */
async function resolved(renderer: Renderer, { cluster, nodes }: Session): Promise<Map<string, Buffer>> {
  const known = new Map<ObjectKey, KubeObject | undefined>();
  for (;;) {
    const unknown = new Set<ObjectKey>();
    const files = await renderer.outputs(await nodes.list(), (key) => {
      if (known.has(key)) return known.get(key);
      unknown.add(key);
      return UNSEEN_SERVICE;
    });
    if (unknown.size === 0) return files;
    await Promise.all([...unknown].map(async (key) => known.set(key, await cluster.get(keyRef(key, 'v1')))));
  }
}

/** By a rename, so that neither an older file's wider mode nor a symlink in its place ever gets the secrets. */
function writePrivately(file: string, content: Buffer): string {
  const draft = join(dirname(file), `.trueup-${randomUUID()}`);
  try {
    mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
    try {
      writeFileSync(draft, content, { mode: 0o600, flag: 'wx' });
      renameSync(draft, file);
    } finally {
      rmSync(draft, { force: true });
    }
  } catch (error) {
    throw new UserError(`Cannot write ${file}: ${messageOf(error)}. Give --out another folder.`);
  }
  return file;
}
