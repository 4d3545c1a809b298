import { execFile } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { describe, expect, inject, test } from 'vitest';
import { privateSandbox, setNodeReady, setPodRules } from '../support/sandbox.ts';

function runKubectl(kubeconfig: string, args: string[], input?: object) {
  return new Promise<string>((resolve, reject) => {
    const all = ['--kubeconfig', kubeconfig, '--cache-dir=', ...args];
    const child = execFile('kubectl', all, (error, stdout) => (error ? reject(error) : resolve(stdout)));
    child.stdin?.end(input && JSON.stringify(input));
  });
}

/** A new namespace, seen through kubectl. */
async function cluster(kubeconfig = inject('kubeconfig')) {
  const namespace = `sandbox-${randomBytes(4).toString('hex')}`;
  const run = (args: string[], input?: object) => runKubectl(kubeconfig, ['-n', namespace, ...args], input);
  const kubectl = (line: string) => run(line.split(' '));
  const get = async (what: string) => JSON.parse(await kubectl(`get ${what} -o json`));
  await kubectl(`create namespace ${namespace}`);
  await expect.poll(() => get('serviceaccount default')).toBeDefined();
  return {
    namespace,
    kubectl,
    get,
    apply: (...items: object[]) => run(['create', '-f', '-'], { apiVersion: 'v1', kind: 'List', items }),
    status: async (what: string) => (await get(what)).status,
    container: async (name: string) => (await get(`pod ${name}`)).status.containerStatuses[0],
    rules: (rules: Parameters<typeof setPodRules>[1]) => setPodRules(namespace, rules, kubeconfig),
  };
}

function template(name: string, image: string, spec = {}, container = {}) {
  return {
    metadata: { labels: { app: name } },
    spec: { containers: [{ name: 'main', image, ...container }], ...spec },
  };
}

function pod(name: string, image: string, spec = {}, container = {}, annotations = {}) {
  const base = template(name, image, spec, container);
  return { apiVersion: 'v1', kind: 'Pod', ...base, metadata: { ...base.metadata, name, annotations } };
}

function workload(kind: string, name: string, image: string, spec = {}) {
  const selector = { matchLabels: { app: name } };
  return {
    apiVersion: 'apps/v1',
    kind,
    metadata: { name },
    spec: { selector, template: template(name, image), ...spec },
  };
}

function job(name: string, image: string, restartPolicy = 'Never', backoffLimit = 0) {
  const spec = { backoffLimit, template: template(name, image, { restartPolicy }) };
  return { apiVersion: 'batch/v1', kind: 'Job', metadata: { name }, spec };
}

const condition = (type: string, status = 'True') => ({
  conditions: expect.arrayContaining([expect.objectContaining({ type, status })]),
});

describe('pods', () => {
  test('Deployments, StatefulSets and DaemonSets roll out, roll over and go away', async () => {
    const { apply, kubectl, get } = await cluster();
    const kinds = ['Deployment', 'StatefulSet', 'DaemonSet'];
    await apply(...kinds.map((kind) => workload(kind, kind.toLowerCase(), 'app:1')));
    const rolledOut = () => kubectl('rollout status deployment/deployment statefulset/statefulset daemonset/daemonset');
    await rolledOut();
    await kubectl('set image deployment,statefulset,daemonset --all main=app:2');
    await rolledOut();
    const ready = { phase: 'Running', podIP: expect.stringMatching(/^10\.244\./), ...condition('Ready') };
    const started = { image: 'app:2', ready: true, state: { running: { startedAt: expect.any(String) } } };
    const expected = { status: { ...ready, containerStatuses: [started] } };
    await expect.poll(() => get('pods')).toMatchObject({ items: Array(5).fill(expected) });
    await kubectl('delete deployment,statefulset,daemonset --all');
    await expect.poll(() => get('pods')).toMatchObject({ items: [] });
  });

  test('a pod waits for its config, and says why', async () => {
    const { apply, kubectl, container, status } = await cluster();
    await apply(
      pod('env', 'app:1', {}, { env: [{ name: 'A', valueFrom: { secretKeyRef: { name: 'keys', key: 'a' } } }] }),
      pod('volume', 'app:1', { volumes: [{ name: 'etc', configMap: { name: 'files' } }] }),
    );
    const waiting = async (name: string) => (await container(name)).state.waiting;
    await expect
      .poll(() => waiting('env'))
      .toEqual({ reason: 'CreateContainerConfigError', message: 'secret "keys" not found' });
    await expect.poll(() => waiting('volume')).toEqual({ reason: 'ContainerCreating' });
    expect(await kubectl('get events')).toContain('failed for volume "etc" : configmap "files" not found');
    await kubectl('create secret generic keys --from-literal=b=1');
    await expect.poll(async () => (await waiting('env')).message).toContain("couldn't find key a in Secret");
    expect(await status('pod volume')).toMatchObject({ phase: 'Pending' });
    await kubectl('patch secret keys -p {"stringData":{"a":"1"}}');
    await kubectl('create configmap files');
    for (const name of ['env', 'volume'])
      await expect.poll(() => status(`pod ${name}`)).toMatchObject(condition('Ready'));
  });

  test('tags and annotations play failures, and a rule mends them in place', async () => {
    const { apply, kubectl, container, status, rules } = await cluster();
    await apply(
      pod('crash', 'app:2-crash'),
      pod('pull', 'app:2-unpullable'),
      pod('unready', 'app:2', {}, {}, { 'sandbox.trueup.dev/play': 'unready' }),
      pod('init', 'app:2', { initContainers: [{ name: 'setup', image: 'setup:hold' }] }),
    );
    await expect
      .poll(() => container('crash'))
      .toMatchObject({
        state: { waiting: { reason: 'CrashLoopBackOff' } },
        lastState: { terminated: { exitCode: 1 } },
        restartCount: expect.toSatisfy((count: number) => count > 0),
      });
    expect(await kubectl('logs crash --previous')).toContain('failing with exit code 1');
    await expect.poll(() => container('pull')).toMatchObject({ state: { waiting: { reason: 'ImagePullBackOff' } } });
    await expect(kubectl('logs pull')).rejects.toThrow('waiting to start');
    await expect.poll(() => status('pod unready')).toMatchObject({ phase: 'Running', ...condition('Ready', 'False') });
    await expect
      .poll(() => status('pod init'))
      .toMatchObject({ phase: 'Pending', ...condition('Initialized', 'False') });
    await rules([{ image: ':', play: 'healthy' }]);
    for (const name of ['crash', 'pull', 'unready', 'init'])
      await expect.poll(() => status(`pod ${name}`)).toMatchObject(condition('Ready'));
  });

  test('a slow pod is seen starting and stopping', async () => {
    const { apply, kubectl, container, get, rules } = await cluster();
    await rules([{ startMs: 600_000 }]);
    await apply(pod('slow', 'app:1', { terminationGracePeriodSeconds: 600 }));
    await expect.poll(() => container('slow')).toMatchObject({ state: { waiting: { reason: 'ContainerCreating' } } });
    await rules([{ stopMs: 600_000 }]);
    await expect.poll(() => container('slow')).toMatchObject({ ready: true });
    await kubectl('delete pod slow --wait=false');
    expect(await get('pod slow')).toMatchObject({
      metadata: { deletionGracePeriodSeconds: 600 },
      status: { phase: 'Running' },
    });
    await rules([]);
    await expect.poll(() => get('pods')).toMatchObject({ items: [] });
  });

  test('a mistaken annotation shows in the pod', async () => {
    const { apply, container } = await cluster();
    await apply(pod('typo', 'app:1', {}, {}, { 'sandbox.trueup.dev/play': 'crush' }));
    await expect
      .poll(async () => (await container('typo')).state.waiting.message)
      .toMatch(/annotations: play: .*"crash"/);
  });
});

describe('jobs', () => {
  test('a job succeeds, or fails with its exit code and log', async () => {
    const { apply, kubectl, get, status, rules } = await cluster();
    await rules([{ labels: { app: 'bad' }, play: 'fail', exitCode: 3, log: 'one\ntwo\nthree' }]);
    await apply(job('good', 'app:1'), job('bad', 'app:1'), job('again', 'app:1-fail', 'OnFailure', 1));
    await expect.poll(() => status('job good')).toMatchObject(condition('Complete'));
    for (const name of ['bad', 'again'])
      await expect.poll(() => status(`job ${name}`)).toMatchObject(condition('Failed'));
    const [failed] = (await get('pods -l app=bad')).items;
    expect(failed.status).toMatchObject({
      phase: 'Failed',
      containerStatuses: [{ state: { terminated: { exitCode: 3 } } }],
    });
    expect(await kubectl('logs job/bad')).toBe('one\ntwo\nthree\n');
    expect(await kubectl('logs job/bad --tail=2')).toBe('two\nthree\n');
    expect(await kubectl('logs job/bad --limit-bytes=2')).toBe('on');
  });

  test('a held job runs until it is released, and its log can be followed', async () => {
    const { apply, kubectl, status, rules } = await cluster();
    await rules([{ play: 'hold', log: 'begun' }]);
    await apply(job('held', 'app:1'));
    await expect.poll(() => status('job held')).toMatchObject({ active: 1, ready: 1 });
    const followed = kubectl('logs job/held --follow');
    expect(await kubectl('logs job/held')).toBe('begun\n');
    await rules([{ log: 'done' }]);
    expect(await followed).toBe('begun\ndone\n');
    await expect.poll(() => status('job held')).toMatchObject(condition('Complete'));
  });

  test('a job whose pod is deleted midway has failed', async () => {
    const { apply, kubectl, status } = await cluster();
    await apply(job('cut', 'app:hold'));
    await expect.poll(() => status('job cut')).toMatchObject({ ready: 1 });
    await kubectl('delete pods --all');
    await expect.poll(() => status('job cut')).toMatchObject(condition('Failed'));
  });
});

test('a claim waits for its consumer, is bound, grows, and takes its volume along', async () => {
  const { apply, kubectl, get, status } = await cluster();
  const spec = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };
  await apply({ apiVersion: 'v1', kind: 'PersistentVolumeClaim', metadata: { name: 'data' }, spec });
  await expect.poll(() => kubectl('get events')).toContain('WaitForFirstConsumer');
  await apply(pod('db', 'db:1', { volumes: [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }] }));
  await expect.poll(() => status('pod db')).toMatchObject(condition('Ready'));
  await kubectl('patch pvc data -p {"spec":{"resources":{"requests":{"storage":"2Gi"}}}}');
  await expect.poll(() => status('pvc data')).toMatchObject({ phase: 'Bound', capacity: { storage: '2Gi' } });
  const { volumeName } = (await get('pvc data')).spec;
  expect((await get(`pv ${volumeName}`)).spec.capacity).toEqual({ storage: '2Gi' });
  await kubectl('delete pod/db pvc/data');
  await expect.poll(() => kubectl(`get pv ${volumeName} --ignore-not-found`)).toBe('');
});

test('nodes come, fail and go; the API server restarts; the audit log has only outside requests', async () => {
  const sandbox = await privateSandbox({ nodes: [{ name: 'a', labels: { disk: 'ssd' } }], auditLog: true });
  const { apply, kubectl, get, status } = await cluster(sandbox.kubeconfig);
  expect((await get('nodes')).items).toMatchObject([
    { metadata: { labels: { disk: 'ssd', 'kubernetes.io/hostname': 'a' } }, status: condition('Ready') },
  ]);

  const taints = [{ key: 'own', effect: 'PreferNoSchedule' }];
  await apply({ apiVersion: 'v1', kind: 'Node', metadata: { name: 'b' }, spec: { taints } });
  await apply(pod('web', 'app:1', { nodeSelector: { 'kubernetes.io/hostname': 'b' } }));
  await expect.poll(() => status('pod web')).toMatchObject(condition('Ready'));
  expect((await get('node b')).spec.taints).toEqual(taints);

  await setNodeReady(sandbox.kubeconfig, 'b', false);
  await expect.poll(() => status('node b')).toMatchObject(condition('Ready', 'False'));
  await expect.poll(() => status('pod web')).toMatchObject(condition('Ready', 'False'));
  await apply(pod('late', 'app:1', { nodeName: 'b' }));

  await sandbox.restartApiServer(() => expect(kubectl('get nodes')).rejects.toThrow('refused'));
  await apply(pod('other', 'app:1', { nodeName: 'a' }));
  await expect.poll(() => status('pod other')).toMatchObject(condition('Ready'));
  expect(await status('pod late')).toMatchObject({ phase: 'Pending' });
  await setNodeReady(sandbox.kubeconfig, 'b', true);
  await expect.poll(() => status('pod late')).toMatchObject(condition('Ready'));

  await kubectl('delete node b');
  await expect.poll(() => kubectl('get pods -o name')).toBe('pod/other\n');
  const lines = readFileSync(sandbox.auditLog ?? '', 'utf8')
    .trim()
    .split('\n');
  expect(new Set(lines.map((line) => JSON.parse(line).user.username))).toEqual(new Set(['admin']));
});

test('without controllers there are ready nodes and no pods, and no webhook or aggregated API is dialled', async () => {
  const { kubeconfig } = await privateSandbox({ controllers: false });
  const kubectl = (line: string, input?: object) => runKubectl(kubeconfig, line.split(' '), input);
  await kubectl('create -f -', workload('Deployment', 'web', 'app:1'));
  const { items } = JSON.parse(await kubectl('get nodes,replicasets,serviceaccounts -o json'));
  expect(items).toMatchObject(Array(3).fill({ kind: 'Node', status: condition('Ready') }));

  const metadata = { name: 'hook', labels: { 'kubernetes.io/service-name': 'hook' } };
  const ports = [{ port: 443 }];
  await kubectl('create -f -', { apiVersion: 'v1', kind: 'Service', metadata, spec: { ports } });
  expect(await kubectl('get service hook -o jsonpath={.spec.clusterIP}')).toMatch(/^127\.96\./);
  // Like a pod's address, this one is not loopback. TCP cannot connect to a multicast address, so an API server that
  // dialled it would send nothing, and would report an unreachable network in place of the proxy's closed connection.
  const ip = '239.255.0.1';
  const endpoints = [{ addresses: [ip], conditions: { ready: true } }];
  const slice = { apiVersion: 'discovery.k8s.io/v1', kind: 'EndpointSlice', addressType: 'IPv4' };
  await kubectl('create -f -', { ...slice, metadata, ports, endpoints });
  const service = { namespace: 'default', name: 'hook' };
  const webhook = {
    name: 'hook.example.com',
    admissionReviewVersions: ['v1'],
    sideEffects: 'None',
    clientConfig: { service },
    rules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['secrets'] }],
  };
  const type = { apiVersion: 'admissionregistration.k8s.io/v1', kind: 'ValidatingWebhookConfiguration' };
  await kubectl('create -f -', { ...type, metadata: { name: 'hook' }, webhooks: [webhook] });
  const attempt = () => kubectl('create secret generic s --dry-run=server').catch((error) => error.message);
  await expect.poll(attempt).toMatch(/failed calling webhook.*(EOF|connection reset)/);

  const api = { group: 'example.com', version: 'v1', groupPriorityMinimum: 1, versionPriority: 1, service };
  const registration = { apiVersion: 'apiregistration.k8s.io/v1', kind: 'APIService', spec: api };
  await kubectl('create -f -', { ...registration, metadata: { name: 'v1.example.com' } });
  const reason = () => kubectl('get --raw /apis/apiregistration.k8s.io/v1/apiservices/v1.example.com');
  await expect.poll(reason).toMatch(new RegExp(`https://${ip}:443.*(EOF|connection reset)`));
});
