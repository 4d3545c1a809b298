import { at } from '../../lib/json.ts';

/** One encrypted value. Its parts are in base64. */
export interface Envelope {
  readonly data: string;
  readonly iv: string;
  readonly tag: string;
  readonly type: string;
}

/** The plain value of each encrypted one, by its text, or why the file stays shut. */
export type Decryption =
  | { readonly state: 'open'; readonly values: ReadonlyMap<string, unknown> }
  | { readonly state: 'locked'; readonly reason: string };

/** `locked` means that no key was offered. A key that does not fit, like any other fault, throws ProblemError. */
export type Decrypt = (text: string, file: string) => Promise<Decryption>;

const ENVELOPE = /^ENC\[AES256_GCM,data:([^,]*),iv:([^,]+),tag:([^,]+),type:([a-z]+)\]$/;

export function envelopeOf(value: unknown): Envelope | undefined {
  const [whole, data = '', iv = '', tag = '', type = ''] = (typeof value === 'string' && ENVELOPE.exec(value)) || [];
  return whole === undefined ? undefined : { data, iv, tag, type };
}

/** In a list, sops stores a comment as an encrypted item too. */
export function isEncryptedValue(value: unknown): boolean {
  return (envelopeOf(value)?.type ?? 'comment') !== 'comment';
}

export function isEncrypted(document: unknown): boolean {
  return ['mac', 'lastmodified'].some((field) => at(document, 'sops', field) !== undefined);
}
