import { gunzipSync } from 'node:zlib';
import { differences } from './differences.ts';

/** The records of components that a page of trueup's state holds. A large one is stored elsewhere, and left out. */
function recordsIn(page) {
  return Object.values(page.binaryData ?? {})
    .filter((text) => text?.startsWith('H4sI'))
    .map((text) => JSON.parse(gunzipSync(Buffer.from(text, 'base64')).toString()))
    .filter((record) => record.objects);
}

/** Gives a function that says what a write's body changes in the records as they are now, and whose they are. */
export async function explainRecordWrites(kube, stack: string) {
  const pages = await kube.list('/api/v1/namespaces/trueup-system/configmaps', `trueup.dev/record-of=${stack}`);
  const before = new Map(pages.flatMap(recordsIn).map((record) => [record.name, record]));
  return (body: string) =>
    recordsIn(JSON.parse(body)).map((record) => {
      const changes = differences(before.get(record.name), record);
      const words = changes.map(
        ({ path, expected, actual }) => `${path} from ${JSON.stringify(expected)} to ${JSON.stringify(actual)}`,
      );
      return {
        component: record.name,
        what: `its record: ${words.join(', ').slice(0, 600) || 'unchanged'}`,
        // The message quotes the objects' status, which controllers go on changing between two syncs.
        isNews: changes.length === 1 && changes[0].path === '/message',
      };
    });
}
