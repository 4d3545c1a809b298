import { imageLabel } from '../kube/image.ts';
import { canonical } from '../lib/json.ts';
import type { DesiredComponent } from '../render/desired.ts';
import { type LiveLookup, passes } from './live.ts';
import { type Attempt, type ComponentRecord, type Images, own } from './record.ts';

type ContainerImages = Images[string];
type Move = Pick<Attempt, 'from' | 'to'>;

export interface ImageChange {
  readonly service: string;
  readonly from: string;
  readonly to: string;
}

const LINEAGE_LENGTH = 20;

export function desiredImages(component: DesiredComponent): Images {
  return Object.fromEntries(component.services.map((service) => [service.name, service.images]));
}

export function sameImages(a: Images, b: Images): boolean {
  return canonical(a) === canonical(b);
}

/** Where each service starts from: what was last released, else what runs. A new service has no entry. */
export function startingImages(component: DesiredComponent, record: ComponentRecord, live: LiveLookup): Images {
  const { released, attempt } = record;
  const entries = component.services.flatMap(({ name, key }) => {
    const known = own(released?.images, name) ?? own(attempt?.from, name);
    // What an unfinished install put there has only counted as running once it was healthy.
    const neverRan = own(attempt?.to, name) !== undefined && !passes(live(key));
    const images = known ?? (neverRan ? undefined : live(key)?.images);
    return images ? [[name, images] as const] : [];
  });
  return Object.fromEntries(entries);
}

/** Containers are matched by name, so one that is added, removed or moved is no change of image. */
export function changeOf(move: Move, service: string): ImageChange | undefined {
  const before = own(move.from, service);
  for (const [container, to] of Object.entries(own(move.to, service) ?? {})) {
    const from = own(before, container);
    if (from !== undefined && from !== to) return { service, from, to };
  }
  return undefined;
}

export function changesOf(move: Move): ImageChange[] {
  return Object.keys(move.to).flatMap((service) => changeOf(move, service) ?? []);
}

export function firstChange(attempt: Attempt): ImageChange | undefined {
  return attempt.upgraded[0] === undefined ? undefined : changeOf(attempt, attempt.upgraded[0]);
}

/** `web: 1.4 → 1.5`, or the whole references when the tags do not tell them apart. */
export function describeChange({ service, from, to }: ImageChange): string {
  const [before, after] = imageLabel(from) === imageLabel(to) ? [from, to] : [imageLabel(from), imageLabel(to)];
  return `${service}: ${before} → ${after}`;
}

function matches(a: ContainerImages, b: ContainerImages | undefined): boolean {
  const shared = Object.keys(a).filter((container) => own(b, container) !== undefined);
  return shared.length > 0 && shared.every((container) => a[container] === b?.[container]);
}

/** Where a service's new images stand in its lineage, or -1 when it has not had them: it goes forward. */
export function placeInLineage(record: ComponentRecord, service: string, to: Images): number {
  return (own(record.lineage, service) ?? []).findLastIndex((earlier) => matches(earlier.images, own(to, service)));
}

/** The irreversible step that a move would go back past, if any. */
export function irreversibleBehind(record: ComponentRecord, move: Move): string | undefined {
  const open = record.attempt;
  if (open?.irreversible && open.upgraded.some((service) => returns(record, open, service, move.to)))
    return open.irreversible;
  for (const { service } of changesOf(move)) {
    const place = placeInLineage(record, service, move.to);
    const passed =
      place < 0 ? undefined : record.lineage[service]?.slice(place).find((earlier) => earlier.irreversible);
    if (passed) return passed.irreversible;
  }
  return undefined;
}

function returns(record: ComponentRecord, open: Attempt, service: string, to: Images): boolean {
  return matches(own(open.from, service) ?? {}, own(to, service)) || placeInLineage(record, service, to) >= 0;
}

/** Going back drops what came after, so that going forward again counts as an upgrade and runs the steps again. */
export function lineageAfter(record: ComponentRecord, attempt: Attempt): ComponentRecord['lineage'] {
  const entries = Object.keys(attempt.to).flatMap((service) => {
    let lineage = own(record.lineage, service) ?? [];
    if (changeOf(attempt, service)) {
      const place = placeInLineage(record, service, attempt.to);
      const irreversible = attempt.upgraded.includes(service) ? attempt.irreversible : undefined;
      const left = { images: own(attempt.from, service) ?? {}, irreversible };
      if (place >= 0) lineage = lineage.slice(0, place);
      else if (attempt.kind !== 'rollback') lineage = [...lineage, left].slice(-LINEAGE_LENGTH);
    }
    return lineage.length > 0 ? [[service, lineage] as const] : [];
  });
  return Object.fromEntries(entries);
}
