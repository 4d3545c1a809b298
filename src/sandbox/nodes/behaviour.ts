import { load } from 'js-yaml';
import { z } from 'zod';
import type { KubeObject } from '../../kube/object.ts';
import { messageOf } from '../../lib/errors.ts';
import { recordAt } from '../../lib/json.ts';
import { PREFIX } from './controller.ts';

export const RULES_LABEL = `${PREFIX}rules`;

const PLAYS = ['healthy', 'unready', 'crash', 'unpullable', 'fail', 'hold'] as const;
const DAY_MS = 86_400_000;
const SLOW_MS = 5000;

const milliseconds = z.coerce.number().min(0).max(DAY_MS);
const behaviourSchema = z.strictObject({
  play: z.enum(PLAYS),
  startMs: milliseconds,
  runMs: milliseconds,
  stopMs: milliseconds,
  exitCode: z.coerce.number().int().min(1).max(255),
  log: z.string(),
  syncMs: milliseconds,
  execMs: milliseconds,
  execExitCode: z.coerce.number().int().min(0).max(255),
  execOutput: z.string(),
});
const ruleSchema = behaviourSchema.extend({ labels: z.record(z.string(), z.string()), image: z.string() }).partial();

export type Behaviour = z.infer<typeof behaviourSchema>;
export type Rule = z.infer<typeof ruleSchema>;

/** Rules in rising order of precedence, or what is wrong with them. */
export type Script =
  { readonly kind: 'rules'; readonly rules: readonly Rule[] } | { readonly kind: 'invalid'; readonly message: string };

const DEFAULTS: Behaviour = {
  play: 'healthy',
  startMs: 100,
  runMs: 100,
  stopMs: 100,
  exitCode: 1,
  log: '',
  syncMs: 0,
  execMs: 0,
  execExitCode: 0,
  execOutput: '',
};

/** Undoes what any word in an image's tag would play. Real tags, such as `fix-crash-2`, are no stage directions. */
export const IGNORE_TAGS: Rule = { image: '', play: DEFAULTS.play, startMs: DEFAULTS.startMs, stopMs: DEFAULTS.stopMs };

/** Each key of the ConfigMap holds a list of rules. */
export function rulesIn(configMap: KubeObject): Script {
  const entries = Object.entries(recordAt(configMap, 'data') ?? {});
  return joinScripts(
    entries.map(([key, text]) =>
      readScript(`ConfigMap ${configMap.metadata.name}, key ${key}`, () =>
        z.array(ruleSchema).parse(load(String(text)) ?? []),
      ),
    ),
  );
}

export function annotationsOf(pod: KubeObject): Script {
  const settings = Object.entries(pod.metadata.annotations ?? {})
    .filter(([key]) => key.startsWith(PREFIX))
    .map(([key, value]) => [key.slice(PREFIX.length), value]);
  if (settings.length === 0) return { kind: 'rules', rules: [] };
  return readScript(`${PREFIX} annotations`, () => [ruleSchema.parse(Object.fromEntries(settings))]);
}

export function joinScripts(scripts: readonly Script[]): Script {
  const rules = scripts.flatMap((script) => (script.kind === 'rules' ? script.rules : []));
  return scripts.find((script) => script.kind === 'invalid') ?? { kind: 'rules', rules };
}

function readScript(place: string, read: () => Rule[]): Script {
  try {
    return { kind: 'rules', rules: read() };
  } catch (error) {
    const issues = error instanceof z.ZodError ? error.issues : [{ path: [], message: messageOf(error) }];
    const causes = issues.map(({ path, message }) => (path.length > 0 ? `${path.join('.')}: ${message}` : message));
    return { kind: 'invalid', message: `sandbox: ${place}: ${causes.join('; ')}` };
  }
}

export interface Subject {
  readonly labels: Readonly<Record<string, string>>;
  readonly image: string;
  /** An init container follows only its image's tag and the rules that name its image. */
  readonly init: boolean;
}

export function behaviourOf(subject: Subject, rules: readonly Rule[]): Behaviour {
  const behaviour = { ...DEFAULTS, ...fromTag(subject.image) };
  for (const { labels = {}, image, ...settings } of rules) {
    const labelsMatch = Object.entries(labels).every(([key, value]) => subject.labels[key] === value);
    const imageMatches = image === undefined ? !subject.init : subject.image.includes(image);
    if (labelsMatch && imageMatches) Object.assign(behaviour, settings);
  }
  return behaviour;
}

export function fromTag(image: string): Partial<Behaviour> {
  const words = /:([^:/]+)$/.exec(image.replace(/@.*/, ''))?.[1]?.split(/[-_.]/) ?? [];
  const play = PLAYS.find((word) => words.includes(word));
  return { ...(play && { play }), ...(words.includes('slow') && { startMs: SLOW_MS, stopMs: SLOW_MS }) };
}
