import { LRUCache } from 'lru-cache';
import PQueue from 'p-queue';
import { plainHash } from '../lib/hash.ts';
import type { ManifestTools, ToolCall, ToolOutcome } from './call.ts';
import { runProgram, TOOL_LIMITS, type ToolLimits } from './run.ts';

const AT_ONCE = 4;
const CACHE_CHARACTERS = 64 * 1024 * 1024;
const CACHE_ENTRIES = 4096;

/** `env` is only searched for the programs: they get none of it. */
export function manifestTools(env: NodeJS.ProcessEnv, limits: ToolLimits = TOOL_LIMITS): ManifestTools {
  const queue = new PQueue({ concurrency: AT_ONCE });
  // It stays in memory, because what a chart prints may hold secrets.
  const cache = new LRUCache<string, ToolOutcome>({
    max: CACHE_ENTRIES,
    maxSize: CACHE_CHARACTERS,
    sizeCalculation: sizeOf,
  });

  return {
    async run(call: ToolCall): Promise<ToolOutcome> {
      const key = plainHash({ ...call, files: call.files.map(({ path, id }) => [path, id]) });
      const outcome = cache.get(key) ?? (await queue.add(() => runProgram(call, env, limits)));
      // A program may be installed later, and a busy machine may calm down.
      if (outcome.outcome !== 'refused') cache.set(key, outcome);
      return outcome;
    },
  };
}

function sizeOf(outcome: ToolOutcome): number {
  if (outcome.outcome === 'refused') return 1;
  return 1 + (outcome.outcome === 'built' ? outcome.text : outcome.complaint).length;
}
