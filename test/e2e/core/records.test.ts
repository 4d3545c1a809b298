import { expect, test } from 'vitest';
import { Records } from '../../../src/state/records.ts';
import { failRequests, loseAnswer } from '../../support/faults.ts';
import { testNamespace, testProcess } from './setup.ts';

const saying = (message: string) => (record) => Object.assign(record, { message });

async function writerOf(ref) {
  const process = await testProcess();
  const warnings: string[] = [];
  const records = await Records.load(process.cluster, ref, {
    warn: (message) => warnings.push(message),
    abandon(why) {
      throw new Error(`abandoned: ${why}`);
    },
  });
  return { ...process, records, warnings };
}

/** A writer whose components a and b are on record. */
async function stored() {
  const { ref, kube } = await testNamespace();
  const writer = await writerOf(ref);
  await writer.records.updateStack();
  await Promise.all(['a', 'b'].map((name) => writer.records.update(name, saying('first'))));
  writer.proxy.requests.length = 0;
  const messagesIn = ({ components }: Records) => [...components.values()].map(({ message }) => message);
  return {
    ...writer,
    ref,
    kube,
    page: `trueup.${ref.stack}.components.0`,
    inMemory: () => messagesIn(writer.records),
    inCluster: async () => messagesIn((await writerOf(ref)).records),
  };
}

test('a change shows only once it is stored, and changes made together share a write', async () => {
  const { records, proxy, inMemory, inCluster } = await stored();
  let whileWriting: string[];
  proxy.before = () => !(whileWriting = inMemory());
  await Promise.all(['a', 'b'].map((name) => records.update(name, saying('second'))));
  expect(whileWriting).toEqual(['first', 'first']);
  expect([inMemory(), await inCluster()]).toEqual(Array(2).fill(['second', 'second']));
  expect(proxy.requests).toHaveLength(1);
});

test('a change that is refused has not happened, and is not stored with the next one', async () => {
  const { records, proxy, inMemory, inCluster } = await stored();
  const refusal = failRequests(proxy, () => true, { code: 403 });
  await expect(records.update('a', saying('refused'))).rejects.toMatchObject({ status: 403 });
  refusal.end();
  await records.update('a', () => {});
  expect([inMemory(), await inCluster()]).toEqual(Array(2).fill(['first', 'first']));
});

test('a noted fact shows at once, and outlasts a write that is refused', async () => {
  const { records, proxy, inMemory, inCluster } = await stored();
  records.note('a', saying('noted'));
  expect(inMemory()).toEqual(['noted', 'first']);
  const refusal = failRequests(proxy, () => true, { code: 403 });
  await expect(records.save('a')).rejects.toMatchObject({ status: 403 });
  refusal.end();
  await records.save('a');
  expect(await inCluster()).toEqual(['noted', 'first']);
});

test.each([false, true])('a change whose answer is lost is made once (connection cut: %s)', async (cut) => {
  const { records, proxy, clock, inMemory, inCluster } = await stored();
  const fault = loseAnswer(proxy, () => true, { cut });
  await clock.skipWaits(records.update('a', (record) => (record.message += ' and second')));
  expect(fault.hits).toBe(1);
  expect([inMemory(), await inCluster()]).toEqual(Array(2).fill(['first and second', 'first']));
});

test('a writer gives up its term when an outage outlasts its patience', async () => {
  const { records, proxy, clock, inMemory } = await stored();
  failRequests(proxy, () => true);
  await expect(clock.skipWaits(records.update('a', saying('second')))).rejects.toThrow('abandoned');
  expect(inMemory()).toEqual(['first', 'first']);
  expect(clock.elapsed()).toBeLessThan(120_000);
});

test("an earlier writer cannot replace a newer one's record", async () => {
  const { records, ref, inCluster } = await stored();
  await (await writerOf(ref)).records.update('a', saying('newer'));
  await expect(records.update('a', saying('late'))).rejects.toThrow('was changed by another writer');
  expect(await inCluster()).toEqual(['newer', 'first']);
});

test('a label that a backup tool adds to a page is no other writer', async () => {
  const { records, kube, page, inCluster } = await stored();
  await kube.patch('configmaps', page, { metadata: { labels: { backup: 'yes' } } });
  await records.update('a', saying('second'));
  expect(await inCluster()).toEqual(['second', 'first']);
});

test.each(['write', 'watch'])('a deleted page is written back whole, with a warning, by a %s', async (by) => {
  const { records, kube, page, signal, warnings, inCluster } = await stored();
  if (by === 'watch') await records.watch(signal, () => {});
  await kube.remove('configmaps', page);
  if (by === 'write') await records.update('a', () => {});
  await expect.poll(inCluster).toEqual(['first', 'first']);
  expect(warnings).toEqual([expect.stringContaining(page)]);
});

test('a deleted page is written back whole also when the first try is refused', async () => {
  const { records, kube, page, proxy, inCluster } = await stored();
  await kube.remove('configmaps', page);
  const refusal = failRequests(proxy, ({ method }) => method === 'POST', { code: 403 });
  await expect(records.update('a', saying('refused'))).rejects.toMatchObject({ status: 403 });
  refusal.end();
  await records.update('a', saying('second'));
  expect(await inCluster()).toEqual(['second', 'first']);
});

test('a damaged record is named and never written, and its neighbours work on', async () => {
  const { ref, kube, page } = await stored();
  const truncated = (await kube.get('configmaps', page)).binaryData.a.slice(0, 40);
  await kube.patch('configmaps', page, { binaryData: { a: truncated } });
  const { records } = await writerOf(ref);
  await expect(records.update('a', saying('second'))).rejects.toThrow(
    new RegExp(`record of a in .*${page} is damaged`),
  );
  await records.update('b', saying('second'));
  expect((await kube.get('configmaps', page)).binaryData.a).toBe(truncated);
});
