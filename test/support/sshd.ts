import { execFileSync, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { onTestFinished } from 'vitest';
import { type Repo, tempFolder, writeFiles } from './git.ts';
import { packagedProgram } from './programs.ts';
import { addSystemUser } from './system.ts';

export async function sshKey() {
  const file = join(tempFolder(), 'key');
  execFileSync(await packagedProgram('ssh-keygen', 'openssh'), ['-q', '-t', 'ed25519', '-N', '', '-C', '', '-f', file]);
  return { file, text: readFileSync(file, 'utf8'), public: readFileSync(`${file}.pub`, 'utf8').trim() };
}

/** A real sshd on loopback, one process a connection, that lets this key fetch this repository and do nothing else. */
export async function serveSsh(repo: Repo, publicKey: string) {
  const sshd = await packagedProgram('sshd', 'openssh');
  const folder = tempFolder();
  const host = await sshKey();
  const path = fileURLToPath(repo.url);
  const settings = [
    `HostKey ${host.file}`,
    `AuthorizedKeysFile ${folder}/authorized`,
    'StrictModes no',
    'AuthenticationMethods publickey',
    `SetEnv "PATH=${process.env.PATH}"`,
    `ForceCommand git upload-pack '${path}'`,
  ];
  writeFiles(folder, { authorized: `restrict ${publicKey}\n`, config: `${settings.join('\n')}\n` });
  const config = ['-f', join(folder, 'config')];
  // Only when root runs it does sshd need these two.
  const complaint = () => spawnSync(sshd, ['-t', ...config], { encoding: 'utf8' }).stderr;
  if (complaint().includes('Privilege separation user')) await addSystemUser('sshd');
  const missing = /Missing privilege separation directory: (\S+)/.exec(complaint())?.[1];
  if (missing) mkdirSync(missing, { recursive: true, mode: 0o755 });

  const server = createServer({ pauseOnConnect: true }, (socket) => {
    spawn(sshd, ['-i', ...config], { stdio: [socket, socket, 'ignore'] });
    socket.destroy();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  const { port } = server.address() as { port: number };
  return {
    url: `ssh://${userInfo().username}@127.0.0.1:${port}${path}`,
    name: `[127.0.0.1]:${port}`,
    key: host.public,
  };
}
