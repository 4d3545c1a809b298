import type { IncomingMessage } from 'node:http';
import https from 'node:https';
import { expect, inject, onTestFinished, test } from 'vitest';
import { isBuiltInKind } from '../../src/kube/kinds.ts';
import { nameFault } from '../../src/kube/name-rules.ts';
import { isBuiltInGroup } from '../../src/stack/schema/health.ts';
import { credentialsOf } from '../support/kube.ts';

const NAMES = ['1a', 'a.b', 'Ab', 'a_b:c', 'a-', ...[53, 64, 254].map((length) => 'a'.repeat(length))];
const pod = { spec: { restartPolicy: 'Never', containers: [{ name: 'a', image: 'a' }] } };
/** The server reports a bad name beside every other fault, so most kinds need no spec. */
const BODIES = {
  Pod: pod,
  Job: { spec: { template: pod } },
  Service: { spec: { clusterIP: 'None' } },
  RoleBinding: { roleRef: { kind: 'ClusterRole', name: 'view' } },
  ClusterRoleBinding: { roleRef: { kind: 'ClusterRole', name: 'view' } },
};
/** Their names have a form of their own, which none of the names above has. */
const OWN_FORM = ['CustomResourceDefinition', 'APIService', 'IPAddress'];

test('the names that validate refuses are those that the API server refuses', async () => {
  const { server, ca, token } = credentialsOf(inject('kubeconfig'));
  const agent = new https.Agent({ keepAlive: true, ca });
  onTestFinished(() => agent.destroy());
  const headers = { authorization: `Bearer ${token}`, 'content-type': 'application/json' };
  const send = async (path: string, body?: object) => {
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      const request = https.request(server + path, { method: body ? 'POST' : 'GET', agent, headers }, resolve);
      request.on('error', reject).end(body && JSON.stringify(body));
    });
    return JSON.parse(Buffer.concat(await response.toArray()).toString());
  };
  const groups = (await send('/apis')).groups.filter(({ name }) => isBuiltInGroup(name));
  const differences: string[] = [];
  const kinds: string[] = [];
  for (const apiVersion of ['v1', ...groups.map((group) => group.preferredVersion.groupVersion)]) {
    const base = apiVersion === 'v1' ? '/api/v1' : `/apis/${apiVersion}`;
    for (const { name: plural, kind, namespaced, verbs } of (await send(base)).resources) {
      if (plural.includes('/') || !verbs.includes('patch')) continue;
      kinds.push(kind);
      if (!isBuiltInKind({ apiVersion, kind })) differences.push(`${kind} is not known`);
      for (const name of OWN_FORM.includes(kind) ? [] : NAMES) {
        const object = { apiVersion, kind, metadata: { name }, ...BODIES[kind] };
        const answer = await send(`${base}${namespaced ? '/namespaces/default' : ''}/${plural}?dryRun=All`, object);
        const causes = answer.details?.causes ?? [];
        const refused = causes.some(({ field, message }) => field === 'metadata.name' || message.includes(`"${name}"`));
        if (refused !== (nameFault(object) !== undefined))
          differences.push(`${kind} ${name.slice(0, 5)} (${name.length}) is ${refused ? 'refused' : 'taken'}`);
      }
    }
  }
  expect(differences).toEqual([]);
  expect(kinds).toEqual(expect.arrayContaining(['Secret', 'Deployment', 'ClusterRole', 'StorageClass']));
});
