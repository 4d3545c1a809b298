import { isDeepStrictEqual } from 'node:util';
import { describeDifference, differences } from './differences.ts';
import { compareHookRuns, hookEvents } from './hooks.ts';
import { keyOf } from './live.ts';
import { HOOK_COPY, normalise } from './normalise.ts';

/** Helm creates what is in crds/ once, without its mark, and never upgrades it. trueup does. */
function isUnmanagedCrd(theirs, ours) {
  const isCrd = (theirs ?? ours).kind === 'CustomResourceDefinition';
  return isCrd && !theirs?.metadata.annotations?.['meta.helm.sh/release-name'];
}

/** The places at which two renders of the chart differ, each as the object's key and a path. */
async function randomPlaces(render) {
  const [first, second] = [await render(), await render()];
  return first.flatMap((object, index) =>
    differences(normalise(object), normalise(second[index])).map(({ path }) => keyOf(object) + path),
  );
}

async function compareObjects(helm, trueup, isUpgrade: boolean) {
  const faults = [];
  let random: string[] | undefined;
  for (const key of new Set([...helm.objects.keys(), ...trueup.objects.keys()])) {
    const [theirs, ours] = [helm.objects.get(key), trueup.objects.get(key)];
    if (isUpgrade && isUnmanagedCrd(theirs, ours)) continue;
    // Helm deletes a hook by its delete policy, and makes those of a test only for `helm test`. trueup's stay.
    if (!theirs && hookEvents(ours)) continue;
    if (!theirs && key.match(HOOK_COPY)) continue;
    if (!theirs || !ours) {
      faults.push(`${key}: only ${theirs ? 'Helm' : 'trueup'} has it`);
      continue;
    }
    for (const difference of differences(normalise(theirs, helm.namespace), normalise(ours, trueup.namespace))) {
      random ??= await randomPlaces(helm.render);
      const isRandom = difference.expected && difference.actual && random.includes(keyOf(theirs) + difference.path);
      if (!isRandom) faults.push(describeDifference(key, 'Helm', difference));
    }
  }
  return faults;
}

function imagesOf({ objects }) {
  const pods = [...objects].map(([key, { spec }]) => [key, (spec?.jobTemplate?.spec ?? spec)?.template?.spec]);
  return new Map(pods.flatMap(([key, pod]) => pod?.containers?.map(({ name, image }) => [key + name, image]) ?? []));
}

/** Helm runs every upgrade hook in every upgrade. trueup must only if an image or the hook's own pod is new. */
function maySkipHook(now, before) {
  if (!before) return () => false;
  const old = imagesOf(before);
  const hasNewImage = [...imagesOf(now)].some(([key, image]) => old.has(key) && old.get(key) !== image);
  const podOf = ({ hooks }, run) => {
    const spec = hooks.find((hook) => keyOf(hook) === keyOf(run))?.spec;
    return spec?.template?.spec ?? spec;
  };
  return (run) => !hasNewImage && isDeepStrictEqual(podOf(now, run), podOf(before, run));
}

/** How trueup's objects and hook runs of one step differ from Helm's. `before` is Helm's side of the step before. */
export async function compareRelease(helm, trueup, before) {
  return [
    ...(await compareObjects(helm, trueup, before !== undefined)),
    ...compareHookRuns(helm.runs, trueup.runs, maySkipHook(helm, before), [helm.namespace, trueup.namespace]),
  ];
}
