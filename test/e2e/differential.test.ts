import { describe, inject } from 'vitest';
import { HELM_3_CASES, HELM_4_CASES } from '../support/differential/chart-cases.ts';
import { compareCharts } from '../support/differential/compare-charts.ts';
import { compareManifests } from '../support/differential/compare-manifests.ts';
import { readCorpus } from '../support/differential/corpus.ts';
import { testEachCase } from '../support/differential/each-case.ts';
import { MANIFEST_CASES } from '../support/differential/manifest-cases.ts';
import { mutationCases } from '../support/differential/mutations.ts';
import { everyTestNeeds } from '../support/missing.ts';
import { helm3, testProgram } from '../support/programs.ts';

// TRUEUP_CORPUS names a folder of other projects' manifests. MUTATIONS says how many cases are drawn from it, and
// MUTATION_SEED which.
const { TRUEUP_CORPUS, MUTATIONS = '8', MUTATION_SEED = '1' } = process.env;

// The first test of a group does the work of all. The limit only catches a hang.
const whole = { timeout: 1_800_000 };

describe('like kubectl apply', whole, () => {
  const mutations = TRUEUP_CORPUS
    ? mutationCases(readCorpus(TRUEUP_CORPUS), Number(MUTATIONS), Number(MUTATION_SEED))
    : [];
  testEachCase([...MANIFEST_CASES, ...mutations], compareManifests);
});

describe.for([
  { version: 4, cases: HELM_4_CASES, helm: () => testProgram('helm') },
  { version: 3, cases: HELM_3_CASES, helm: helm3 },
])('like Helm $version', whole, ({ cases, helm }) => {
  everyTestNeeds(helm);
  testEachCase(cases, async (selected) =>
    compareCharts(selected, { program: await helm(), kubeconfigs: [inject('kubeconfig'), inject('kubeconfig')] }),
  );
});
