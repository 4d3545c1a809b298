import { transportOf } from './remote.ts';

type Advice = readonly (readonly [symptom: RegExp, remedy: string])[];

export const CHECK_SERVER = 'Check the git server, and any proxy in front of it.';

const HTTP: Advice = [
  [/proxy|CONNECT tunnel|error: 407/i, 'Check --git-proxy, or HTTPS_PROXY.'],
  [/(error:|HTTP) (5\d\d|429)/, CHECK_SERVER],
  [/certificate|CAfile/i, "Check the host's name, and give the certificate of its CA with --git-ca."],
  [/error: 30\d|redirect/, 'Credentials do not follow a redirect to another host. Give the final URL.'],
  [
    /Authentication failed|could not read (Username|Password)|error: 40[13]|not found/i,
    'Check that the URL is the final one, and give a token that may read it with --git-token-file or TRUEUP_GIT_TOKEN; some hosts also need --git-user.',
  ],
  [/connect|resolve|no answer/i, 'Check the URL and the network, and --git-proxy if the host is behind a proxy.'],
];

const SSH: Advice = [
  [
    /Host key verification failed/,
    "Check the host's key with its owner, and list it in the file of --git-known-hosts.",
  ],
  [
    /Permission denied|Load key/,
    "Check the URL's user, and give a key that may read it, with no passphrase, by --git-ssh-key.",
  ],
  [/ssh: (command )?not found|cannot run ssh/, 'Install the OpenSSH client.'],
];

/** What to do about a fetch that failed with this complaint. */
export function remedyFor(url: string, complaint: string): string {
  const advice = { http: HTTP, ssh: SSH, other: [] }[transportOf(url)];
  // A repository may well be named "proxy" or "certificates".
  const words = complaint.replace(/'\w+:\/\/[^']*'/g, '');
  return advice.find(([symptom]) => symptom.test(words))?.[1] ?? 'Check the URL, the credentials and the network.';
}
