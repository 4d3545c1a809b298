/**
 * Works through queues, several items at a time. A lane stays with its queue for as long as it can, since moving costs
 * a set-up, and then helps where the most is left for each lane.
 */
export async function inLanes<T>(queues: T[][], lanes: number, work: (next: () => T | undefined) => Promise<void>) {
  const workers = new Map(queues.map((queue) => [queue, 0]));
  const backlog = (queue: T[]) => queue.length / (workers.get(queue) + 0.5);
  const lane = async () => {
    for (;;) {
      const [queue] = queues.toSorted((a, b) => backlog(b) - backlog(a));
      if (!queue?.length) return;
      workers.set(queue, workers.get(queue) + 1);
      await work(() => queue.shift());
      workers.set(queue, workers.get(queue) - 1);
    }
  };
  await Promise.all(Array.from({ length: lanes }, lane));
}
