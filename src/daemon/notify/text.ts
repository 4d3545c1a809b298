import { UserError } from '../../lib/errors.ts';

export function oneLine(text: string): string {
  return text.replace(/[\s\p{Cc}]+/gu, ' ').trim();
}

/** The error names the setting and never quotes it, since a webhook's address is its password. */
export function httpUrl(text: string, setting: string): string {
  if (/^https?:\/\/\S+$/i.test(text) && URL.canParse(text)) return text;
  throw new UserError(`${setting} is no web address. Write it in full, beginning with https://.`);
}
