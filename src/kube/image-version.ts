import { parseImage } from './image.ts';

/** -1 when the first of two is the older, and 1 when it is the newer. */
export type Order = -1 | 0 | 1;

interface Version {
  readonly core: readonly number[];
  /** The place in STAGES, then the numbers after it. */
  readonly stage: readonly number[];
  /** Any other suffix, such as `-alpine` or a commit hash. */
  readonly variant: string;
}

const STAGES = ['alpha', 'beta', 'rc', 'final'];
const VERSION = /^v?((?:0|[1-9]\d*)(?:\.\d+)*)(?:[-_.]?(alpha|beta|rc)(?:[-.]?(\d+(?:\.\d+)*))?)?([-_].*)?$/;
/** About one short commit hash in 27 has no letter. */
const HASH_OF_DIGITS = /^\d{7,}(?![.\d])/;

/** Undefined where the tags do not tell: another image, no version, or one like `16` that may stand for `16.1`. */
export function compareVersions(first: string, second: string): Order | undefined {
  const [imageA, imageB] = [parseImage(first), parseImage(second)];
  const [a, b] = [parseVersion(imageA.tag ?? ''), parseVersion(imageB.tag ?? '')];
  if (!a || !b || !isSameImage(imageA.repository, imageB.repository)) return undefined;
  const shared = Math.min(a.core.length, b.core.length);
  const byCore = compareNumbers(a.core.slice(0, shared), b.core.slice(0, shared));
  if (byCore !== 0) return byCore;
  return a.core.length === b.core.length && a.variant === b.variant ? compareNumbers(a.stage, b.stage) : undefined;
}

function parseVersion(tag: string): Version | undefined {
  const [, core, stage = 'final', count, variant = ''] = VERSION.exec(tag.toLowerCase()) ?? [];
  if (core === undefined || HASH_OF_DIGITS.test(tag)) return undefined;
  const numbers = (text: string | undefined): number[] => text?.split('.').map(Number) ?? [];
  return { core: numbers(core), stage: [STAGES.indexOf(stage), ...numbers(count)], variant };
}

function compareNumbers(a: readonly number[], b: readonly number[]): Order {
  for (let index = 0; index < Math.max(a.length, b.length); index += 1) {
    const difference = (a[index] ?? -1) - (b[index] ?? -1);
    if (difference !== 0) return difference < 0 ? -1 : 1;
  }
  return 0;
}

/** Another registry has folders of its own. Within one, `mysql/server` and `mariadb/server` are two programs. */
function isSameImage(first: string, second: string): boolean {
  const [a, b] = [locate(first), locate(second)];
  if (a.registry !== b.registry) return a.path.split('/').at(-1) === b.path.split('/').at(-1);
  return a.path.endsWith(b.path) || b.path.endsWith(a.path);
}

function locate(repository: string): { registry: string; path: string } {
  const registry = /^(?:[^/]*[.:][^/]*|localhost)(?=\/)/.exec(repository)?.[0];
  return registry === undefined
    ? { registry: 'docker.io', path: `/${repository}` }
    : { registry, path: repository.slice(registry.length) };
}
