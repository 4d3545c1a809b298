import { definedKind } from '../../kube/scope.ts';
import { type Problem, ProblemError } from '../../stack/problem.ts';
import { noteIn, resolvePath } from '../../stack/repository.ts';
import { type Locate, type Path, problemAt } from '../../stack/schema/check.ts';
import type { HelmSpec } from '../../stack/schema/component.ts';
import { renderChart } from '../manifest/chart.ts';
import { chartValues, readValuesFile } from '../manifest/chart-values.ts';
import { type Gathered, gathered } from '../manifest/gather.ts';
import type { Manifest } from '../manifest/objects.ts';
import type { ComponentScope } from './scope.ts';

/** Where a path of component.yaml may lead, best first. One that starts with `/` starts at the stack or the repository. */
export function candidatePaths(scope: ComponentScope, folder: string, written: string): string[] {
  const starts = written.startsWith('/') ? [scope.sources.snapshot.root, ''] : [folder];
  return starts.flatMap((start) => resolvePath(start, written) ?? []);
}

function inNamespace(manifest: Manifest, namespace: string | undefined): Manifest {
  const { object } = manifest;
  if (namespace === undefined || object.metadata.namespace) return manifest;
  return { ...manifest, object: { ...object, metadata: { ...object.metadata, namespace } } };
}

/** The objects of a component's chart. `used` has the chart's own path and those of its value files. */
export async function readRelease(
  scope: ComponentScope,
  folder: string,
  helm: HelmSpec,
  locate: Locate,
): Promise<Gathered> {
  const used: string[] = [];
  const problems: Problem[] = [];
  const warnings: Problem[] = [];
  const find = (written: string, at: Path, mayBeFolder: boolean): string => {
    const paths = candidatePaths(scope, folder, written);
    const found = paths.find((path) => scope.ask('fileId', path) ?? (mayBeFolder && scope.ask('folderId', path)));
    if (found !== undefined) {
      used.push(found);
      return found;
    }
    const cause = /^\w+:\/\//.test(written)
      ? 'nothing is downloaded. Commit a copy ("helm pull" fetches a chart), and name its path.'
      : `${paths[0] === undefined ? `"${written}" leads out of the repository` : `there is no ${paths[0]}`}. Name a path in the repository.`;
    throw new ProblemError(problemAt(locate, ['helm', ...at], cause));
  };
  const render = async (): Promise<Manifest[]> => {
    const chart = find(helm.chart ?? '', ['chart'], true);
    const layers = [helm.values ?? []].flat().map(async (layer, index) => {
      const entry = typeof layer === 'string' && scope.sources.snapshot.file(find(layer, ['values', index], false));
      return entry ? readValuesFile(scope, entry, warnings) : [layer];
    });
    const values = chartValues((await Promise.all(layers)).flat());
    const { release: name = scope.component, namespace = scope.ask('names').namespace } = helm;
    const manifests = await renderChart(scope, { chart, name, namespace, values, place: locate(['helm']) }, warnings);
    const wanted = manifests.filter(({ object }) => helm.crds !== false || !definedKind(object));
    return wanted.map((manifest) => inNamespace(manifest, helm.namespace));
  };
  return { ...gathered((await render().catch(noteIn(problems))) ?? [], problems, used), warnings };
}
