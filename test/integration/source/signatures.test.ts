import { execFileSync } from 'node:child_process';
import { readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { locate, pathFolders } from '../../../src/source/locate.ts';
import { createRepo, type Repo, tempFolder } from '../../support/git.ts';
import { packagedProgram } from '../../support/programs.ts';
import { sshKey } from '../../support/sshd.ts';
import { fileOf, open, setEnv, text } from './helpers.ts';

const fetch = (repo: Repo, signers) => open(repo.url, { signers }).fetch();

/** Pushes a commit whose object has been edited. */
function pushEdited(repo: Repo, edit: (object: string) => string) {
  const object = fileOf(edit(`${repo.git('cat-file', 'commit', 'HEAD')}\n`));
  const id = repo.git('hash-object', '-w', '-t', 'commit', object);
  repo.git('push', '--force', 'origin', `${id}:main`);
  return id;
}

async function usePrograms(name, conda) {
  const program = await packagedProgram(name, conda);
  setEnv({ PATH: `${process.env.PATH}:${dirname(program)}` });
  return program;
}

test('SSH: only a whole commit, signed by a listed key that is valid today, is taken', async () => {
  await usePrograms('ssh-keygen', 'openssh');
  const [key, stranger] = [await sshKey(), await sshKey()];
  const repo = createRepo({ a: '0' });
  const allowedSigners = fileOf(`# The team\r\n*@example.com ${key.public}`);
  const source = open(repo.url, { signers: { allowedSigners } });
  await expect(source.fetch()).rejects.toThrow('is not signed');

  repo.git('config', 'gpg.format', 'ssh');
  repo.git('config', 'commit.gpgsign', 'true');
  repo.git('config', 'user.signingkey', stranger.file);
  const config = `[gpg "ssh"]\nallowedSignersFile = ${fileOf(`test@example.com ${stranger.public}\n`)}\n`;
  setEnv({ GIT_CONFIG_GLOBAL: fileOf(config) });
  const refused = repo.commit({ a: '1' });
  await expect(source.fetch()).rejects.toMatchObject({
    revision: refused,
    message: expect.stringContaining('not in --allowed-signers'),
  });

  repo.git('config', 'user.signingkey', key.file);
  repo.commit({ a: '2' }, 'Größe\n\ngpgsig in a message is only text');
  expect(await text(await source.fetch(), 'a')).toBe('2');
  expect(await text(await open(repo.dir, { ref: 'HEAD', signers: { allowedSigners } }).fetch(), 'a')).toBe('2');
  await expect(open(repo.dir, { ref: 'HEAD~1', signers: { allowedSigners } }).fetch()).rejects.toThrow('is refused');
  expect(() => open(repo.dir, { signers: { allowedSigners } })).toThrow('nobody has signed');
  await expect(fetch(repo, { gpgKeys: allowedSigners })).rejects.toThrow('needs --allowed-signers');
  for (const missing of ['', `${allowedSigners}.gone`])
    await expect(fetch(repo, { allowedSigners: missing })).rejects.toThrow('--allowed-signers names (ENOENT)');

  for (const [options, message] of [
    ['valid-before="20200101"', 'expired'],
    ['namespaces="file"', 'does not allow'],
  ]) {
    writeFileSync(allowedSigners, `test@example.com ${options} ${key.public}\n`);
    await expect(source.fetch()).rejects.toThrow(message);
  }
  writeFileSync(allowedSigners, `test@example.com ${key.public}\n`);
  pushEdited(repo, (object) => object.replace(/^tree \w+/, `tree ${repo.git('rev-parse', 'HEAD~1^{tree}')}`));
  await expect(source.fetch()).rejects.toThrow('does not match');
  pushEdited(repo, (object) => object.replace(/^gpgsig [^]*?END SSH SIGNATURE-----\n/m, '$&$&'));
  await expect(source.fetch()).rejects.toThrow('not one SSH or GPG signature');

  pushEdited(repo, (object) => object);
  const onlyGit = tempFolder();
  symlinkSync(locate('git', pathFolders(process.env)), join(onlyGit, 'git'));
  setEnv({ PATH: onlyGit });
  await expect(source.fetch()).rejects.toThrow('needs the program ssh-keygen');
});

test("GPG: an unknown, expired or revoked key is refused, whatever the machine's keyring holds", async () => {
  const program = await usePrograms('gpg', 'gnupg');
  const home = tempFolder();
  setEnv({ GNUPGHOME: home });
  onTestFinished(() => void execFileSync(join(dirname(program), 'gpgconf'), ['--homedir', home, '--kill', 'all']));
  const gpg = (args: string[], input = '') =>
    execFileSync(program, ['--batch', '--pinentry-mode=loopback', '--passphrase=', ...args], { input, stdio: 'pipe' });
  const PAST = ['--faked-system-time', '20200101T000000!'];
  gpg(['--quick-generate-key', 'good@example.com', 'ed25519', 'sign', 'never']);
  gpg([...PAST, '--quick-generate-key', 'old@example.com', 'ed25519', 'sign', '1d']);
  const repo = createRepo({ a: '1' });
  const sign = (user, flags = [], edit = (object) => object) =>
    pushEdited(repo, (object) => {
      const signature = gpg([...flags, '-u', user, '--armor', '--detach-sign'], object)
        .toString()
        .trim();
      return edit(object.replace('\n\n', `\ngpgsig ${signature.replaceAll('\n', '\n ')}\n\n`));
    });
  const keys = (...args) => ({ gpgKeys: fileOf(gpg(['--export', ...args])) });

  sign('old@example.com', PAST);
  await expect(fetch(repo, keys())).rejects.toThrow('key has expired');
  sign('good@example.com', [], (object) => `${object}More\n`);
  await expect(fetch(repo, keys())).rejects.toThrow('does not match');

  const good = sign('good@example.com');
  for (const signers of [keys(), keys('--armor')]) expect((await fetch(repo, signers)).revision).toBe(good);
  await expect(fetch(repo, keys('old@example.com'))).rejects.toThrow('not in --gpg-keys');
  await expect(fetch(repo, { gpgKeys: fileOf('nothing') })).rejects.toThrow('holds no public key');
  await expect(fetch(repo, { allowedSigners: fileOf('nothing') })).rejects.toThrow('needs --gpg-keys');

  const [, print] = /^fpr:+(\w+)/m.exec(gpg(['--with-colons', '--list-keys', 'good@example.com']).toString());
  gpg(['--import'], readFileSync(join(home, 'openpgp-revocs.d', `${print}.rev`), 'utf8').replace(':-----', '-----'));
  await expect(fetch(repo, keys('--armor'))).rejects.toThrow('is revoked');
});
