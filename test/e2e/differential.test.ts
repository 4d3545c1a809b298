import { join } from 'node:path';
import { describe, inject } from 'vitest';
import { HELM_3_CASES, HELM_4_CASES } from '../support/differential/chart-cases.ts';
import { compareCharts } from '../support/differential/compare-charts.ts';
import { compareManifests } from '../support/differential/compare-manifests.ts';
import { readCorpus } from '../support/differential/corpus.ts';
import { testEachCase } from '../support/differential/each-case.ts';
import { MANIFEST_CASES } from '../support/differential/manifest-cases.ts';
import { mutationCases } from '../support/differential/mutations.ts';
import { helm3 } from '../support/programs.ts';

// TRUEUP_CORPUS names a folder of other projects' manifests. MUTATIONS says how many cases are drawn from it, and
// MUTATION_SEED which.
const { TRUEUP_CORPUS, MUTATIONS = '12', MUTATION_SEED = '1' } = process.env;

// The first test of a group does the work of all. The limit only catches a hang.
const whole = { timeout: 1_800_000 };

describe('like kubectl apply', whole, () => {
  const mutations = TRUEUP_CORPUS
    ? mutationCases(readCorpus(TRUEUP_CORPUS), Number(MUTATIONS), Number(MUTATION_SEED))
    : [];
  testEachCase([...MANIFEST_CASES, ...mutations], compareManifests);
});

function inSharedSandbox(cases, program: string) {
  return compareCharts(cases, { program, kubeconfigs: [inject('kubeconfig'), inject('kubeconfig')] });
}

describe('like Helm 4', whole, () => {
  testEachCase(HELM_4_CASES, (cases) => inSharedSandbox(cases, join(inject('programs'), 'helm')));
});

describe('like Helm 3', whole, () => {
  testEachCase(HELM_3_CASES, async (cases) => inSharedSandbox(cases, await helm3()));
});
