import { groupOf } from '../../kube/object.ts';
import { ProblemError } from '../../stack/problem.ts';
import { isBuiltInGroup } from '../../stack/schema/health.ts';
import type { HelmCall } from '../../tools/call.ts';
import type { ComponentScope } from '../component/scope.ts';
import type { ChartFile } from './chart-files.ts';
import { isCrdFile, unpacked } from './chart-files.ts';
import { rewriteActions } from './chart-templates.ts';
import { hookEvents } from './hook-annotations.ts';
import type { Manifest } from './objects.ts';

// What a chart learns from `.Capabilities`.

const API_GROUP = /(?<![\w.-])[\w-]+\.[\w.-]+(?=\/)/g;
const ASKED_VERSION = /(?<=APIVersions\.Has\s+")([\w.-]+)\/v\d\w*(?=")/g;

export interface Capabilities {
  readonly cluster: HelmCall['cluster'];
  /** The chart, changed so that it does not find the APIs that only Helm's built-in list has. */
  readonly files: readonly ChartFile[];
  /** Undefined with no cluster, or for a chart that does not ask. */
  readonly served: ReadonlySet<string> | undefined;
}

/** The cluster's APIs and those of the stack's own CRDs. A chart that does not ask is not rendered again for a new one. */
export function capabilitiesFor(scope: ComponentScope, files: readonly ChartFile[], values: string): Capabilities {
  const version = scope.ask('kubeVersion');
  const texts = [values, ...unpacked(files).flatMap(({ path, bytes }) => (isCrdFile(path) ? [] : bytes.toString()))];
  if (!texts.some((text) => text.includes('APIVersions')))
    return { cluster: { version, apiVersions: [] }, files, served: undefined };
  scope.usesApis = true;
  const groups = [...new Set(texts.flatMap((text) => text.match(API_GROUP) ?? []))].sort();
  const served = new Set([...scope.ask('clusterApis'), ...scope.ask('stackApis', scope.component, groups)]);
  const cluster = { version, apiVersions: [...served].sort() };
  if (version === undefined) return { cluster, files, served: undefined };
  const hideRemoved = (action: string): string =>
    action.replace(ASKED_VERSION, (api, group: string) =>
      isBuiltInGroup(group) && !served.has(api) ? 'removed' : api,
    );
  return { cluster, files: rewriteActions(files, hideRemoved), served };
}

/** A chart can still come to a removed API, as by a name that it computes. */
export function checkServed(manifests: readonly Manifest[], { served }: Capabilities): void {
  const problems = manifests.flatMap(({ object, place }) => {
    const { apiVersion, kind } = object;
    const isRemoved = served && isBuiltInGroup(groupOf(apiVersion)) && !served.has(`${apiVersion}/${kind}`);
    const message = `this gives a ${kind} in ${apiVersion}, which the cluster does not serve. "helm template" takes removed APIs to be there. Choose the API version or turn the object off by a value, or use a newer chart.`;
    return isRemoved && hookEvents(object).length === 0 ? [{ place, message }] : [];
  });
  if (problems.length > 0) throw new ProblemError(...problems);
}
