import { type Client, MERGE_PATCH } from '../../cluster/client.ts';
import { unless } from '../../cluster/errors.ts';
import type { KubeObject } from '../../kube/object.ts';
import { at, stringAt } from '../../lib/json.ts';
import { type Context, Mirror, PREFIX, Queue } from './controller.ts';

const CLASSES = '/apis/storage.k8s.io/v1/storageclasses';
const VOLUMES = '/api/v1/persistentvolumes';
const DRIVER = 'sandbox.trueup.dev';
const PROVISIONER = 'volume.kubernetes.io/storage-provisioner';

/** Plays the provisioner and resizer of every StorageClass. Binding is left to Kubernetes' own controller. */
export async function playVolumes(context: Context): Promise<void> {
  const { client } = context;
  const body = {
    metadata: { name: 'standard', annotations: { 'storageclass.kubernetes.io/is-default-class': 'true' } },
    provisioner: `${PREFIX}volumes`,
    volumeBindingMode: 'WaitForFirstConsumer',
    allowVolumeExpansion: true,
  };
  await client.request({ method: 'POST', path: CLASSES, body });
  await reconcileEach(context, '/api/v1/persistentvolumeclaims', (pvc) =>
    stringAt(pvc, 'spec', 'volumeName') ? expand(client, pvc) : provision(client, pvc),
  );
  await reconcileEach(context, VOLUMES, (volume) => reclaim(client, volume));
}

function reconcileEach(
  context: Context,
  path: string,
  reconcile: (object: KubeObject) => Promise<void>,
): Promise<void> {
  const objects = new Mirror();
  const queue = new Queue(context, async (key) => {
    const object = objects.get(key);
    if (object && !object.metadata.deletionTimestamp) await reconcile(object);
  });
  return objects.follow(context, path, (key) => queue.mark(key));
}

function volumeNameOf(pvc: KubeObject): string {
  return `pvc-${pvc.metadata.uid}`;
}

// The controller sets this annotation when it wants a volume: at once, or when the first consumer has a node.
async function provision(client: Client, pvc: KubeObject): Promise<void> {
  const { name, namespace, uid, annotations } = pvc.metadata;
  const provisioner = annotations?.[PROVISIONER];
  if (!provisioner) return;
  const storageClassName = stringAt(pvc, 'spec', 'storageClassName');
  const storageClass = await client.request({ method: 'GET', path: `${CLASSES}/${storageClassName}` });
  const body = {
    metadata: { name: volumeNameOf(pvc), annotations: { 'pv.kubernetes.io/provisioned-by': provisioner } },
    spec: {
      capacity: { storage: at(pvc, 'spec', 'resources', 'requests', 'storage') },
      accessModes: at(pvc, 'spec', 'accessModes'),
      volumeMode: at(pvc, 'spec', 'volumeMode'),
      storageClassName,
      persistentVolumeReclaimPolicy: at(storageClass, 'reclaimPolicy'),
      claimRef: { apiVersion: 'v1', kind: 'PersistentVolumeClaim', name, namespace, uid },
      csi: { driver: DRIVER, volumeHandle: volumeNameOf(pvc) },
    },
  };
  await unless([409], client.request({ method: 'POST', path: VOLUMES, body }));
}

async function expand(client: Client, pvc: KubeObject): Promise<void> {
  const storage = stringAt(pvc, 'spec', 'resources', 'requests', 'storage');
  const ours = stringAt(pvc, 'spec', 'volumeName') === volumeNameOf(pvc);
  if (!ours || stringAt(pvc, 'status', 'phase') !== 'Bound') return;
  if (storage === stringAt(pvc, 'status', 'capacity', 'storage')) return;
  const patch = (path: string, body: object): Promise<unknown> =>
    client.request({ method: 'PATCH', path, body, contentType: MERGE_PATCH });
  const { name, namespace } = pvc.metadata;
  await patch(`${VOLUMES}/${volumeNameOf(pvc)}`, { spec: { capacity: { storage } } });
  await patch(`/api/v1/namespaces/${namespace}/persistentvolumeclaims/${name}/status`, {
    status: { capacity: { storage } },
  });
}

async function reclaim(client: Client, volume: KubeObject): Promise<void> {
  const ours = stringAt(volume, 'spec', 'csi', 'driver') === DRIVER;
  const disposable = stringAt(volume, 'spec', 'persistentVolumeReclaimPolicy') === 'Delete';
  if (ours && disposable && stringAt(volume, 'status', 'phase') === 'Released')
    await client.request({ method: 'DELETE', path: `${VOLUMES}/${volume.metadata.name}` });
}
