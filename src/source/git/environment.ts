import { devNull } from 'node:os';

export type Settings = readonly (readonly [key: string, value: string])[];
/** Undefined keeps a variable of the user's from git. */
export type Variables = Readonly<Record<string, string | undefined>>;

/** What one call to git needs to get into a remote. */
export interface Grant {
  readonly settings: Settings;
  readonly variables: Variables;
  readonly secrets: readonly string[];
}

/** Set when trueup is started by a git hook. They describe that repository, not ours. Traces can hold credentials. */
const NOT_INHERITED =
  /^GIT_(DIR|WORK_TREE|COMMON_DIR|INDEX_FILE|PREFIX|NAMESPACE|QUARANTINE_PATH|(ALTERNATE_)?OBJECT_DIRECTOR.*|TRACE.*|CURL_VERBOSE)$/;

const NO_PROGRAMS: Settings = [
  ['core.hooksPath', devNull],
  ['core.fsmonitor', 'false'],
];

/** The user's own environment, so that their config, helpers, agent and proxy work, but with no prompt and no hook. */
export function gitEnvironment(user: Variables, variables: Variables, settings: Settings): Record<string, string> {
  const inherited = Object.entries(user).filter(([name]) => !NOT_INHERITED.test(name));
  const wanted: Variables = {
    // Makes ssh fail where it would ask on the terminal, without replacing the user's ssh command.
    SSH_ASKPASS: 'false',
    SSH_ASKPASS_REQUIRE: 'force',
    ...Object.fromEntries(inherited),
    GIT_TERMINAL_PROMPT: '0',
    GCM_INTERACTIVE: 'never',
    GIT_NO_REPLACE_OBJECTS: '1',
    GIT_NO_LAZY_FETCH: '1',
    LC_ALL: 'C',
    ...variables,
  };
  const env = Object.fromEntries(
    Object.entries(wanted).filter((entry): entry is [string, string] => entry[1] !== undefined),
  );
  // Unlike `-c`, these do not show in a list of processes.
  let count = Number(env.GIT_CONFIG_COUNT) || 0;
  for (const [key, value] of [...NO_PROGRAMS, ...settings]) {
    env[`GIT_CONFIG_KEY_${count}`] = key;
    env[`GIT_CONFIG_VALUE_${count}`] = value;
    count += 1;
  }
  return { ...env, GIT_CONFIG_COUNT: String(count) };
}
