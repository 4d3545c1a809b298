import { groupKind, groupOf, type KindRef } from '../kube/object.ts';
import { listAt, stringAt } from '../lib/json.ts';
import type { Client } from './client.ts';
import { ApiError, unless } from './errors.ts';

export interface Resource extends KindRef {
  readonly plural: string;
  readonly namespaced: boolean;
}

interface Catalogue {
  /** `group/Kind` → its served versions, the preferred one first. */
  readonly kinds: Map<string, Resource[]>;
  /** Groups whose backend does not answer. Nothing can be said about their kinds. */
  readonly unavailable: Set<string>;
  version: string;
}

export interface Capabilities {
  readonly version: string;
  readonly apiVersions: readonly string[];
}

const AGGREGATED = 'application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json';
const FRESH_MS = 200;

/** Which kinds the server has, and where. It is read again when a kind is not found, since CRDs come and go. */
export class Discovery {
  private readonly client: Client;
  private catalogue: Catalogue = { kinds: new Map(), unavailable: new Set(), version: '' };
  private known: Capabilities = { version: '', apiVersions: [] };
  private loading: Promise<void> | undefined;
  private loadedAt = Number.NEGATIVE_INFINITY;

  constructor(client: Client) {
    this.client = client;
  }

  namespaced(kind: string): boolean | undefined {
    return this.catalogue.kinds.get(kind)?.[0]?.namespaced;
  }

  /** The server's version and APIs, as a Helm chart asks for them. The same object for as long as they are the same. */
  async capabilities(): Promise<Capabilities> {
    if (this.catalogue.version === '') await this.refresh();
    return this.known;
  }

  /** The kind's served versions. Empty only when the server is known not to have the kind. */
  async versions(ref: KindRef): Promise<readonly Resource[]> {
    const known = (): Resource[] => this.catalogue.kinds.get(groupKind(ref)) ?? [];
    if (!known().some((resource) => resource.apiVersion === ref.apiVersion)) await this.refresh();
    if (known().length === 0 && this.catalogue.unavailable.has(groupOf(ref.apiVersion))) {
      throw new ApiError(503, `The API ${ref.apiVersion} is registered, but its backend does not answer.`);
    }
    return known();
  }

  /** The given version if it is served, else any: enough to read or delete an object. */
  async anyVersion(ref: KindRef): Promise<Resource | undefined> {
    const versions = await this.versions(ref);
    return versions.find((resource) => resource.apiVersion === ref.apiVersion) ?? versions[0];
  }

  forget(ref: KindRef): void {
    this.catalogue.kinds.delete(groupKind(ref));
    this.loadedAt = Number.NEGATIVE_INFINITY;
  }

  async refresh(): Promise<void> {
    if (this.client.clock.elapsed() - this.loadedAt < FRESH_MS) return;
    this.loading ??= this.load().finally(() => {
      this.loading = undefined;
    });
    await this.loading;
  }

  private async load(): Promise<void> {
    const catalogue: Catalogue = { kinds: new Map(), unavailable: new Set(), version: '' };
    const read = async (path: string): Promise<void> => {
      const answer = await this.client.request({ method: 'GET', path, accept: AGGREGATED, urgent: true });
      if (stringAt(answer, 'kind') === 'APIGroupDiscoveryList') readAggregated(answer, catalogue);
      else await this.readOneByOne(answer, catalogue);
    };
    const [server] = await Promise.all([
      this.client.request({ method: 'GET', path: '/version', urgent: true }),
      read('/api'),
      read('/apis'),
    ]);
    if (catalogue.kinds.size === 0)
      throw new ApiError(0, "The server lists no kinds. Check that the kubeconfig's server is a Kubernetes API.");
    catalogue.version = stringAt(server, 'gitVersion') ?? 'unknown';
    // An API that is away for a moment must not make a chart drop its objects, so none is forgotten.
    const served = [...catalogue.kinds.values()]
      .flat()
      .flatMap(({ apiVersion, kind }) => [apiVersion, `${apiVersion}/${kind}`]);
    const apiVersions = [...new Set([...this.known.apiVersions, ...served])].toSorted();
    if (catalogue.version !== this.known.version || apiVersions.length > this.known.apiVersions.length) {
      this.known = { version: catalogue.version, apiVersions };
    }
    this.catalogue = catalogue;
    this.loadedAt = this.client.clock.elapsed();
  }

  /** For servers before 1.30. */
  private async readOneByOne(index: unknown, catalogue: Catalogue): Promise<void> {
    const grouped = listAt(index, 'groups').flatMap((group) =>
      listAt(group, 'versions').map((each) => stringAt(each, 'groupVersion')),
    );
    const apiVersions = [...listAt(index, 'versions'), ...grouped].map(String);
    const lists = await Promise.all(
      apiVersions.map((apiVersion) =>
        unless(
          [403, 404, 500, 503],
          this.client.request({ method: 'GET', path: basePath(apiVersion), handles: [503] }),
        ),
      ),
    );
    for (const [position, apiVersion] of apiVersions.entries()) {
      if (!lists[position]) catalogue.unavailable.add(groupOf(apiVersion));
      for (const resource of listAt(lists[position], 'resources') as {
        name: string;
        kind: string;
        namespaced: boolean;
      }[]) {
        if (!resource.name.includes('/'))
          add(catalogue, { apiVersion, kind: resource.kind, plural: resource.name, namespaced: resource.namespaced });
      }
    }
  }
}

export function basePath(apiVersion: string): string {
  return `${apiVersion.includes('/') ? '/apis' : '/api'}/${apiVersion}`;
}

function readAggregated(answer: unknown, catalogue: Catalogue): void {
  for (const item of listAt(answer, 'items')) {
    const group = stringAt(item, 'metadata', 'name') ?? '';
    for (const version of listAt(item, 'versions')) {
      if (stringAt(version, 'freshness') === 'Stale') catalogue.unavailable.add(group);
      const apiVersion = [group, stringAt(version, 'version')].filter(Boolean).join('/');
      for (const resource of listAt(version, 'resources')) {
        const kind = stringAt(resource, 'responseKind', 'kind') ?? '';
        const namespaced = stringAt(resource, 'scope') === 'Namespaced';
        add(catalogue, { apiVersion, kind, plural: stringAt(resource, 'resource') ?? '', namespaced });
      }
    }
  }
}

function add({ kinds }: Catalogue, resource: Resource): void {
  kinds.set(groupKind(resource), [...(kinds.get(groupKind(resource)) ?? []), resource]);
}
