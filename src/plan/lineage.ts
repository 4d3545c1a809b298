// Tells going back from an upgrade. A service's line is the images that it has had, oldest first: its lineage, then
// those that run, then those of an open attempt whose irreversible step began.

import { compareVersions } from '../kube/image-version.ts';
import { type CommitOrder, type Position, positionOf } from './image-order.ts';
import { changeOf, changesOf, type Move } from './images.ts';
import { type Attempt, type ComponentRecord, type EarlierImages, own } from './record.ts';

type ContainerImages = EarlierImages['images'];
type Line = readonly EarlierImages[];

/** How new images stand to the last of a line. */
interface Comparison {
  /** Every image that changes is older. */
  readonly older: boolean;
  /** The first irreversible step that one of them goes back past, or may. */
  readonly passed: string | undefined;
  /** What of the line still leads up to them, if they are older. */
  readonly kept: Line;
}

const LINEAGE_LENGTH = 20;

/** Whether a service's new images are older than those that run, or than those of an irreversible step that began. */
export function goesBack(record: ComponentRecord, move: Move, service: string, order?: CommitOrder): boolean {
  return (
    compareWithRunning(record, move, service, order).older ||
    compareWithBegun(record, move, service, order)?.older === true
  );
}

/** Whether the service had exactly these images on its way to those that run. */
export function isInLineage(record: ComponentRecord, move: Move, service: string): boolean {
  return placeIn(own(record.lineage, service) ?? [], own(move.to, service) ?? {}) >= 0;
}

/** The irreversible step that a move would go back past, if any. */
export function irreversibleBehind(record: ComponentRecord, move: Move, order?: CommitOrder): string | undefined {
  const open = record.attempt;
  if (open?.upgraded.some((service) => compareWithBegun(record, move, service, order)?.passed))
    return open.irreversible;
  return changesOf(move)
    .map(({ service }) => compareWithRunning(record, move, service, order).passed)
    .find((step) => step !== undefined);
}

/** Going back drops what came after, so that going forward again counts as an upgrade and runs the steps again. */
export function lineageAfter(
  record: ComponentRecord,
  attempt: Attempt,
  order?: CommitOrder,
): ComponentRecord['lineage'] {
  // The commits that showed an attempt to go back may be out of reach when it ends, but its kind still says so.
  const wentBack: CommitOrder = (container, image, other) => {
    const left = own(own(attempt.from, container.service), container.container);
    return order?.(container, image, other) ?? (other === left ? -1 : undefined);
  };
  const explained = changesOf(attempt).some(({ service }) => compareWithRunning(record, attempt, service, order).older);
  const known = attempt.kind === 'back' && !explained ? wentBack : order;
  const entries = Object.keys(attempt.to).flatMap((service) => {
    let lineage: Line = own(record.lineage, service) ?? [];
    if (changeOf(attempt, service)) {
      const { older, kept } = compareWithRunning(record, attempt, service, known);
      const irreversible = attempt.upgraded.includes(service) ? attempt.irreversible : undefined;
      const left = { images: own(attempt.from, service) ?? {}, irreversible };
      if (older) lineage = kept;
      else if (attempt.kind !== 'rollback') lineage = [...lineage, left].slice(-LINEAGE_LENGTH);
    }
    return lineage.length > 0 ? [[service, lineage.slice()] as const] : [];
  });
  return Object.fromEntries(entries);
}

function compareWithRunning(record: ComponentRecord, move: Move, service: string, order?: CommitOrder): Comparison {
  const line = [...(own(record.lineage, service) ?? []), { images: own(move.from, service) ?? {} }];
  return compare(line, own(move.to, service) ?? {}, { component: record.name, service }, order);
}

function compareWithBegun(
  { name, attempt, lineage }: ComponentRecord,
  move: Move,
  service: string,
  order?: CommitOrder,
): Comparison | undefined {
  if (!attempt?.irreversible || !attempt.upgraded.includes(service)) return undefined;
  const line = [
    ...(own(lineage, service) ?? []),
    { images: own(attempt.from, service) ?? {}, irreversible: attempt.irreversible },
    { images: own(attempt.to, service) ?? {} },
  ];
  return compare(line, own(move.to, service) ?? {}, { component: name, service }, order);
}

function compare(
  line: Line,
  images: ContainerImages,
  owner: { component: string; service: string },
  order: CommitOrder | undefined,
): Comparison {
  const last = line.at(-1)?.images ?? {};
  const changed = Object.entries(images).filter(([container, image]) => (own(last, container) ?? image) !== image);
  const place = changed.length > 0 ? placeIn(line.slice(0, -1), images) : -1;
  if (place >= 0) {
    const passed = line.slice(place).find((earlier) => earlier.irreversible)?.irreversible;
    // A lineage may hold a downgrade that was run as an upgrade. Versions overrule it, unless that would lift a guard.
    const newer = changed.every(([container, image]) => compareVersions(image, own(last, container) ?? '') === 1);
    if (passed || !newer) return { older: true, passed, kept: line.slice(0, place) };
  }
  const older = new Map<string, Position>();
  for (const [container, image] of changed) {
    const earlier = line.map((entry) => own(entry.images, container));
    const position = positionOf(image, earlier, (other) => order?.({ ...owner, container }, image, other));
    if (position.before < line.length) older.set(container, position);
  }
  const passed = line.find(
    (entry, index) => entry.irreversible && movedBy(line, index, older).some(({ after }) => after <= index),
  );
  return {
    older: older.size > 0 && older.size === changed.length,
    passed: passed?.irreversible,
    kept: leadingUpTo(line, images, older),
  };
}

/** A step belongs to the containers whose images changed with it. An older sidecar undoes no migration of the app. */
function movedBy(line: Line, index: number, older: ReadonlyMap<string, Position>): Position[] {
  return [...older]
    .filter(([container]) => own(line[index]?.images, container) !== own(line[index + 1]?.images, container))
    .map(([, position]) => position);
}

/** A step that was passed is forgotten, since --force vouched that its data is restored. One in doubt stays a guard. */
function leadingUpTo(line: Line, images: ContainerImages, older: ReadonlyMap<string, Position>): Line {
  return line.slice(0, -1).flatMap((entry, index) => {
    const isLeftBehind = (container: string): boolean =>
      entry.images[container] === images[container] || index >= (older.get(container)?.before ?? line.length);
    const containers = sharedContainers(entry.images, images);
    if (containers.length > 0 && containers.every(isLeftBehind)) return [];
    return movedBy(line, index, older).some(({ before }) => before <= index + 1) ? { images: entry.images } : entry;
  });
}

function placeIn(line: Line, images: ContainerImages): number {
  return line.findLastIndex((entry) => {
    const containers = sharedContainers(entry.images, images);
    return containers.length > 0 && containers.every((container) => entry.images[container] === images[container]);
  });
}

function sharedContainers(a: ContainerImages, b: ContainerImages): string[] {
  return Object.keys(a).filter((container) => own(b, container) !== undefined);
}
