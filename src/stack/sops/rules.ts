import { RE2JS, RE2JSSyntaxException } from 're2js';
import { stringAt } from '../../lib/json.ts';
import { envelopeOf } from './envelope.ts';
import type { Leaf } from './leaves.ts';

type KeyTest = (key: string) => boolean;

function matcher(pattern: string): KeyTest {
  try {
    const compiled = RE2JS.compile(pattern);
    return (key) => compiled.matcher(key).find();
  } catch (error) {
    if (!(error instanceof RE2JSSyntaxException)) throw error;
    // To sops, a pattern that does not compile matches nothing.
    return () => false;
  }
}

/** Tells which values of a file must be encrypted, by the rule in its metadata. A file has at most one rule. */
export function encryptionRule(metadata: unknown): (leaf: Leaf) => boolean {
  // The parser keeps no comments, so under these rules a value's form decides. The MAC covers it all the same.
  if (stringAt(metadata, 'encrypted_comment_regex') || stringAt(metadata, 'unencrypted_comment_regex'))
    return ({ text }) => envelopeOf(text) !== undefined;
  for (const prefix of ['encrypted', 'unencrypted']) {
    const [pattern, suffix] = [stringAt(metadata, `${prefix}_regex`), stringAt(metadata, `${prefix}_suffix`)];
    const test = pattern ? matcher(pattern) : suffix && ((key: string): boolean => key.endsWith(suffix));
    if (test) return ({ keys }) => keys.some(test) === (prefix === 'encrypted');
  }
  return () => true;
}
