import { UserError } from '../lib/errors.ts';
import { stringAt } from '../lib/json.ts';
import { wholeLines } from './excerpt.ts';

const LONGEST_EXCERPT = 200;

/** Of a write that failed. After `unknown`, look before you decide: it may have been carried out, or may yet be. */
export type WriteOutcome = 'refused' | 'unknown';

/**
 * - `outage`: the server is away, busy or restarting, and the same request may succeed later with nothing mended.
 * - `webhook`: the server works, but cannot call a webhook.
 * - `refusal`: it will be turned down again until something is mended.
 */
export type ErrorKind = 'outage' | 'webhook' | 'refusal';

// Kubernetes answers all of these with a plain 500, so only its words tell them from a fault of etcd.
const WEBHOOK_DOWN = /failed calling webhook|conversion webhook for .* failed/;
const TOO_LARGE = /request is too large|larger than max/;
const FINAL_500 = /denied the request|failed to create typed|failed to convert|failed to prune|range is full/;
const OUTAGE_STATUSES = [0, 401, 408, 429, 500, 502, 503, 504];

/** A request that failed. Status 0 means that no answer came. */
export class ApiError extends UserError {
  readonly status: number;
  readonly kind: ErrorKind;
  /** The server's Status object. */
  readonly body: unknown;
  /** What a throttling server asks for. */
  retryAfterMs: number | undefined;
  /** For a write. The client makes it `unknown` if an earlier try of the same request was. */
  outcome: WriteOutcome;

  constructor(status: number, message: string, body?: unknown) {
    super(message);
    this.status = status;
    this.body = body;
    this.kind = kindOf(status, message);
    this.outcome = this.kind === 'outage' && status !== 401 && status !== 429 ? 'unknown' : 'refused';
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

/** The server stayed silent for longer than the request allows. */
export class NoAnswer extends ApiError {}

/** This process may no longer write. Whatever it knew of the stack is thrown away, and read again in the next term. */
export class TermEnded extends UserError {}

function kindOf(status: number, message: string): ErrorKind {
  if (status === 500 && WEBHOOK_DOWN.test(message)) return 'webhook';
  if (status === 500 && (TOO_LARGE.test(message) || FINAL_500.test(message))) return 'refusal';
  return OUTAGE_STATUSES.includes(status) ? 'outage' : 'refusal';
}

export function hasStatus(error: unknown, ...statuses: readonly number[]): error is ApiError {
  return error instanceof ApiError && statuses.includes(error.status);
}

export function isOutage(error: unknown): boolean {
  return error instanceof ApiError && error.kind === 'outage';
}

export function isRefusal(error: unknown): error is ApiError {
  return error instanceof ApiError && error.kind === 'refusal';
}

export function isTooLarge(error: ApiError): boolean {
  return TOO_LARGE.test(error.message);
}

export function isWebhookDown(error: unknown): boolean {
  return error instanceof ApiError && error.kind === 'webhook';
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
