import { mkdirSync, renameSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { dump } from 'js-yaml';

export const SECRET = 'canary-7f3a9c1e5b2d';
export const BYSTANDER = 'bystander';
export const TEST_JOB = 'smoke';
/** The test job fails with a tag that ends in this. */
export const BAD = '-bad';

export const POD_RULES = [
  { startMs: 20, runMs: 20, stopMs: 20 },
  // Long enough for a service that is started too early to overlap with it.
  { labels: { 'trueup.dev/job': 'migrate' }, runMs: 400 },
  { labels: { 'trueup.dev/job': TEST_JOB }, image: BAD, play: 'fail', log: `cannot log in with ${SECRET}` },
];

/** A path, and its YAML documents. */
export type Files = Record<string, object[]>;

/** What every stack has: a component that no story changes, and a Secret. */
export function commonFiles(name: string): Files {
  const secret = { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'login' }, stringData: { password: SECRET } };
  return {
    'trueup.yaml': [{ name, namespace: name, timeout: '10m' }],
    'components/app/manifests/secret.yaml': [secret],
    [`components/${BYSTANDER}/component.yaml`]: [{ services: { [BYSTANDER]: { image: 'other:1' } } }],
  };
}

/** A daemon may read the source at any moment, so each file is moved into place whole. */
export function writeSource(source: string, files: Files) {
  const draft = `${source}.draft`;
  for (const [path, documents] of Object.entries(files)) {
    mkdirSync(dirname(join(source, path)), { recursive: true });
    writeFileSync(draft, documents.map((document) => dump(document)).join('---\n'));
    renameSync(draft, join(source, path));
  }
}
