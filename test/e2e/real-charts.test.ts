import { describe } from 'vitest';
import { readChartFolder } from '../support/differential/chart-folder.ts';
import { compareCharts } from '../support/differential/compare-charts.ts';
import { type Faults, testEachCase } from '../support/differential/each-case.ts';
import { helm3, testProgram } from '../support/programs.ts';
import { privateSandbox } from '../support/sandbox.ts';

// TRUEUP_CHARTS names a folder of other projects' charts, laid out as chart-folder.ts says. HELM=3 uses Helm 3.
const { TRUEUP_CHARTS, HELM } = process.env;

function tableOf(names: string[], faults: Faults) {
  const width = Math.max(...names.map((name) => name.length));
  const rows = names.map((name) => `${name.padEnd(width)}  ${faults.get(name)?.[0].slice(0, 160) ?? 'like Helm'}`);
  const passed = names.filter((name) => !faults.has(name)).length;
  return [...rows, `${passed} of ${names.length} charts install, upgrade and stay quiet`].join('\n');
}

// The first test does the work of all. The limit only catches a hang.
describe.skipIf(!TRUEUP_CHARTS)('real charts', { timeout: 7_200_000 }, () => {
  testEachCase(TRUEUP_CHARTS ? readChartFolder(TRUEUP_CHARTS) : [], async (cases) => {
    const program = await (HELM === '3' ? helm3() : testProgram('helm'));
    // A cluster for each side, since cluster-scoped objects would collide.
    const [forHelm, forTrueup] = await Promise.all([privateSandbox(), privateSandbox()]);
    const kubeconfigs: [string, string] = [forHelm.kubeconfig, forTrueup.kubeconfig];
    const faults = await compareCharts(cases, { program, kubeconfigs, timeout: '5m', quietAfterEachStep: true });
    const names = cases.map(({ name }) => name);
    console.log(tableOf(names, faults));
    return faults;
  });
});
