import { cpSync, rmSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { kubeClient } from '../kube.ts';
import { uniqueName } from '../scenario.ts';
import { compareRelease } from './compare-release.ts';
import { Faults, NO_CASE } from './each-case.ts';
import { helmAt } from './helm.ts';
import { isHookRun, watchHookRuns } from './hooks.ts';
import { judgeStep } from './judge-step.ts';
import { discover, isBuiltIn, readDeployed } from './live.ts';
import { trueupSide } from './trueup.ts';

export interface ChartCase {
  /** Also the name of its release and of its component. */
  name: string;
  title: string;
  /** The chart's folder, and the text of a values file. */
  steps: { chart: string; values: string }[];
  /** Secrets that the chart's containers would make, if the sandbox ran any. */
  secrets?: object[];
}

/** One side's place: a namespace for all cases, or else a whole cluster, with a namespace for each. */
async function prepare(cases: ChartCase[], kubeconfig: string, namespace?: string) {
  const kube = kubeClient(kubeconfig, 'default');
  const namespaceOf = (name: string) => namespace ?? name;
  for (const name of new Set(cases.map((each) => namespaceOf(each.name))))
    await kube.create('namespaces', { metadata: { name } });
  for (const { name, secrets = [] } of cases)
    for (const secret of secrets) await kube.create(`/api/v1/namespaces/${namespaceOf(name)}/secrets`, secret);
  const takeRuns = await watchHookRuns(kube, namespace);

  function caseOf({ metadata }) {
    const stated = metadata.labels?.['trueup.dev/component'] ?? metadata.annotations?.['meta.helm.sh/release-name'];
    const guess = () => cases.find(({ name }) => name === metadata.namespace || metadata.name.startsWith(name));
    return stated ?? guess()?.name;
  }

  // In a shared cluster the custom kinds are those of other tests.
  const builtIn = namespace && (await discover(kube, isBuiltIn));

  async function read() {
    const kinds = builtIn || (await discover(kube));
    const objects = new Map([...(await readDeployed(kube, kinds, namespace))].filter(([, each]) => !isHookRun(each)));
    return { namespace, objects, runs: takeRuns() };
  }
  return { namespaceOf, caseOf, read };
}

function componentOf({ name }: ChartCase, { chart, values }, trueup, namespace: string) {
  const folder = join(trueup.folder, 'charts', name);
  rmSync(folder, { recursive: true, force: true });
  cpSync(chart, folder, { recursive: true, dereference: true });
  return {
    [`components/${name}/component.yaml`]: { helm: { chart: `/charts/${name}`, namespace, values: ['chart.yaml'] } },
    [`components/${name}/chart.yaml`]: values,
  };
}

/**
 * Takes the cases through `helm upgrade --install` and through `trueup sync`, which renders with the same Helm. With
 * one kubeconfig for both, each side gets a namespace; with two, a cluster, and cluster-scoped objects count too.
 */
export async function compareCharts(
  cases: ChartCase[],
  options: {
    program: string;
    kubeconfigs: [helm: string, trueup: string];
    timeout?: string;
    quietAfterEachStep?: boolean;
  },
) {
  const { program, kubeconfigs, timeout, quietAfterEachStep } = options;
  const helm = helmAt(program, kubeconfigs[0]);
  const env = { PATH: dirname(program) + delimiter + process.env.PATH };
  const trueup = trueupSide({ kubeconfig: kubeconfigs[1], env, timeout });
  const shared = kubeconfigs[0] === kubeconfigs[1];
  const helmPlace = await prepare(cases, kubeconfigs[0], shared ? uniqueName() : undefined);
  const trueupPlace = await prepare(cases, kubeconfigs[1], shared ? trueup.namespace : undefined);
  // trueup would make its stack's namespace, for which Helm has no counterpart.
  if (!shared) await trueup.kube.create('namespaces', { metadata: { name: trueup.namespace } });
  const faults = new Faults();
  const earlier = new Map();

  for (let step = 0; cases.some(({ steps }) => steps[step]); step += 1) {
    const due = cases.filter(({ name, steps }) => steps[step] && !faults.has(name));
    const releases = new Map();
    const files = {};
    for (const each of due) {
      const release = { name: each.name, namespace: helmPlace.namespaceOf(each.name), ...each.steps[step] };
      const { error, hooks } = await helm.upgrade(release);
      if (error) {
        faults.add(each.name, step, [`Helm itself fails: ${error}`]);
        continue;
      }
      releases.set(each.name, { hooks, render: () => helm.template(release) });
      Object.assign(files, componentOf(each, each.steps[step], trueup, trueupPlace.namespaceOf(each.name)));
    }
    const ill = await trueup.deploy(files);
    const sides = [await helmPlace.read(), await trueupPlace.read()];
    // Helm does not mark the CRDs of crds/ or its hooks, so an object goes by trueup's label where there is one.
    const ownerOf = (object, key?: string) => helmPlace.caseOf(sides[1].objects.get(key) ?? object) ?? NO_CASE;
    const found = [];
    for (const [name, release] of [...releases, [NO_CASE, { hooks: [], render: async () => [] }]]) {
      if (ill.has(name)) continue;
      const [theirs, ours] = sides.map(({ namespace, objects, runs }) => ({
        namespace,
        objects: new Map([...objects].filter(([key, object]) => ownerOf(object, key) === name)),
        runs: runs.filter((run) => ownerOf(run) === name),
      }));
      const now = { ...release, ...theirs };
      for (const fault of await compareRelease(now, ours, earlier.get(name))) found.push([name, fault]);
      earlier.set(name, now);
    }
    // Each sync renders every chart again, which is most of the cost.
    const isLast = cases.every(({ steps }) => !steps[step + 1]);
    judgeStep(faults, step, { ill, found, again: isLast || quietAfterEachStep ? await trueup.syncAgain() : undefined });
  }
  return faults;
}
