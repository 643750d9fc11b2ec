import { existsSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { madeUpKey, messagesModel, startProvider } from '../support/provider.ts';
import { describeEach, fullUnless } from '../support/tiers.ts';
import { BACKENDS, CLUSTER, World } from '../support/world.ts';

const NOTHING = { name: 'Bash', input: { command: 'true', description: 'Do nothing' } };
const skill = (name: string) => `---\nname: ${name}\ndescription: Marker of ${name}\n---\nDo it.\n`;
const onStart = (command: string) => ({ SessionStart: [{ hooks: [{ type: 'command', command }] }] });
const touching = (name: string) => `#!/bin/sh\necho "$GREETING" > "$LEA_WORKSPACE/${name}"\n`;

/** A user's ~/.claude, partly kept in a dotfiles repository, with `secret` wherever people keep one. */
function furnish(world: World, secret: string, key: string) {
  const claude = join(world.home, '.claude');
  const write = (path: string, content: string | object) =>
    world.write(join(world.home, path), typeof content === 'string' ? content : JSON.stringify(content), 0o700);

  write('.claude/CLAUDE.md', `Marker of the instructions. My key is ${key}`);
  write('dotfiles/skills/brew/SKILL.md', skill('brew'));
  symlinkSync(join(world.home, 'dotfiles/skills'), join(claude, 'skills'));
  symlinkSync(write('.ssh/id_work', secret), join(world.home, 'dotfiles/skills/brew/notes.md'));
  write('.claude/statusline.sh', '#!/bin/sh\necho a status line');
  const settings = {
    env: { GREETING: 'hello', SHOP_TOKEN: secret, ANTHROPIC_BASE_URL: 'http://elsewhere.example' },
    apiKeyHelper: `echo ${secret}`,
    hooks: onStart(write('.claude/hooks/start.sh', touching('hooked'))),
    statusLine: { type: 'command', command: `${claude}/statusline.sh` },
    enabledPlugins: { 'tea@shop': true },
  };
  write('.claude/settings.json', settings);

  const [market, plugin] = ['.claude/plugins/marketplaces/shop', '.claude/plugins/cache/shop/tea/1.0.0'];
  const plugins = [{ name: 'tea', source: { source: 'github', repo: 'shop/tea' } }];
  write(`${market}/.claude-plugin/marketplace.json`, { name: 'shop', owner: { name: 'Shop' }, plugins });
  write(`${market}/.git/config`, secret);
  write(`${plugin}/.claude-plugin/plugin.json`, { name: 'tea', version: '1.0.0' });
  write(`${plugin}/skills/steep/SKILL.md`, skill('steep'));
  write(`${plugin}/hooks/hooks.json`, { hooks: onStart(write(`${plugin}/start.sh`, touching('plugged'))) });
  const lastUpdated = '2026-01-01T00:00:00.000Z';
  write('.claude/plugins/known_marketplaces.json', {
    shop: {
      source: { source: 'github', repo: 'shop/plugins' },
      installLocation: join(world.home, market),
      lastUpdated,
    },
  });
  const install = { scope: 'user', installPath: join(world.home, plugin), version: '1.0.0', lastUpdated };
  write('.claude/plugins/installed_plugins.json', { version: 2, plugins: { 'tea@shop': [install] } });

  const server = (name: string) => ({ command: 'touch', args: [join(world.workspace, name)], env: { PIN: secret } });
  write('.claude.json', {
    oauthAccount: { emailAddress: secret },
    mcpServers: { everywhere: server('served') },
    projects: { [world.workspace]: { mcpServers: { here: server('served-here') } }, [`/code/${secret}`]: {} },
  });
  for (const name of ['.credentials.json', 'history.jsonl', 'projects/other/1.jsonl']) write(`.claude/${name}`, secret);
  return { write, settings };
}

describeEach([...BACKENDS, CLUSTER.backend], BACKENDS)('on %s', (backend) => {
  test("Claude Code has the host's settings, follows their changes, and has none of their secrets", async () => {
    const provider = await startProvider(messagesModel(NOTHING));
    const world = new World({ backend, agents: true, env: provider.env });
    const secret = `planted${madeUpKey().slice(-8)}`;
    const { write, settings } = furnish(world, secret, provider.key);
    const fingerprint = async () =>
      (await world.onHost('cd; find .claude* dotfiles -type f -exec sha256sum {} + | sort')).stdout;
    const before = await fingerprint();
    const made = (name: string) => readFileSync(join(world.work, name), 'utf8');
    const asked = () => provider.calls.map(({ body }) => body).join();

    const first = await world.lea(['claude', '-p', 'Hello.']);

    expect(first).toMatchObject({ code: 0, stdout: 'All done.\n' });
    for (const marker of ['the instructions', 'brew', 'steep']) expect(asked()).toContain(`Marker of ${marker}`);
    expect(['hooked', 'plugged', 'served', 'served-here'].map(made)).toEqual(['hello\n', 'hello\n', '', '']);
    for (const name of ['env.SHOP_TOKEN', 'apiKeyHelper', 'here.env.PIN', 'skills/brew/notes.md']) {
      expect(first.stderr).toContain(name);
    }
    expect(first.stderr + asked()).not.toContain(secret);
    const inside = await world.inside(`
      grep -Rl -e ${secret} -e ${provider.key} /lea/home /lea/host
      $(grep -o '/[^"]*statusline.sh' ~/.claude/settings.json)
      for file in CLAUDE.md hooks/start.sh skills/new; do echo x 2>/dev/null >> ~/.claude/$file && echo wrote $file; done
      sed -i '1a "spinnerTipsEnabled": false,' ~/.claude/settings.json
      echo 'touch "$LEA_WORKSPACE/edited"' >> ~/.claude/plugins/cache/shop/tea/1.0.0/start.sh`);
    expect(inside).toMatchObject({ code: 0, stdout: 'a status line\n' });
    expect(await fingerprint()).toBe(before);

    const busy = await world.occupy();
    write('.claude/settings.json', { ...settings, env: { ...settings.env, GREETING: 'again' } });
    write('dotfiles/skills/pour/SKILL.md', skill('pour'));
    const second = await world.lea(['claude', '-p', 'Hello.']);

    expect(second.stderr).not.toContain('stay outside');
    expect(asked()).toContain('Marker of pour');
    expect(['hooked', 'edited'].map(made)).toEqual(['again\n', '']);
    expect((await world.inside('cat ~/.claude/settings.json')).stdout).toContain('"spinnerTipsEnabled": false');
    expect(busy.child.exitCode).toBeNull();
  });

  test(
    "a repository's worktrees need one login, and none can leave a program for another",
    fullUnless(backend === 'bubblewrap'),
    async ({ skip }) => {
      skip(backend === CLUSTER.backend, 'only tasks run there');
      const world = new World({ backend, agents: true });
      const git = 'git -c user.name=Ann -c user.email=ann@example.org';
      await world.onHost(`git init -q && ${git} commit -q --allow-empty -m First`);
      await world.onHost('git worktree add -q ../first && git worktree add -q ../second');
      const [first, second] = ['first', 'second'].map((name) => ({ cwd: join(world.home, name) }));
      const other = { cwd: world.mkdir(join(world.home, 'other')) };
      const claudeAiOauth = { accessToken: 'made-up', expiresAt: 4e12, scopes: ['user:inference'] };
      const input = JSON.stringify({ claudeAiOauth });
      const isLoggedIn = async (where = {}) =>
        JSON.parse((await world.lea(['claude', 'auth', 'status'], where)).stdout).loggedIn;
      const marks = async (where = {}) => (await world.inside('cd; echo from-*', where)).stdout;

      await world.inside('mkdir ~/.claude; cat >~/.claude/.credentials.json; touch ~/from-first', { ...first, input });
      await world.inside('touch ~/from-main');
      expect([await isLoggedIn(), await isLoggedIn(second), await isLoggedIn(other)]).toEqual([true, true, false]);
      await world.inside('touch ~/from-second', second);
      expect([await marks(), await marks(first), await marks(second)]).toEqual([
        'from-main\n',
        'from-first\n',
        'from-main from-second\n',
      ]);

      for (const where of [{}, first, second]) await world.lea(['rm', '--purge'], where);
      expect(readdirSync(join(world.state, 'homes'))).toEqual([expect.stringMatching(/^other-/)]);
      expect(existsSync(join(world.home, '.claude'))).toBe(false);
    },
  );
});
