import type { OutgoingHttpHeaders } from 'node:http';
import { UserError } from '../lib/errors.ts';
import { at, recordAt } from '../lib/json.ts';
import type { Entry } from './kubeconfig.ts';

/** The headers for a kubeconfig user's `as`, `as-uid`, `as-groups` and `as-user-extra`. */
export function impersonationHeaders(user: Entry | undefined): OutgoingHttpHeaders {
  const extra = Object.entries(recordAt(user?.fields, 'as-user-extra') ?? {});
  const wanted: [string, unknown][] = [
    ['impersonate-user', at(user?.fields, 'as')],
    ['impersonate-uid', at(user?.fields, 'as-uid')],
    ['impersonate-group', at(user?.fields, 'as-groups')],
    ...extra.map(([key, values]): [string, unknown] => [`impersonate-extra-${escapeKey(key)}`, values]),
  ];
  const given = wanted.map(([name, value]) => [name, valuesOf(value)] as const).filter(([, all]) => all.length > 0);
  const headers = Object.fromEntries(given);
  if (given.length === 0 || 'impersonate-user' in headers) return headers;
  throw new UserError(
    `The user "${user?.name}" in the kubeconfig has as-groups, as-uid or as-user-extra, but names nobody to act as. Add "as".`,
  );
}

/** Joins a connection's headers with a request's own. */
export function mergeHeaders(shared: OutgoingHttpHeaders | undefined, own: OutgoingHttpHeaders): OutgoingHttpHeaders {
  if (!('impersonate-user' in own)) return { ...shared, ...own };
  // The kubeconfig's groups would give the request's user rights that it does not have.
  const kept = Object.entries(shared ?? {}).filter(([name]) => !name.startsWith('impersonate-'));
  return { ...Object.fromEntries(kept), ...own };
}

/** Node writes one byte for each character of a header, and the server reads UTF-8. */
function valuesOf(value: unknown): string[] {
  const values = [value].flat().filter((item) => (typeof item === 'string' && item !== '') || typeof item === 'number');
  return values.map((item) => Buffer.from(String(item)).toString('latin1'));
}

/** The server decodes percent signs in the key. A header's name cannot hold brackets, which encodeURIComponent leaves. */
function escapeKey(key: string): string {
  return encodeURIComponent(key).replaceAll('(', '%28').replaceAll(')', '%29');
}
