import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { loadAll } from 'js-yaml';
import type { ChartCase } from './compare-charts.ts';

/**
 * Reads a folder that has a folder for each case, with:
 *
 * - `new/`, the chart with its dependencies, and `new.yaml`, its values;
 * - `old/` and `old.yaml`, which are installed first. Without `old/`, only the values change;
 * - `secrets.yaml`, the Secrets that the chart's containers would make.
 *
 * Only `new/` is required.
 */
export function readChartFolder(folder: string): ChartCase[] {
  return readdirSync(folder)
    .filter((name) => existsSync(join(folder, name, 'new')))
    .toSorted()
    .map((name) => {
      const found = (entry: string) => [join(folder, name, entry)].find((path) => existsSync(path));
      const text = (file: string) => (found(file) ? readFileSync(found(file), 'utf8') : '');
      return {
        name,
        title: 'installs and upgrades as with Helm, and then stays quiet',
        steps: ['old', 'new'].map((age) => ({
          chart: found(age) ?? found('new'),
          values: text(`${age}.yaml`) || '{}',
        })),
        secrets: loadAll(text('secrets.yaml')),
      };
    });
}
