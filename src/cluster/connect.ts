import { parseAccount, userOf } from '../kube/account.ts';
import { UserError } from '../lib/errors.ts';
import { Client, type ClientOptions } from './client.ts';
import { Cluster } from './cluster.ts';
import { type ConnectionOptions, loadConnection } from './connection.ts';

export interface Access extends ConnectionOptions {
  readonly impersonate?: string | undefined;
  readonly stack?: string | undefined;
}

export function connect(access: Access, options?: ClientOptions): Cluster {
  const impersonatedUser = access.impersonate === undefined ? undefined : userOf(parseAccount(access.impersonate));
  if (impersonatedUser && !access.stack) {
    throw new UserError(
      "--impersonate needs --stack NAME. Otherwise a commit could take another stack's name and records.",
    );
  }
  return new Cluster(Client.connect(loadConnection(access), options), { impersonatedUser });
}
