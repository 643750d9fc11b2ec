import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { messagesModel, startProvider } from '../support/provider.ts';
import { openHostShell } from '../support/terminal.ts';
import { FULL, testEach } from '../support/tiers.ts';
import { BACKENDS, DOCKER, EVERYWHERE, World } from '../support/world.ts';

/** Editors that write their own name and options, installed in the sandbox alone. */
const EDITORS = `mkdir -p ~/.local/bin; cd ~/.local/bin
  printf '%s\\n' '#!/bin/sh' 'for file; do :; done; words="\${0##*/} $*"; echo "by \${words% *}" >"$file"' >editor
  chmod +x editor; cp editor mine; cp editor code; cp editor gits`;

testEach(EVERYWHERE, [DOCKER])("on $backend, as $who, a program finds the host's surroundings", async (where) => {
  const world = new World(where);
  world.write(join(world.home, 'novel.src'), 'xterm-novel|a terminal of tomorrow,\n\tcolors#88, use=xterm,\n');
  world.write(join(world.home, '.gitconfig'), '[user]\nname = Ann\nemail = ann@example.org\n');
  await world.onHost('tic -o ~/described ~/novel.src; mkdir real; ln -s real typed');
  await world.inside(`${EDITORS}; git init -q ~/notes`);

  const survey = world.write(
    'survey',
    `tput colors; ulimit -Ss; ulimit -Sn; ulimit -Hn; ulimit -Sc; nice; id -gn; date -d @0 +%H; echo "$PWD $CLICOLOR $LC_PAPER"
     getent services ssh; getent protocols tcp; echo <(:) >/dev/shm/$$ && rm /dev/shm/$$; touch "$1"
     node -e 'net.createServer().listen(0, os.hostname(), () => console.log("listens") || process.exit())'`,
  );
  const compared = await world.onHost(
    `cd typed; umask 077; ulimit -Ss 4096; ulimit -n 777; ulimit -Sc 0; renice -n 3 $$ >/dev/null
     bash ${survey} host; echo; lea run --quiet bash ${survey} inside`,
    {
      env: {
        ...{ TERM: 'xterm-novel', TERMINFO_DIRS: join(world.home, 'described') },
        ...{ TZ: ':/usr/share/zoneinfo/Asia/Tokyo', CLICOLOR: '1', LC_PAPER: 'C' },
      },
    },
  );
  const [host, inside] = compared.stdout.trim().split('\n\n');
  expect(host).toMatch(/^88\n4096\n777\n/);
  expect(inside, compared.stderr).toBe(host);
  expect(statSync(join(world.workspace, 'real/inside')).mode & 0o777).toBe(0o600);

  const commit = 'git -C ~/notes commit -q --allow-empty && git -C ~/notes log -1 --format=%s';
  const guarded = await world.inside(`${commit}; echo "$TERM \${VISUAL-none} \${PAGER-none}"; tput colors`, {
    env: { TERM: 'xterm-novel', VISUAL: 'code --wait', EDITOR: 'absent', PAGER: 'absent' },
  });
  expect(guarded.stdout, guarded.stderr).toBe('by editor\nxterm-256color none none\n256\n');

  // A description that the sandbox could have written is not read.
  await world.onHost('cp -r ~/described .');
  const chosen = await world.inside(`${commit}; echo $TERM`, {
    env: { EDITOR: '/only/on/the/host/mine -x', TERM: 'xterm-novel', TERMINFO: join(world.workspace, 'described') },
  });
  expect(chosen.stdout, chosen.stderr).toBe('by mine -x\nxterm-256color\n');

  await world.onHost('git config --global core.editor "gits -y"');
  const gits = await world.inside(
    `${commit}; git -c core.editor=mine ${commit.slice(4)}; rm ~/.local/bin/gits; ${commit}`,
  );
  expect(gits.stdout, gits.stderr).toBe('by gits -y\nby mine\nby editor\n');
});

test.each(BACKENDS)("on %s, root's first launch works under a strict umask", async (backend) => {
  const world = new World({ backend, who: 'root' });
  const run = await world.onHost(`umask 077; git init -q; lea run --quiet sh -c 'umask; git status -s'`);
  expect(run.stdout, run.stderr).toBe('0077\n');
});

test.each(BACKENDS)('on %s, lea claude takes Ctrl-G and Ctrl-Z', FULL, async (backend) => {
  const provider = await startProvider(messagesModel({ name: 'Bash', input: { command: 'echo done >made' } }));
  const world = new World({ backend, agents: true, env: { ...provider.env, VISUAL: 'code --wait' } });
  await world.inside(EDITORS);
  const terminal = await openHostShell(world);

  await terminal.enter('lea claude');
  await terminal.sees(/bypass permissions on/);
  await terminal.press('C-g');
  await terminal.sees('by editor');
  await terminal.press('C-z');
  await terminal.sees(/Stopped.*host>/s);
  await terminal.enter('clear; fg');
  await terminal.sees(/^lea claude$.*bypass permissions on/ms);
  await terminal.press('Enter');
  await terminal.sees('All done.');

  expect(readFileSync(join(world.workspace, 'made'), 'utf8')).toBe('done\n');
});

testEach(['bubblewrap', 'firejail'], ['bubblewrap'])(
  'on %s, the programs of an npm prefix outside the home run, and no more is shown',
  async (backend) => {
    const world = new World({ backend });
    const at = (path: string) => join(world.root, path);
    const install = (name: string, how: string) => {
      world.write(at(`${name}/package.json`), JSON.stringify({ name, version: '1.0.0', bin: 'bin/cli.js' }));
      world.write(at(`${name}/bin/cli.js`), '#!/usr/bin/env node\nconsole.log(require("../lib/word.js"))', 0o755);
      world.write(at(`${name}/lib/word.js`), `module.exports = "${name}"`);
      return world.onHost(`npm install --global --offline --prefix ${at('prefix')} ${how} ${at(name)}`);
    };
    const secrets = ['prefix/etc/npmrc', 'prefix/lib/notes', 'linked/.env', 'copied/lib/word.js'].map(at);
    for (const path of secrets) world.write(path, 'secret');
    const env = { PATH: `${at('prefix/bin')}:${world.env.PATH}` };

    await install('copied', '--install-links');
    expect(await world.inside('copied', { env })).toMatchObject({ stdout: 'copied\n' });

    await install('linked', '');
    const { stdout } = await world.inside(
      `copied; linked; cat ${secrets.join(' ')}; touch ${at('prefix/lib/node_modules/x')} && echo writable`,
      { env },
    );
    expect(stdout).toBe('copied\nlinked\n');
  },
);
