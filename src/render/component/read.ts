import { groupKind } from '../../kube/object.ts';
import { isServiceKind } from '../../kube/workload.ts';
import { UserError } from '../../lib/errors.ts';
import { childPath } from '../../lib/files.ts';
import { emptiedComponent, strayFiles } from '../../stack/layout.ts';
import type { Problem } from '../../stack/problem.ts';
import { emptyConfig, findYaml, isHidden, noteIn, parseConfig, readText, relativeTo } from '../../stack/repository.ts';
import { type Locate, problemAt } from '../../stack/schema/check.ts';
import type { ComponentSpec } from '../../stack/schema/component.ts';
import { DNS_LABEL, DNS_LABEL_RULE } from '../../stack/schema/scalars.ts';
import { listEnvironments } from '../../stack/settings.ts';
import { excludeTest, type PathTest } from '../manifest/exclude.ts';
import { excluder, type Gathered, gathered, gatherManifests, together, withoutRepeats } from '../manifest/gather.ts';
import { type Hook, sortHooks } from '../manifest/hooks.ts';
import { checkObjectNames } from '../manifest/names.ts';
import type { Manifest } from '../manifest/objects.ts';
import { type Unread, unreadFile } from '../unreadable.ts';
import { type DeclaredPassword, type Definition, MAKES_CREDENTIALS, readDefinition } from './definition.ts';
import { candidatePaths, readRelease } from './helm.ts';
import { type Member, membersOf } from './members.ts';
import type { ComponentScope, CredentialUse } from './scope.ts';

/** A component's files, rendered and checked by themselves. */
export interface ReadComponent {
  readonly name: string;
  /** Its component.yaml, whether or not there is one. */
  readonly file: string;
  readonly enabled: boolean;
  readonly spec: ComponentSpec;
  readonly members: readonly Member[];
  readonly manifests: readonly Manifest[];
  readonly hooks: readonly Hook[];
  readonly problems: readonly Problem[];
  readonly warnings: readonly Problem[];
  readonly unread: readonly Unread[];
  /** With a component.yaml that cannot be read in full: the passwords and streams that it may name. */
  readonly unreadCredentials: Unread | undefined;
  readonly passwords: readonly DeclaredPassword[];
  readonly credentials: readonly CredentialUse[];
  readonly asksServices: boolean;
  readonly asksStreams: boolean;
  readonly usesNodes: boolean;
  readonly usesApis: boolean;
}

const NOTHING: Gathered = together([]);
const MAKES_NAMES = /^(manifests|helm):|^ {0,4}["'][^"'\n]*\{\{.*["']:|^(services|jobs):.*\{\{/m;

function finish(
  scope: ComponentScope,
  file: string,
  definition: Definition,
  found: Gathered,
  unreadCredentials?: Unread,
): ReadComponent {
  const { component: name, asksServices, usesNodes, usesApis } = scope;
  const { enabled, spec, units, passwords } = definition;
  const ofUnits = units.flatMap((unit) => (unit.enabled ? unit.problems : []));
  const { manifests, hooks, problems, warnings } = sortHooks(withoutRepeats(found.manifests));
  const names = checkObjectNames(manifests, hooks);
  const workloads = manifests.filter(({ object }) => isServiceKind(groupKind(object)));
  return {
    name,
    file,
    enabled,
    spec,
    members: membersOf(name, enabled, units, workloads),
    manifests,
    hooks,
    warnings: enabled
      ? [...(definition.warnings ?? []), ...(found.warnings ?? []), ...warnings, ...names.warnings]
      : [],
    problems: enabled ? [...definition.problems, ...ofUnits, ...found.problems, ...problems, ...names.problems] : [],
    unread: found.unread,
    unreadCredentials,
    passwords,
    credentials: scope.credentials,
    asksServices,
    asksStreams: scope.streamQuestions > 0,
    usesNodes,
    usesApis,
  };
}

/** A folder with no trueup.yaml. */
export async function readPlainFolder(scope: ComponentScope): Promise<ReadComponent> {
  const { snapshot, exclude } = scope.sources;
  const found = await gatherManifests(scope, snapshot.root, excluder(exclude, [snapshot.root]));
  return finish(
    scope,
    snapshot.root || '.',
    { enabled: true, spec: {}, units: [], passwords: [], isComplete: true, problems: [] },
    found,
  );
}

function manifestFolder(scope: ComponentScope, folder: string, written: string, locate: Locate): string | Problem {
  const paths = candidatePaths(scope, folder, written);
  const found = paths.find((path) => scope.ask('folderId', path) !== undefined);
  const cause =
    paths[0] === undefined ? `"${written}" leads out of the repository.` : `there is no folder ${paths[0]}.`;
  return found ?? problemAt(locate, ['manifests'], `${cause} Name a folder of the repository.`);
}

function ownExcludes({ exclude = [] }: ComponentSpec, locate: Locate): PathTest[] | Problem {
  const tests: PathTest[] = [];
  try {
    for (const pattern of exclude) tests.push(excludeTest(pattern));
    return tests;
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    return problemAt(locate, ['exclude', tests.length], error.message);
  }
}

/** What the path of another environment's file would be for the environment that is being rendered. */
function inThisEnvironment(scope: ComponentScope, path: string): string[] {
  const { environment = '' } = scope.ask('names');
  const folder = childPath(scope.sources.snapshot.root, `components/${scope.component}`);
  const others = listEnvironments(scope.sources.snapshot);
  return others.map((other) => `${folder}/${relativeTo(folder, path).replaceAll(other, environment)}`);
}

async function readManifests(
  scope: ComponentScope,
  folder: string,
  spec: ComponentSpec,
  locate: Locate,
): Promise<Gathered> {
  const { snapshot, exclude } = scope.sources;
  const source =
    spec.manifests === undefined ? `${folder}/manifests` : manifestFolder(scope, folder, spec.manifests, locate);
  if (typeof source !== 'string') return gathered([], [source], []);
  const own = ownExcludes(spec, locate);
  if (!Array.isArray(own)) return gathered([], [own], []);
  const helm =
    spec.helm ??
    (snapshot.file(`${folder}/Chart.yaml`) && !excluder([...own, ...exclude], [folder])(`${folder}/Chart.yaml`)
      ? { chart: '.' }
      : undefined);
  const release = helm ? await readRelease(scope, folder, helm, locate) : NOTHING;
  const isExcluded = excluder([...own, ...exclude], [source, folder, snapshot.root]);
  const isOwn = (path: string): boolean =>
    /^(files\/|(component|values)\.ya?ml$)/.test(relativeTo(folder, path)) && path.startsWith(`${folder}/`);
  // The folders beside a chosen one are its alternatives, such as the overlays of other environments.
  const isAlternative = (path: string): boolean =>
    spec.manifests !== undefined && /^(?!manifests\/).*\//.test(relativeTo(folder, path));
  const isInside = source.startsWith(`${folder}/manifests/`);
  const isIn = ({ used }: Gathered, path: string): boolean => used.some((each) => `${path}/`.startsWith(`${each}/`));
  const files = await gatherManifests(scope, source, (path) => isOwn(path) || isExcluded(path) || isIn(release, path));
  const found = together([files, release]);
  // A program that failed may not have got to all the files that are meant for it.
  const isUnsure = release.problems.length > 0 || (files.used.length > 0 && files.problems.length > 0);
  const strays = strayFiles(
    snapshot,
    folder,
    (path) =>
      path.startsWith(`${isInside ? `${folder}/manifests` : source}/`) ||
      isHidden(relativeTo(folder, path)) ||
      isExcluded(path) ||
      isAlternative(path) ||
      isUnsure ||
      inThisEnvironment(scope, path).some((each) => release.used.includes(each)) ||
      isIn(found, path),
  );
  return { ...found, problems: [...strays, ...found.problems] };
}

export async function readComponent(scope: ComponentScope): Promise<ReadComponent> {
  const { snapshot } = scope.sources;
  const folder = childPath(snapshot.root, `components/${scope.component}`);
  const problems: Problem[] = [];
  let text: string | undefined;
  const parse = async (): Promise<ReturnType<typeof parseConfig>> => {
    const entry = findYaml(snapshot, `${folder}/component`);
    if (!entry) return emptyConfig(`${folder}/component.yaml`);
    text = await readText(snapshot, entry);
    return parseConfig(text, entry.path);
  };
  const file = (await parse().catch(noteIn(problems))) ?? emptyConfig(`${folder}/component.yaml`);
  const warnings = text === undefined || problems.length > 0 ? [] : emptiedComponent(file, text);
  const definition = await readDefinition(scope, file);
  const cause = problems[0] ?? (definition.isComplete ? undefined : definition.problems[0]);
  const unread = cause ? [unreadFile(cause.place, text, MAKES_NAMES)] : [];
  problems.push(...definition.problems);
  if (!DNS_LABEL.test(scope.component)) {
    problems.push({
      place: { file: folder },
      message: `the folder's name is not a valid component name: ${DNS_LABEL_RULE}`,
    });
  }
  const isLost = (['manifests', 'helm'] as const).some(
    (key) => file.value[key] !== undefined && file.value[key] !== null && definition.spec[key] === undefined,
  );
  // A chart must not run with a value left out, as its complaint would hide the real fault.
  const lacksValues = definition.spec.helm !== undefined && !definition.isComplete;
  const found = isLost || lacksValues ? NOTHING : await readManifests(scope, folder, definition.spec, file.locate);
  const misnamed = text === undefined ? found.problems.filter(({ place }) => !place.file.includes('/manifests/')) : [];
  const allUnread = [...unread, ...misnamed.map(({ place }) => ({ place, words: undefined })), ...found.unread];
  const hiding = cause ?? misnamed[0];
  const unreadCredentials = hiding && unreadFile(hiding.place, text, MAKES_CREDENTIALS);
  return finish(
    scope,
    file.locate([]).file,
    { ...definition, problems, warnings },
    { ...found, unread: allUnread },
    unreadCredentials,
  );
}
