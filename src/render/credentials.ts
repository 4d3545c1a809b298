import type { Problem } from '../stack/problem.ts';
import { blockedBy } from './blocked.ts';
import type { ReadComponent } from './component/read.ts';
import type { CredentialUse } from './component/scope.ts';
import type { Directory } from './directory.ts';

/** Its own, and those that come with what its units are `like`. */
function usesOf({ credentials, members }: ReadComponent, directory: Directory): CredentialUse[] {
  const borrowed = members.flatMap((member) =>
    (directory.isDeployed(member) ? directory.lineage(member) : [])
      .filter(({ component }) => component !== member.component)
      .flatMap(({ component, unitName }) =>
        (directory.components.get(component)?.credentials ?? []).filter(({ unit = unitName }) => unit === unitName),
      )
      .map((use) => ({ ...use, place: member.place })),
  );
  return [...credentials, ...borrowed];
}

/**
 * Gives the problems of a component that reads credentials of a broken one. That one is not applied, so a reader that
 * followed it now would restart with a password or a route that the other end does not have.
 */
export function credentialProblems(
  directory: Directory,
  causeIn: (component: string) => Problem | undefined,
): (component: string) => Problem[] {
  const declarers = new Map<string, string>();
  for (const { name, enabled, passwords } of directory.components.values())
    for (const password of enabled ? passwords : []) declarers.set(password.name, name);
  const problemsOf = ({ of, place }: CredentialUse): Problem[] => {
    const [subject, owners] =
      'password' in of
        ? [`the password "${of.password}"`, [declarers.get(of.password) ?? '']]
        : [
            `the delivery of "${of.stream}"`,
            directory.candidates(of.subscriber).flatMap(({ unit, component }) => (unit?.enabled ? component : [])),
          ];
    const [cause] = owners.flatMap((owner) => causeIn(owner) ?? []);
    return cause ? [{ place, message: blockedBy(subject, cause.place).error, blockedBy: cause.place }] : [];
  };
  return (component) => {
    const read = directory.components.get(component);
    return read ? usesOf(read, directory).flatMap(problemsOf) : [];
  };
}
