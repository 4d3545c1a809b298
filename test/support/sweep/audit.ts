import { closeSync, fstatSync, openSync, readSync, statSync } from 'node:fs';

/** A write, as the API server logged it. */
export interface AuditEntry {
  verb: string;
  resource: string;
  name: string;
  succeeded: boolean;
  received: number;
  completed: number;
}

/** Follows the API server's audit log, and keeps the writes by their audit ID. */
export function followAuditLog(path: string) {
  const writes = new Map<string, AuditEntry>();
  const buffer = Buffer.alloc(1 << 20);
  let file = openSync(path, 'r');
  let partial = '';

  function note(line: string) {
    if (!/"verb":"(create|update|patch|delete)/.test(line)) return;
    const { auditID, verb, objectRef, responseStatus, requestReceivedTimestamp, stageTimestamp } = JSON.parse(line);
    writes.set(auditID, {
      verb,
      resource: objectRef?.resource,
      name: objectRef?.name ?? '',
      succeeded: responseStatus?.code < 300,
      received: Date.parse(requestReceivedTimestamp),
      completed: Date.parse(stageTimestamp),
    });
  }

  function readOn() {
    const current = statSync(path, { throwIfNoEntry: false });
    for (let size = readSync(file, buffer); size > 0; size = readSync(file, buffer)) {
      const lines = (partial + buffer.toString('latin1', 0, size)).split('\n');
      partial = lines.pop();
      lines.forEach(note);
    }
    // The server starts a new file when one has grown large.
    if (!current || current.ino === fstatSync(file).ino) return;
    closeSync(file);
    file = openSync(path, 'r');
    readOn();
  }

  return { readOn, get: (id: string) => writes.get(id), close: () => closeSync(file) };
}
