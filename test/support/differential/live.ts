const DEPLOYERS = ['trueup', 'helm', 'kubectl-client-side-apply'];

/** Kinds that no input has, or that show another kind's objects a second time. */
const NOT_DEPLOYED = /^(events|leases|nodes|replicasets|controllerrevisions|componentstatuses|ipaddresses)$/;

export const isBuiltIn = (group: string) => !group.includes('.') || group.endsWith('.k8s.io');

export function keyOf({ kind, metadata }, withNamespace = false) {
  return `${kind} ${withNamespace && metadata.namespace ? `${metadata.namespace}/` : ''}${metadata.name}`;
}

/** The kinds that can be listed, each as its apiVersion, kind, plural, and whether it is namespaced. */
export async function discover(kube, isWanted = (_group: string) => true) {
  const { groups } = await kube.request('GET', '/apis');
  const { items } = await kube.request('GET', '/apis/apiregistration.k8s.io/v1/apiservices');
  // No container runs in the sandbox, so an aggregated API never answers.
  const aggregated = items.filter(({ spec }) => spec.service).map(({ spec }) => spec.group);
  const versions = groups
    .filter(({ name }) => isWanted(name) && !aggregated.includes(name))
    .flatMap((group) => group.versions.map(({ groupVersion }) => ({ group: group.name, apiVersion: groupVersion })));
  const kinds = new Map();
  for (const { group, apiVersion } of [{ group: '', apiVersion: 'v1' }, ...versions]) {
    const base = `/${group ? 'apis' : 'api'}/${apiVersion}`;
    for (const { name, kind, namespaced, verbs } of (await kube.request('GET', base))?.resources ?? []) {
      if (!verbs.includes('list') || NOT_DEPLOYED.test(name) || kinds.has(`${group}/${name}`)) continue;
      const path = (namespace?: string) => `${base}${namespace ? `/namespaces/${namespace}` : ''}/${name}`;
      kinds.set(`${group}/${name}`, { apiVersion, kind, namespaced, path });
    }
  }
  return [...kinds.values()];
}

function isDeployed({ type, metadata, spec }) {
  const isRecord = type === 'helm.sh/release.v1' || [metadata.namespace, metadata.name].includes('trueup-system');
  // The sandbox's nodes, which write the status of pods and make volumes, go by trueup's name too.
  const byDeployer = metadata.managedFields?.some((each) => DEPLOYERS.includes(each.manager) && !each.subresource);
  return byDeployer && !spec?.claimRef?.uid && !isRecord && !metadata.deletionTimestamp;
}

/** What kubectl, Helm or trueup made in a namespace, or without one in the whole cluster, by key. */
export async function readDeployed(kube, kinds, namespace?: string) {
  const objects = new Map();
  for (const { apiVersion, kind, path } of kinds.filter(({ namespaced }) => namespaced || !namespace)) {
    const items = (await kube.request('GET', path(namespace)))?.items ?? [];
    for (const item of items.filter(isDeployed))
      objects.set(keyOf({ ...item, kind }, !namespace), { ...item, apiVersion, kind });
  }
  return objects;
}
