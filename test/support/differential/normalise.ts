import { environmentOf } from './environment.ts';

// All that the comparison leaves out of an object is in this file.

/** Labels and annotations that a tool or a controller keeps for itself. */
const BOOKKEEPING = [
  /^trueup\.dev\/(stack|component|service|applied|config-hash|outside-config)$/,
  /^kubectl\.kubernetes\.io\/last-applied-configuration$/,
  /^meta\.helm\.sh\//,
  /^(deployment\.kubernetes\.io\/revision|deprecated\.daemonset\.template\.generation)$/,
  /^(batch\.kubernetes\.io\/)?controller-uid$/,
  /^(pv|volume|volume\.beta)\.kubernetes\.io\//,
  /^kubernetes\.io\/service-account\.uid$/,
];

/** Fields that the cluster fills in from a pool. Only whether they are set is compared. */
const ALLOCATED = {
  Service: ['clusterIP', 'clusterIPs', 'nodePort', 'healthCheckNodePort'],
  PersistentVolumeClaim: ['volumeName'],
};

/** The end of the name of a copy that trueup makes of a ConfigMap or Secret, for a hook to read. */
export const HOOK_COPY = /\.job-[0-9a-f]{20}\b/g;

function tidy(value, allocated: string[]) {
  if (Array.isArray(value)) return value.map((item) => tidy(item, allocated));
  if (typeof value !== 'object' || value === null) return value;
  const entries = Object.entries(value).flatMap(([key, child]) => {
    if (allocated.includes(key) && String(child) !== 'None') return [[key, '(allocated)']];
    if (key === 'env' && Array.isArray(child) && value.image) return [[key, environmentOf(value)]];
    if (!['labels', 'annotations', 'matchLabels'].includes(key) || !child) return [[key, tidy(child, allocated)]];
    const left = Object.entries(child).filter(([name]) => !BOOKKEEPING.some((pattern) => pattern.test(name)));
    return left.length === 0 && Object.keys(child).length > 0 ? [] : [[key, Object.fromEntries(left)]];
  });
  return Object.fromEntries(entries);
}

function withoutNamespace(value, namespace?: string) {
  return namespace ? JSON.parse(JSON.stringify(value).replaceAll(namespace, 'NAMESPACE')) : value;
}

/** The part of an object that must not depend on who deployed it. `namespace` is given where the two sides' differ. */
export function normalise({ status: _status, metadata, stringData, ...content }, namespace?: string) {
  // Helm puts this label on whatever it deploys, over the chart's own value.
  const { 'app.kubernetes.io/managed-by': _manager, ...labels } = metadata.labels ?? {};
  const annotations = { ...metadata.annotations };
  // trueup restates Helm's wish in its own terms.
  if (annotations['helm.sh/resource-policy'] === 'keep') delete annotations['trueup.dev/prune'];
  if (content.kind === 'Secret') {
    const decoded = Object.entries(content.data ?? {}).map(([key, text]) => [key, atob(text ?? '')]);
    content.data = { ...Object.fromEntries(decoded), ...stringData };
  }
  const object = tidy({ ...content, metadata: { labels, annotations } }, ALLOCATED[content.kind] ?? []);
  object.metadata = { labels: {}, annotations: {}, finalizers: metadata.finalizers, ...object.metadata };
  return withoutNamespace(object, namespace);
}

/** What a hook's Job or Pod runs. The rest of a live Pod is added at admission, and a Job's template lacks it. */
export function normaliseHook({ kind, spec }, namespace?: string) {
  const pod = kind === 'Pod' ? spec : spec.template.spec;
  const containers = [...(pod.initContainers ?? []), ...pod.containers].map((container) => {
    const { name, image, command, args, envFrom } = container;
    return { name, image, command, args, envFrom, env: environmentOf(container) };
  });
  const text = JSON.stringify({ serviceAccountName: pod.serviceAccountName || 'default', containers });
  return withoutNamespace(JSON.parse(text.replace(HOOK_COPY, '')), namespace);
}
