import { Limiter } from '../kube/limiter.ts';
import { plainHash } from '../lib/hash.ts';
import type { ManifestTools, ToolCall, ToolOutcome } from './call.ts';
import { runProgram, TOOL_LIMITS, type ToolLimits } from './run.ts';

const AT_ONCE = 4;
const CACHE_CHARACTERS = 64 * 1024 * 1024;
const CACHE_ENTRIES = 4096;

/** `env` is only searched for the programs: they get none of it. */
export function manifestTools(env: NodeJS.ProcessEnv = process.env, limits: ToolLimits = TOOL_LIMITS): ManifestTools {
  const limiter = new Limiter(AT_ONCE);
  // In the order of last use. It stays in memory, because what a chart prints may hold secrets.
  const cache = new Map<string, ToolOutcome>();
  let characters = 0;

  const remember = (key: string, outcome: ToolOutcome): void => {
    if (!cache.delete(key)) characters += sizeOf(outcome);
    cache.set(key, outcome);
    for (const [oldest, dropped] of cache) {
      if (characters <= CACHE_CHARACTERS && cache.size <= CACHE_ENTRIES) break;
      cache.delete(oldest);
      characters -= sizeOf(dropped);
    }
  };

  return {
    async run(call: ToolCall): Promise<ToolOutcome> {
      const key = plainHash({ ...call, files: call.files.map(({ path, id }) => [path, id]) });
      const outcome = cache.get(key) ?? (await limiter.run(() => runProgram(call, env, limits)));
      // A program may be installed later, and a busy machine may calm down.
      if (outcome.outcome !== 'refused') remember(key, cache.get(key) ?? outcome);
      return outcome;
    },
  };
}

function sizeOf(outcome: ToolOutcome): number {
  return outcome.outcome === 'built' ? outcome.text.length : 0;
}
