import { fileURLToPath } from 'node:url';
import type { ChartCase } from './compare-charts.ts';

const chart = fileURLToPath(new URL('../../fixtures/charts/shop', import.meta.url));
const steps = (...values: string[]) => values.map((text) => ({ chart, values: text }));

/** It applies on the server, as trueup does. */
export const HELM_4_CASES: ChartCase[] = [
  {
    name: 'values',
    title: 'every document of a values file counts, a new hook runs, and a subchart can be switched off',
    steps: steps(
      'settings: {size: null, count: 10000000}\n---\nsettings: {colour: blue}\nglobal: {region: south}\n',
      'certificates: false\ncertificates: true\ncache: {enabled: false}\n',
    ),
  },
];

const repeats = `
password: given
env: [{name: OPTS, value: -Xmx1g}, {name: OPTS, value: $(OPTS) -Dfoo=1}]
ports: [{name: http, containerPort: 8080}, {name: metrics, containerPort: 8080}]
`;

/** It patches from the client, so charts that were written for it repeat keys and count on defaults giving way. */
export const HELM_3_CASES: ChartCase[] = [
  {
    name: 'repeats',
    title: 'repeated variables and ports install, and a new image runs the hooks by weight',
    steps: steps(repeats, `${repeats}tag: 2\ncertificates: true\nstrategy: {type: Recreate}\n`),
  },
];
