// A program that trueup starts may ask the user something, and a display that redraws itself would erase the question.
import { channel } from 'node:diagnostics_channel';

const prompts = channel('trueup:prompt');

/** Runs work during which another program may write to the terminal. */
export async function whilePrompting<T>(work: () => Promise<T>): Promise<T> {
  prompts.publish(true);
  try {
    return await work();
  } finally {
    prompts.publish(false);
  }
}

/** Hears when such work starts and ends. Returns the way to stop listening. */
export function onPrompt(listener: (isOpen: boolean) => void): () => void {
  const relay = (message: unknown): void => listener(message === true);
  prompts.subscribe(relay);
  return () => prompts.unsubscribe(relay);
}
