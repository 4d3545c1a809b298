import { expect, test } from 'vitest';
import { withEarlier } from '../../../src/cli/earlier.ts';
import { createRepo, tempFolder } from '../../support/git.ts';

const open = (source: string, from: string) => withEarlier({ source }, from, async ({ revision }) => revision);

test('an error about the earlier revision names --from, and quotes the ref as it was typed', async () => {
  const { dir } = createRepo({ a: '1' });
  await expect(open(dir, 'fix--refresh')).rejects.toThrow(/commit "fix--refresh" in .*\. Check --from, and/);
  await expect(open(dir, 'a b')).rejects.toThrow('--from "a b" is not valid.');
  await expect(open(tempFolder(), 'main')).rejects.toThrow('so it has no "main". Drop --from.');
});
