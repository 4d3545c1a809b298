import { createHmac } from 'node:crypto';
import { canonical } from './json.ts';

/** Hashes a JSON value to 20 hex digits. */
export type Hasher = (value: unknown) => string;

/** Keyed, so that whoever may read a Deployment cannot test guesses at a secret against its hashes. */
export function keyedHasher(key: Uint8Array | string): Hasher {
  return (value) => createHmac('sha256', key).update(canonical(value)).digest('hex').slice(0, 20);
}

/** For content that holds no secret, and must hash the same in every cluster. */
export const plainHash: Hasher = keyedHasher('trueup');
