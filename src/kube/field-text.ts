import { at, stringAt } from '../lib/json.ts';
import type { KubeObject } from './object.ts';
import { groupKind } from './object.ts';

function isEncoded(object: KubeObject, pointer: readonly string[]): boolean {
  return pointer.at(-1) === 'caBundle' || (groupKind(object) === '/Secret' && pointer[0] === 'data');
}

/** A text field, decoded where Kubernetes holds it in base64. */
export function fieldText(object: KubeObject | undefined, pointer: readonly string[]): string | undefined {
  const text = stringAt(object, ...pointer);
  return object && text && isEncoded(object, pointer) ? Buffer.from(text, 'base64').toString() : text;
}

export function setFieldText(object: KubeObject, pointer: readonly string[], text: string): void {
  const value = isEncoded(object, pointer) ? Buffer.from(text).toString('base64') : text;
  Reflect.set(at(object, ...pointer.slice(0, -1)) ?? {}, pointer.at(-1) ?? '', value);
}
