import { UserError } from '../lib/errors.ts';

export interface Account {
  readonly namespace: string;
  readonly name: string;
}

const LABEL = '[a-z0-9](?:[-a-z0-9]{0,61}[a-z0-9])?';
const NAME = '[a-z0-9](?:[-.a-z0-9]{0,251}[a-z0-9])?';
const FORMS = [new RegExp(`^(${LABEL})/(${NAME})$`), new RegExp(`^system:serviceaccount:(${LABEL}):(${NAME})$`)];

export function parseAccount(text: string): Account {
  const [, namespace, name] = FORMS.map((form) => form.exec(text)).find(Boolean) ?? [];
  if (namespace && name) return { namespace, name };
  throw new UserError(
    `--impersonate ${JSON.stringify(text)} names no service account. Write NAMESPACE/NAME or system:serviceaccount:NAMESPACE:NAME.`,
  );
}

export function userOf({ namespace, name }: Account): string {
  return `system:serviceaccount:${namespace}:${name}`;
}
