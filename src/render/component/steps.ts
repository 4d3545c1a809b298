import { didYouMean } from '../../stack/nearest.ts';
import type { Path } from '../../stack/schema/check.ts';
import type { ComponentSpec } from '../../stack/schema/component.ts';
import type { DesiredComponent, UpgradeStep } from '../desired.ts';
import { type Member, qualifiedName } from './members.ts';

interface Context {
  readonly members: readonly Member[];
  readonly deployed: ReadonlySet<Member>;
  /** Whether a name may be in a file of the component that cannot be read. */
  readonly mayBeUnread: (name: string) => boolean;
  readonly fault: (path: Path, message: string) => void;
}

/** The unit that a name means, or none when it is not deployed. */
function resolve(name: string, wanted: 'job' | 'service', path: Path, context: Context): string[] {
  const pool = context.members.filter(({ kind }) => (kind === 'Job') === (wanted === 'job'));
  const named = pool.filter((member) => member.name === name || qualifiedName(member) === name);
  const deployed = named.filter((member) => context.deployed.has(member));
  if (named.length === 0 && !context.mayBeUnread(name)) {
    const hint =
      didYouMean(
        name,
        pool.map((member) => member.name),
      ) || ` Name one of this component's ${wanted}s.`;
    context.fault(path, `this component has no ${wanted} "${name}".${hint}`);
  }
  if (deployed.length > 1) {
    context.fault(
      path,
      `"${name}" is ambiguous. Write ${deployed.map((member) => `"${qualifiedName(member)}"`).join(' or ')}.`,
    );
  }
  return deployed.map(({ unitName }) => unitName);
}

/** A step whose job or services are not deployed is left out. */
export function resolveUpgrade(spec: ComponentSpec, context: Context): Pick<DesiredComponent, 'upgrade' | 'upgradeOn'> {
  const services = (names: readonly string[] | 'all', path: Path): string[] =>
    names === 'all'
      ? [...context.deployed].filter(({ kind }) => kind !== 'Job').map(({ unitName }) => unitName)
      : [...new Set(names.flatMap((name, index) => resolve(name, 'service', [...path, index], context)))];
  const upgrade = (spec.upgrade ?? []).flatMap(({ run, stop, roll, ...conditions }, index): UpgradeStep[] => {
    if (run !== undefined) {
      return resolve(run, 'job', ['upgrade', index, 'run'], context).map((job) => ({
        action: 'run',
        job,
        ...conditions,
      }));
    }
    const action = stop ? 'stop' : 'roll';
    const named = services(stop ?? roll ?? [], ['upgrade', index, action]);
    return named.length > 0 ? [{ action, services: named, ...conditions }] : [];
  });
  return { upgrade, ...(spec.upgradeOn && { upgradeOn: services(spec.upgradeOn, ['upgradeOn']) }) };
}
