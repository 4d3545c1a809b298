import { expect, test } from 'vitest';
import { compareVersions } from '../../../src/kube/image-version.ts';

test.each([
  ['a:1.1.0', 'a:2.0.0'],
  ['a:1.9', 'a:v1.10'],
  ['a:16', 'a:17.1'],
  ['a:22.04', 'a:22.10'],
  ['a:1.2.3.4', 'a:1.2.3.10'],
  ['a:999', 'a:123456'],
  ['a:v1234567', 'a:v1234568'],
  ['a:16-alpine', 'a:17-bookworm'],
  ['a:1.0.0-fff1234', 'a:1.0.1-abc1234'],
  ['a:2.0.0-rc.1', 'a:2.0.0'],
  ['a:1.9.0', 'a:2.0.0-alpha'],
  ['a:2.0.0-alpha.9', 'a:2.0.0-beta.1'],
  ['a:2.0.0-beta.11', 'a:2.0.0-RC.1'],
  ['a:2.0.0-rc', 'a:2.0.0-rc.1'],
  ['a:2.0.0-rc9', 'a:2.0.0-rc10'],
  ['a:17beta1-alpine', 'a:17-alpine'],
  ['a:1@sha256:ff', 'a:2@sha256:00'],
  ['postgres:15', 'docker.io/library/postgres:16'],
  ['ghcr.io/acme/shop:1', 'localhost:5000/mirror/shop:2'],
  ['example.com/shop:1', 'example.com/team/shop:2'],
])('%s is older than %s', (older, newer) => {
  expect([compareVersions(older, newer), compareVersions(newer, older)]).toEqual([-1, 1]);
});

test.each([
  ['a:1.2', 'example.com/a:v1.2'],
  ['a:1-alpine@sha256:00', 'a:1-alpine@sha256:ff'],
])('%s has the version of %s', (a, b) => {
  expect([compareVersions(a, b), compareVersions(b, a)]).toEqual([0, 0]);
});

test.each([
  ['a:16', 'a:16.1'],
  ['a:16-rc1', 'a:16.1'],
  ['mysql:8', 'mariadb:11'],
  ['mysql/server:8', 'mariadb/server:11'],
  ['a:1.0.0', 'a:1.0.0-alpine'],
  ['a:1.0.0-abc123', 'a:1.0.0-def456'],
  ['a:1.0.0-rc.1', 'a:1.0.0-alpine'],
  ['a:1.0.0-alphabet', 'a:1.0.0'],
  ['a:1.0.0-rc.1-abc123', 'a:1.0.0-rc.1-def456'],
  ['a:1234567', 'a:7654321'],
  ['a:1234567-dirty', 'a:2'],
  ['a:012345', 'a:2'],
  ['a:3f2a9c1', 'a:4'],
  ['a:latest', 'a:1'],
  ['a', 'a:1'],
  ['a@sha256:00', 'a@sha256:ff'],
])('versions do not order %s and %s', (a, b) => {
  expect([compareVersions(a, b), compareVersions(b, a)]).toEqual([undefined, undefined]);
});
