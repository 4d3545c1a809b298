import { UserError } from '../../lib/errors.ts';
import type { PodFact, Ref } from './ref.ts';

// What is known only inside a running pod. A template can leave a place for it, but cannot compute with it.

/** The variable that holds each fact in a container, and the field of the pod that fills it. */
export const POD_FACTS = {
  ip: { variable: 'TRUEUP_POD_IP', fieldPath: 'status.podIP' },
  name: { variable: 'TRUEUP_POD_NAME', fieldPath: 'metadata.name' },
  node: { variable: 'TRUEUP_POD_NODE', fieldPath: 'spec.nodeName' },
} as const satisfies Record<PodFact, unknown>;

/** Gives what to print in the place of a fact's variable. */
export type PodPrinter = (variable: string) => string;

export const POD: Ref = { value: 'pod', name: 'pod', secret: false, pod: 'whole' };

const CHOICES = 'pod.ip, pod.name or pod.node';

export function podFact(parent: Ref, key: string, secretKey: boolean): Ref {
  if (parent.pod !== 'whole' || secretKey || !Object.hasOwn(POD_FACTS, key))
    throw new UserError(`${parent.name}.${secretKey ? '(a secret key)' : key} is not known. Use ${CHOICES}.`);
  return { value: key, name: `pod.${key}`, secret: false, pod: key as PodFact };
}

export function refusePod(ref: Ref): void {
  if (!ref.pod) return;
  const example = ref.pod === 'whole' ? 'pod.ip' : ref.name;
  throw new UserError(
    `${ref.name} is known only inside the pod, so no helper, condition or loop can use it. Print it as it is: {{${example}}}.`,
  );
}

export function printPod({ name, pod = 'whole' }: Ref, printer: PodPrinter | undefined): string {
  if (pod === 'whole') throw new UserError(`pod is not text. Use ${CHOICES}.`);
  if (printer) return printer(POD_FACTS[pod].variable);
  throw new UserError(
    `${name} works only in a file of files/, in env, and in the words of command and args. In a script, read a variable that env sets to it; in a manifest, use fieldRef.`,
  );
}
