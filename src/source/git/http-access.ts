import { resolve } from 'node:path';
import { UserError } from '../../lib/errors.ts';
import { readKeyFile, readKeyText } from '../key-files.ts';
import type { Grant, Settings } from './environment.ts';
import type { Login, Remote } from './remote.ts';

export interface HttpAccess {
  readonly user?: string | undefined;
  readonly token?: string | undefined;
  /** Wins over `token`, which wins over a password in the URL. */
  readonly tokenFile?: string | undefined;
  readonly ca?: string | undefined;
  readonly proxy?: string | undefined;
}

/** GitHub Apps want this name, and most other tokens take any. */
const TOKEN_USER = 'x-access-token';
const PASSWORD_HELPER = `!f() { test "$1" != get || printf 'password=%s\\n' "$TRUEUP_GIT_PASSWORD"; }; f`;

export async function httpGrant(remote: Remote, access: HttpAccess): Promise<Grant> {
  const login = await loginFor(remote, access);
  const parts: Partial<Grant>[] = [
    login ? loginGrant(remote.url, login) : {},
    access.ca === undefined ? {} : await caGrant(remote.url, access.ca),
    access.proxy ? proxyGrant(remote.url, access.proxy) : {},
  ];
  return {
    settings: parts.flatMap((part) => part.settings ?? []),
    variables: Object.fromEntries(parts.flatMap((part) => Object.entries(part.variables ?? {}))),
    // A name with no password is often a token.
    secrets: [login?.password || (remote.login?.user ?? '')],
  };
}

async function loginFor({ login }: Remote, { user, token, tokenFile }: HttpAccess): Promise<Login | undefined> {
  const given = tokenFile === undefined ? token : await readKeyText('--git-token-file', tokenFile);
  const password = given?.trim() || login?.password || '';
  if (/\p{Cc}/u.test(password + (user ?? ''))) {
    throw new UserError(
      'The git token or user has several lines. Check --git-token-file, TRUEUP_GIT_TOKEN and --git-user.',
    );
  }
  return password || user || login ? { user: user || (login?.user ?? TOKEN_USER), password } : undefined;
}

/** Bound to the origin, so that a redirect elsewhere does not get the password. */
function loginGrant(url: string, { user, password }: Login): Partial<Grant> {
  const scope = `credential.${new URL(url).origin}`;
  // An empty entry drops the user's helpers, which would store the password. With only a name, they are asked first.
  const reset: Settings = password === '' ? [] : [[`${scope}.helper`, '']];
  return {
    settings: [[`${scope}.username`, user], ...reset, [`${scope}.helper`, PASSWORD_HELPER]],
    variables: { TRUEUP_GIT_PASSWORD: password },
  };
}

async function caGrant(url: string, file: string): Promise<Partial<Grant>> {
  if (!(await readKeyFile('--git-ca', file)).includes('-----BEGIN')) {
    throw new UserError('The file that --git-ca names holds no certificate. Give it in PEM form.');
  }
  return {
    settings: [[`http.${url}.sslVerify`, 'true']],
    variables: { GIT_SSL_CAINFO: resolve(file), GIT_SSL_NO_VERIFY: undefined },
  };
}

function proxyGrant(url: string, proxy: string): Partial<Grant> {
  if (!/^(https?|socks(4a?|5h?)):\/\/\S+$/.test(proxy) || !URL.canParse(proxy)) {
    throw new UserError('--git-proxy takes a URL such as http://proxy.example.com:3128. Percent-encode any password.');
  }
  // The flag is about this one remote, so the machine's list of exceptions does not apply.
  return { settings: [[`http.${url}.proxy`, proxy]], variables: { NO_PROXY: undefined, no_proxy: undefined } };
}
