import { execFile } from 'node:child_process';

/** Runs a program to its end. A failure is a result, since the tools are also given inputs that they refuse. */
export function run(program: string, args: string[], env: NodeJS.ProcessEnv) {
  return new Promise<{ ok: boolean; stdout: string; stderr: string }>((resolve) => {
    execFile(program, args, { env, maxBuffer: 2 ** 28 }, (error, stdout, stderr) =>
      resolve({ ok: !error, stdout, stderr: stderr || (error?.message ?? '') }),
    );
  });
}
