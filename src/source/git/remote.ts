import { UserError } from '../../lib/errors.ts';

export interface Login {
  readonly user: string;
  readonly password: string;
}

export interface Remote {
  /** With no credentials. */
  readonly url: string;
  /** The credentials that were in an HTTP URL. */
  readonly login?: Login;
}

const SCHEMES = ['https', 'http', 'ssh', 'git+ssh', 'git', 'file'];
const WITH_SCHEME = /^([a-z][a-z0-9+.-]*):\/\/(?:([^/]*)@)?([^/]*)(.*)$/is;
const SCP_LIKE = /^(\w[\w.+-]*@)?(\w[\w.-]+|\[[\da-f:]+\]):[^:-][^@]*$/i;

/** Whether git would take it for a URL: a colon comes before any slash. */
export function looksRemote(location: string): boolean {
  return /^[^/\\]{2,}:/.test(location);
}

export function parseRemote(location: string): Remote {
  if (/\p{Cc}/u.test(location)) throw malformed();
  const match = WITH_SCHEME.exec(location);
  if (match === null) {
    if (!SCP_LIKE.test(location)) throw malformed();
    return { url: location };
  }

  const [, anyCase = '', userInfo, host = '', path = ''] = match;
  const scheme = anyCase.toLowerCase();
  const origin = `${scheme}://${host}`;
  // A slash in a password ends the host early, and leaves the rest of the password in the path.
  const split = host.includes(':') && /[^/]@/.test(path);
  if (!SCHEMES.includes(scheme) || !URL.canParse(origin) || host.startsWith('-') || split) throw malformed();
  const [user = '', ...rest] = userInfo?.split(':') ?? [];
  if (!scheme.startsWith('http')) {
    if (decode(user).startsWith('-')) throw malformed();
    return { url: `${scheme}://${user && `${user}@`}${host}${path}` };
  }
  if (/[?#]/.test(host + path)) throw malformed();
  if (!userInfo) return { url: origin + path };
  return { url: origin + path, login: { user: decode(user), password: decode(rest.join(':')) } };
}

export function transportOf(url: string): 'http' | 'ssh' | 'other' {
  if (/^https?:\/\//.test(url)) return 'http';
  return /^(file|git):\/\//.test(url) ? 'other' : 'ssh';
}

function decode(part: string): string {
  let text = part;
  try {
    text = decodeURIComponent(part);
  } catch {
    // A bare % is part of the password, as it is for git.
  }
  if (/\p{Cc}/u.test(text)) throw malformed();
  return text;
}

/** It does not quote the URL, since there is no telling which part of a bad one is the password. */
function malformed(): UserError {
  return new UserError(
    'The source is neither a folder nor a usable git URL. Write https://HOST/PATH, ssh://HOST/PATH, git@HOST:PATH or ' +
      'file:///PATH, percent-encode any password, and give a branch by --ref.',
  );
}
