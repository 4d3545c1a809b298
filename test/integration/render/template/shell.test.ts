import { execFileSync, spawnSync } from 'node:child_process';
import { describe, expect, test } from 'vitest';
import { Templates } from '../../../../src/render/template/engine.ts';

const templates = new Templates(new Map([['say', { text: "printf %s '{{text}}'", file: 'say.hbs' }]]));

/** In these sources, § stands for the secret. Handlebars drops one of two backslashes before it. */
function shell(source, secret, prefix = 'TRUEUP_SECRET_') {
  const data = { values: { quote: "'" }, secrets: { s: secret, list: [secret, secret] } };
  return templates.shell(source.replaceAll('§', '{{secrets.s}}'), { file: 'f' }, { data }, prefix);
}

const NASTY = ['', 'a  b', '*', `it's "so" \\ \\n $HOME \${x} $(echo no) \`echo no\` ; & | # ! ) }`, 'a\nEOF\n\té'];
const SHELLS = ['sh', 'bash'].filter((name) => spawnSync(name, ['-c', ':']).status === 0);

describe.each(SHELLS)('%s takes a secret as data', (program) => {
  test.each([
    ['printf "[%s]" § a§b', '[§][a§b]'],
    ["printf '[%s]' 'a § $b \\\\§'", '[a § $b \\§]'],
    ['x=1; printf "[%s]" "it\'s §b $x§ \\"§\\" \\\\\\§"', '[it\'s §b 1§ "§" \\§]'],
    ['printf %s "$(printf "[%s]" § \'§\' "§")§"', '[§][§][§]§'],
    ['printf %s "$( (printf %s §); printf %s §)"', '§§'],
    ['printf %s "$(case a in a) printf %s §;; esac)§"', '§§'],
    ['x=§; printf %s "$x" "${u:-§ }" ${u:-§"."} "${u:-\'§\'}"', "§§ §.'§'"],
    ["# it's §\nprintf %s a#'§' $((1<<2))§ `echo b`§", 'a#§4§b§'],
    ['cat <<EOF; printf %s §\n\'§\' "§" $(printf %s §)\nEOF\nprintf %s §', '\'§\' "§" §\n§§'],
    ["cat <<-A; cat <<'B'\n\t§.\n\tA\nit's\nB\nprintf %s §", "§.\nit's\n§"],
    ['printf %s {{values.quote}}§{{values.quote}} \\\n §', '§§'],
    ['{{#each secrets.list}}printf "[%s]" {{this}};{{/each}}', '[§][§]'],
    ['{{> say text=secrets.s}}', '§'],
    ['sh -c \'printf %s "$1"\' - §', '§'],
  ])('%j', (source, expected) => {
    const scripts = NASTY.map((secret) => {
      const { script, secrets } = shell(source, secret);
      const env = Object.fromEntries(secrets.map((value, index) => [`TRUEUP_SECRET_${index}`, value]));
      const output = execFileSync(program, ['-c', script], {
        env: { ...env, PATH: process.env.PATH },
        encoding: 'utf8',
      });
      expect(output).toBe(expected.replaceAll('§', () => secret));
      return script;
    });
    expect(new Set(scripts).size).toBe(1);
  });
});

test.each(
  [
    ["cat <<'EOF'\n§\nEOF", 'f:2:1  a secret cannot be passed safely in a here-document whose delimiter is quoted'],
    ['cat <<§', "here-document's delimiter"],
    ['echo $((1 + §))', 'arithmetic'],
    ['echo `echo §`', 'write $(…)'],
    ["echo $'§'", "in $'…'"],
    ['echo \\\\§', 'after a backslash'],
    ['echo "$§"', 'after a $'],
    ['echo ${x#§ }', 'this form of ${…}'],
    ['eval "x=§"', 'eval, sh -c or su -c'],
    ["exec /bin/bash -ec 'echo §'", 'eval, sh -c or su -c'],
    ['su app -c "echo §"', 'eval, sh -c or su -c'],
    ['sh <<EOF\necho §\nEOF', 'another shell'],
    [`${'$('.repeat(20_000)}§`, 'cannot be passed safely'],
  ].map(([source, message]) => [message, source]),
)('refused: %s', (message, source) => {
  expect(() => shell(source, 'hunter2')).toThrow(message);
});

test('a NUL is refused', () => {
  expect(() => shell('echo §', 'a\0')).toThrow('NUL');
});

test('what a helper makes of a secret is a secret too, under the given prefix', () => {
  expect(shell('login {{base64 secrets.s}} {{base64 "a"}}', 'b', 'INIT_')).toEqual({
    script: 'login "${INIT_0}" YQ==',
    secrets: ['Yg=='],
  });
});
