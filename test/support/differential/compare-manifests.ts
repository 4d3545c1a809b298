import { uniqueName } from '../scenario.ts';
import { describeDifference, differences } from './differences.ts';
import { Faults } from './each-case.ts';
import { GADGET_GROUP, installGadgets } from './gadgets.ts';
import { judgeStep } from './judge-step.ts';
import { kubectlApplier } from './kubectl.ts';
import { discover, isBuiltIn, keyOf, readDeployed } from './live.ts';
import { normalise } from './normalise.ts';
import { trueupSide } from './trueup.ts';

export interface ManifestCase {
  /** Also the name of its object and of its component. */
  name: string;
  title: string;
  /** The object, as each step states it. */
  steps: { apiVersion: string; kind: string; metadata?: object }[];
  /** kubectl applies the first step on both sides, so that trueup takes the object over in the second. */
  adopted?: boolean;
  /** A merge patch that a controller makes on both sides before the second step. */
  controller?: object;
  /** A step is left out if kubectl refuses it, or takes it only because its patch drops the invalid part. */
  mayBeRefused?: boolean;
  /** kubectl's patches may lose or leave something, so a field may also be as it is in a newly created object. */
  patchMayErr?: boolean;
}

/** Takes the cases through `kubectl apply` in one namespace, and through `trueup sync` in another. */
export async function compareManifests(cases: ManifestCase[]) {
  const trueup = trueupSide();
  const { kube } = trueup;
  const apply = kubectlApplier();
  const [reference, empty] = [uniqueName(), uniqueName()];
  for (const name of [reference, empty, trueup.namespace]) await kube.create('namespaces', { metadata: { name } });
  await installGadgets(kube);
  const kinds = (await discover(kube, (group) => isBuiltIn(group) || group === GADGET_GROUP)).filter(({ kind }) =>
    cases.some(({ steps }) => steps[0].kind === kind),
  );
  const pathOf = (object, namespace: string) => kinds.find(({ kind }) => kind === object.kind).path(namespace);
  const objectOf = ({ name, steps }, step: number) => ({ ...steps[step], metadata: { ...steps[step].metadata, name } });
  const createdAnew = (object) => kube.request('POST', `${pathOf(object, empty)}?dryRun=All`, object);
  const faults = new Faults();

  async function throughKubectl(step: number) {
    const due = [];
    for (const each of cases.filter(({ steps }) => steps[step]))
      if (!each.mayBeRefused || (await createdAnew(objectOf(each, step)).catch(() => false))) due.push(each);
    if (due.length === 0) return due;
    const { taken, stderr } = await apply(
      reference,
      due.map((each) => objectOf(each, step)),
    );
    const refused = due.filter(({ name }) => !taken.has(name));
    if (refused.some((each) => !each.mayBeRefused) || refused.length > Math.max(due.length / 2, 2))
      throw new Error(`kubectl refuses ${refused.map(({ name }) => name).join(', ')} in step ${step + 1}:\n${stderr}`);
    return due.filter(({ name }) => taken.has(name));
  }

  async function throughTrueup(due: ManifestCase[], step: number) {
    const byHand = due.filter(({ adopted }) => adopted && step === 0);
    const objects = byHand.map((each) => objectOf(each, step));
    if (objects.length > 0) await apply(trueup.namespace, objects);
    const files = due
      .filter((each) => !byHand.includes(each))
      .map((each) => [`components/${each.name}/manifests/object.yaml`, objectOf(each, step)]);
    return trueup.deploy(Object.fromEntries(files));
  }

  async function playControllers() {
    for (const { name, steps, controller } of cases.filter((each) => each.controller))
      for (const namespace of [reference, trueup.namespace])
        await kube.patch(pathOf(steps[0], namespace), name, controller, 'some-controller');
  }

  async function compare(due: ManifestCase[], step: number) {
    const [theirs, ours] = [
      await readDeployed(kube, kinds, reference),
      await readDeployed(kube, kinds, trueup.namespace),
    ];
    const found = [];
    for (const each of due) {
      const object = objectOf(each, step);
      const key = keyOf(object);
      const [expected, actual] = [theirs.get(key), ours.get(key)].map((live) => live && normalise(live));
      const mayErr = each.patchMayErr && differences(expected, actual).length > 0;
      const alternatives = mayErr ? [normalise(await createdAnew(object))] : [];
      for (const difference of differences(expected, actual, alternatives))
        found.push([each.name, describeDifference(key, 'kubectl', difference)]);
    }
    return found;
  }

  for (let step = 0; cases.some(({ steps }) => steps[step]); step += 1) {
    if (step === 1) await playControllers();
    const due = await throughKubectl(step);
    const ill = await throughTrueup(due, step);
    judgeStep(faults, step, { ill, found: await compare(due, step), again: await trueup.syncAgain() });
  }
  return faults;
}
