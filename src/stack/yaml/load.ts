import { type EventType, loadAll, type State, YAMLException } from 'js-yaml';
import { LIMITS } from '../limits.ts';
import { ProblemError } from '../problem.ts';
import { explain } from './explain.ts';
import { readingSchema, type YamlMode } from './schema.ts';
import type { Segment, YamlSource } from './source.ts';
import { isMisread, ODD_SPACE } from './spaces.ts';

export type Listener = (event: EventType, state: State) => void;

/** The documents of a segment as js-yaml gives them: aliases are shared, and merge keys are not merged yet. */
export function load(
  source: YamlSource,
  segment: Segment,
  mode: YamlMode,
  listener: Listener,
  lastKeyWins = false,
): unknown[] {
  const open: number[] = [];
  const follow: Listener = (event, state) => {
    if (event === 'open') open.push(segment.start + state.position);
    else if (isMisread(state))
      throw new ProblemError({ place: source.placeAt(source.skipBlank(open.at(-1) ?? 0)), message: ODD_SPACE });
    else open.pop();
    listener(event, state);
  };
  const options = { schema: readingSchema(mode), listener: follow, json: lastKeyWins, maxDepth: LIMITS.yamlDepth };
  try {
    return loadAll(source.text.slice(segment.start, segment.end), null, options);
  } catch (error) {
    if (!(error instanceof YAMLException)) throw error;
    throw new ProblemError(explain(error.reason, source, segment.start + error.mark.position, open));
  }
}
