import { UserError } from '../lib/errors.ts';
import { stringAt } from '../lib/json.ts';
import { wholeLines } from './excerpt.ts';

const LONGEST_EXCERPT = 200;

/** The API server's answer to a request that it did not carry out. Status 0 means that no answer came. */
export class ApiError extends UserError {
  readonly status: number;
  /** The server's Status object. */
  readonly body: unknown;

  constructor(status: number, message: string, body?: unknown) {
    super(message);
    this.status = status;
    this.body = body;
  }

  static fromAnswer(status: number, text: string): ApiError {
    try {
      const body: unknown = JSON.parse(text);
      return new ApiError(status, stringAt(body, 'message') ?? `HTTP ${status}`, body);
    } catch {
      const said = text.trim();
      const excerpt = said.length > LONGEST_EXCERPT ? wholeLines(said.slice(0, LONGEST_EXCERPT)).trimEnd() : said;
      return new ApiError(status, `HTTP ${status}${excerpt && `: ${excerpt}`}`);
    }
  }
}

export function hasStatus(error: unknown, ...statuses: readonly number[]): error is ApiError {
  return error instanceof ApiError && statuses.includes(error.status);
}

/** Whether the same request may succeed later with nothing mended: the server is away, busy or restarting. */
export function isOutage(error: unknown): boolean {
  return (
    hasStatus(error, 0, 401, 408, 429, 502, 503, 504) ||
    (hasStatus(error, 500) && /etcd|timed? ?out/i.test(error.message))
  );
}

/** Whether the server turned the request down, and will again until something is mended. */
export function isRefusal(error: unknown): error is ApiError {
  return error instanceof ApiError && !isOutage(error);
}

/** Undefined in place of an error with one of these statuses. */
export async function unless<T>(statuses: readonly number[], request: Promise<T>): Promise<T | undefined> {
  try {
    return await request;
  } catch (error) {
    if (hasStatus(error, ...statuses)) return undefined;
    throw error;
  }
}
