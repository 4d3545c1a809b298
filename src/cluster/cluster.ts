import { FIELD_MANAGER } from '../kube/names.ts';
import { type KindRef, type KubeObject, type ObjectRef, refOf } from '../kube/object.ts';
import { UserError } from '../lib/errors.ts';
import { type ApiRequest, type Client, MERGE_PATCH } from './client.ts';
import { basePath, Discovery, type Resource } from './discovery.ts';
import { hasStatus, unless } from './errors.ts';
import { assertOffState } from './state-guard.ts';
import { type Collection, listCollection } from './watch.ts';

export class UnknownKind extends UserError {}

export interface WriteOptions extends Pick<ApiRequest, 'signal' | 'urgent' | 'accept'> {
  readonly dryRun?: boolean;
}

export interface Scope extends KindRef {
  /** All of them when left out. */
  readonly namespace?: string | undefined;
}

export type Propagation = 'Foreground' | 'Background';

export function collectionPath(resource: Resource, namespace: string | undefined): string {
  const inside = resource.namespaced && namespace ? `/namespaces/${encodeURIComponent(namespace)}` : '';
  return `${basePath(resource.apiVersion)}${inside}/${resource.plural}`;
}

/** The verbs of the Kubernetes API, on objects of any kind. */
export class Cluster {
  readonly client: Client;
  readonly discovery: Discovery;
  /** With trueup's own identity, and no guard: for records, Events and nodes, never for what a commit describes. */
  readonly own: Cluster;
  /** The user that a stack's objects are read and written as, if not trueup itself. */
  private readonly impersonatedUser: string | undefined;
  private guard: (ref: ObjectRef) => void = () => {};

  constructor(client: Client, impersonatedUser?: string, own?: Cluster) {
    this.client = client;
    this.impersonatedUser = impersonatedUser;
    this.own = own ?? this;
    this.discovery = own?.discovery ?? new Discovery(client);
  }

  /** The cluster as a stack's objects meet it: as the impersonated account, and kept away from trueup's state. */
  forStack(stateNamespace: string): Cluster {
    const { own, impersonatedUser } = this;
    const view = new Cluster(
      impersonatedUser ? own.client.impersonating(impersonatedUser) : own.client,
      impersonatedUser,
      own,
    );
    view.guard = (ref) => assertOffState(ref, stateNamespace, impersonatedUser !== undefined);
    return view;
  }

  /** Undefined when the object, or its whole kind, is not there. */
  async get(ref: ObjectRef, signal?: AbortSignal): Promise<KubeObject | undefined> {
    const resource = await this.discovery.anyVersion(ref);
    return resource && unless([404], this.client.request({ method: 'GET', path: objectPath(resource, ref), signal }));
  }

  /** Returns the objects that `keep` picks; the others are dropped page by page. */
  async list(
    scope: Scope,
    filter: Omit<Collection, 'path'> = {},
    keep: (object: KubeObject) => boolean = () => true,
  ): Promise<KubeObject[]> {
    const resource = await this.discovery.anyVersion(scope);
    const found: KubeObject[] = [];
    if (!resource) return found;
    const visit = (object: KubeObject): void => {
      if (keep(object)) found.push(object);
    };
    await unless(
      [404],
      listCollection(this.client, { ...filter, path: collectionPath(resource, scope.namespace) }, visit),
    );
    return found;
  }

  async apply(object: KubeObject, options: WriteOptions = {}): Promise<KubeObject> {
    const path = objectPath(await this.served(object), refOf(object));
    return this.write(
      refOf(object),
      { method: 'PATCH', path, body: object, contentType: 'application/apply-patch+yaml', query: { force: true } },
      options,
    );
  }

  async create(object: KubeObject, options: WriteOptions = {}): Promise<KubeObject> {
    const path = collectionPath(await this.served(object), object.metadata.namespace);
    return this.write(refOf(object), { method: 'POST', path, body: object }, options);
  }

  async replace(object: KubeObject, options: WriteOptions = {}): Promise<KubeObject> {
    return this.write(
      refOf(object),
      { method: 'PUT', path: objectPath(await this.served(object), refOf(object)), body: object },
      options,
    );
  }

  /** A merge patch: unlike an apply, it never creates the object. */
  async patch(ref: ObjectRef, patch: unknown, options: WriteOptions = {}): Promise<KubeObject> {
    const resource = (await this.discovery.anyVersion(ref)) ?? (await this.served(ref));
    return this.write(
      ref,
      { method: 'PATCH', path: objectPath(resource, ref), body: patch, contentType: MERGE_PATCH },
      options,
    );
  }

  /** Deletes the object that has this UID, and never a namesake. Returns whether it is gone already. */
  async delete(
    ref: ObjectRef,
    uid: string | undefined,
    propagationPolicy: Propagation = 'Background',
  ): Promise<boolean> {
    const resource = await this.discovery.anyVersion(ref);
    if (!resource) return true;
    this.guard(ref);
    const body = { propagationPolicy, preconditions: { uid } };
    const answer = await unless(
      [404, 409],
      this.client.request<KubeObject>({ method: 'DELETE', path: objectPath(resource, ref), body }),
    );
    return answer === undefined || answer.kind === 'Status';
  }

  /** Creates a namespace that belongs to no stack, unless it is there. */
  async ensureNamespace(name: string): Promise<void> {
    const namespace = { apiVersion: 'v1', kind: 'Namespace', metadata: { name } };
    try {
      if (await this.get(refOf(namespace))) return;
    } catch (error) {
      // An account with rights in one namespace may not look at it from outside.
      if (hasStatus(error, 403)) return;
      throw error;
    }
    await unless([409], this.create(namespace));
  }

  private write(ref: ObjectRef, request: ApiRequest, { dryRun, ...options }: WriteOptions): Promise<KubeObject> {
    this.guard(ref);
    const query = {
      ...request.query,
      fieldManager: FIELD_MANAGER,
      fieldValidation: 'Strict',
      dryRun: dryRun ? 'All' : undefined,
    };
    return this.client.request({ ...request, ...options, query });
  }

  private async served(ref: KindRef): Promise<Resource> {
    const versions = await this.discovery.versions(ref);
    const resource = versions.find((each) => each.apiVersion === ref.apiVersion);
    if (resource) return resource;
    const remedy = versions[0]
      ? `It has ${versions.map((each) => each.apiVersion).join(', ')}.`
      : 'Check the spelling, or install its CRD.';
    throw new UnknownKind(`the cluster has no kind ${ref.kind} in ${ref.apiVersion}. ${remedy}`);
  }
}

function objectPath(resource: Resource, ref: ObjectRef): string {
  return `${collectionPath(resource, ref.namespace)}/${encodeURIComponent(ref.name)}`;
}
