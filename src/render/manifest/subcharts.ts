import semver from 'semver';
import { childPath } from '../../lib/files.ts';
import { at, listAt, stringAt } from '../../lib/json.ts';
import type { Problem } from '../../stack/problem.ts';
import { decodeText } from '../../stack/text.ts';
import type { YamlDocument } from '../../stack/yaml/parse.ts';
import { parseYaml } from '../../stack/yaml/parse.ts';
import type { ChartFile } from './chart-files.ts';
import { unpacked, unpackedPath } from './chart-files.ts';
import { refusal } from './output.ts';

const ABSENT = 'trueup-absent-subchart';

function remedyFor(folder: string): string {
  return `Run "helm dependency build", and commit ${childPath(folder, 'charts/')}.`;
}

function read({ path, bytes }: ChartFile): YamlDocument | undefined {
  return parseYaml(decodeText(bytes, path), path, 'manifest', { lastKeyWins: true })[0];
}

/**
 * Helm wants every dependency in charts/, even one that is switched off. So each that can be switched off, and is not
 * there, gets a stand-in that fails if it is rendered. Throws ProblemError for any other.
 */
export function withAbsentSubcharts(stored: readonly ChartFile[], folder: string): readonly ChartFile[] {
  const files = unpacked(stored);
  const top = files.find(({ path }) => path === childPath(folder, 'Chart.yaml'));
  if (!top) throw refusal({ file: folder || '.' }, "there is no Chart.yaml here. Name the chart's own folder.");
  const charts = childPath(folder, 'charts/');
  const vendored = files
    .filter(({ path }) => path.startsWith(charts) && /^[^/]+\/Chart\.yaml$/.test(path.slice(charts.length)))
    .map((file) => stringAt(read(file)?.value, 'name'));
  const document = read(top);
  const standIns = listAt(document?.value, 'dependencies').flatMap((dependency, index) => {
    const name = stringAt(dependency, 'name');
    if (!document || name === undefined || vendored.includes(name)) return [];
    const place = document.placeOf(['dependencies', index]);
    if (!at(dependency, 'condition') && !at(dependency, 'tags'))
      throw refusal(place, `this chart is not in charts/, and none is downloaded. ${remedyFor(folder)}`);
    const range = semver.validRange(stringAt(dependency, 'version') ?? '*') ?? '*';
    const texts = {
      'Chart.yaml': JSON.stringify({ apiVersion: 'v2', name, version: semver.minVersion(range)?.version ?? '0.0.0' }),
      'templates/absent.yaml': `{{ fail "${ABSENT}:${place.line ?? 1}" }}`,
    };
    return Object.entries(texts).map(([path, text]) => ({
      path: `${charts}absent-${index}/${path}`,
      id: text,
      bytes: Buffer.from(text),
    }));
  });
  if (standIns.length === 0) return stored;
  // A packed chart has no charts/ to add to.
  return [...(stored.includes(top) ? stored : files), ...standIns];
}

export function absentSubchartIn(complaint: string, chart: string): Problem | undefined {
  const line = new RegExp(`${ABSENT}:(\\d+)`).exec(complaint)?.[1];
  const place = { file: childPath(unpackedPath(chart), 'Chart.yaml'), line: Number(line) };
  const message = `this chart is switched on, but is not in charts/, and none is downloaded. Switch it off. Or: ${remedyFor(chart)}`;
  return line === undefined ? undefined : { place, message };
}
