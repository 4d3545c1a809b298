import { type Hook, hookStem } from '../manifest/hooks.ts';
import type { ReadComponent } from './read.ts';

/** A name for each hook that no other hook, service or job of the component has. Other components never see it. */
export function hookNames({ hooks, members }: ReadComponent): Map<Hook, string> {
  const taken = new Set(members.map(({ unitName }) => unitName));
  const names = new Map<Hook, string>();
  for (const hook of hooks) {
    const stem = hookStem(hook.object);
    const isShared = taken.has(stem) || hooks.some((other) => other !== hook && hookStem(other.object) === stem);
    const wanted = isShared ? `${stem}-${hook.stage}` : stem;
    let name = wanted;
    for (let count = 2; taken.has(name); count += 1) name = `${wanted}-${count}`;
    taken.add(name);
    names.set(hook, name);
  }
  return names;
}
