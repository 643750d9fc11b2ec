import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'smol-toml';
import { expect, it } from 'vitest';
import { IN_A_WORKSPACE, PRIVATE, STRAYS } from '../../../../src/agents/host-settings/links.ts';
import { syncSettings } from '../../../../src/agents/host-settings/sync.ts';
import { findPaths } from '../../../../src/config/paths.ts';
import { plant } from '../../../../src/guest/seed.ts';
import { scratch } from '../../support/files.ts';

/** A host's home and a sandbox's. `launch` does the host's part and then the guest's, and gives the warnings. */
function setUp(files: Record<string, string>, env = {}, own: Record<string, string> = {}) {
  const [host, inside, mirror] = [scratch(files), scratch(own), join(scratch(), 'mirror')];
  const launch = async (agent = 'claude') => {
    const said: string[] = [];
    const seeds = await syncSettings(agent, {
      env,
      cwd: host,
      paths: findPaths({ HOME: host }, host),
      report: { note() {}, warn: (text) => said.push(text) },
      place: { workspace: join(host, 'app') },
      mirror,
      workspaces: [join(host, 'other')],
      keys: [],
    });
    await plant(inside, seeds, mirror);
    return said.join('\n');
  };
  return { host, inside, launch, read: (name: string) => readFileSync(join(inside, name), 'utf8') };
}

it.each([
  ['the directory', { '.claude': '-> dotfiles', 'dotfiles/skills/a/b.md': 'text' }],
  ['an entry', { '.claude/skills': '-> ../.dotfiles/s', '.dotfiles/s/a/b.md': 'text' }],
  ['a skill', { '.claude/skills/a': '-> ../../.agents/a', '.agents/a/b.md': 'text' }],
  ['a twin', { '.claude/skills/a/b.md': '-> ../../../stow/skills/a/b.md', 'stow/skills/a/b.md': 'text' }],
  ['a neighbour', { '.claude/skills/a/b.md': '-> c.md', '.claude/skills/a/c.md': 'text' }],
])('follows a link to %s', async (_what, files) => {
  const { launch, read } = setUp(files);
  expect(await launch()).toBe('');
  expect(read('.claude/skills/a/b.md')).toBe('text');
});

it.each([
  ['skills', '../.ssh', PRIVATE],
  ['skills', '../keys', PRIVATE],
  ['skills', '..', PRIVATE],
  ['CLAUDE.md', '../.config/shop/login', PRIVATE],
  ['CLAUDE.md', '.credentials.json', PRIVATE],
  ['CLAUDE.md', '../dotfiles/settings.json', PRIVATE],
  ['hooks', 'projects', PRIVATE],
  ['skills/a/b.md', '../../../taxes/2025', STRAYS],
  ['CLAUDE.md', '../app/notes.md', IN_A_WORKSPACE],
  ['CLAUDE.md', '../other/link', IN_A_WORKSPACE],
])('refuses %s as a link to %s', async (name, target, why) => {
  const secrets = ['keys/a', '.config/shop/login', '.claude/.credentials.json', '.claude/projects/a', 'taxes/2025'];
  const { launch, inside } = setUp({
    ...Object.fromEntries([...secrets, 'app/notes.md'].map((path) => [path, 'secret'])),
    '.ssh': '-> keys',
    'other/link': '-> ../taxes/2025',
    'dotfiles/settings.json': '{}',
    '.claude/settings.json': '-> ../dotfiles/settings.json',
    [`.claude/${name}`]: `-> ${target}`,
  });
  expect(await launch()).toContain(`${name} (${why})`);
  expect(existsSync(join(inside, '.claude', name))).toBe(false);
  expect(await launch()).toBe('');
});

it('takes the MCP servers from a .claude.json that is a link', async () => {
  const mcpServers = { shop: { command: 'shop' } };
  const state = JSON.stringify({ mcpServers, oauthAccount: {} });
  const { launch, read } = setUp({ '.claude.json': '-> dotfiles/.claude.json', 'dotfiles/.claude.json': state });
  expect(await launch()).toBe('');
  expect(JSON.parse(read('.claude.json'))).toEqual({ mcpServers, projects: expect.anything() });
});

it('takes nothing from a directory in a workspace', async () => {
  const files = { 'app/c/CLAUDE.md': 'text', 'app/c/settings.json': '{"model":"a"}' };
  const { launch, inside } = setUp(files, { CLAUDE_CONFIG_DIR: 'app/c' });
  expect(await launch()).toContain(`everything (${IN_A_WORKSPACE})`);
  expect(existsSync(join(inside, '.claude'))).toBe(false);
});

it('warns of a broken file without quoting it, and keeps its last state', async () => {
  const { launch, host, read } = setUp({ 'c/settings.json': '{"model":"a"}' }, { CLAUDE_CONFIG_DIR: '~/c' });
  await launch();
  writeFileSync(join(host, 'c/settings.json'), '{hunter2');
  const said = await launch();
  expect(said).toContain('settings.json (cannot be read or parsed');
  expect(said).not.toContain('hunter2');
  expect(JSON.parse(read('.claude/settings.json'))).toEqual({ model: 'a' });
});

it("removes what the host has removed, and keeps the sandbox's own", async () => {
  const files = { '.claude/skills/a/b.md': '', '.claude/CLAUDE.md': '', '.claude/plugins/cache/a': '' };
  const own = { '.claude/skills/own/b.md': '', '.claude/CLAUDE.md': 'own', '.claude/plugins/cache/own': '' };
  const { launch, host, inside, read } = setUp(files, {}, own);
  const listed = () => ['skills', 'plugins/cache'].map((name) => readdirSync(join(inside, '.claude', name)).join());
  await launch();
  expect(listed()).toEqual(['a,own', 'a,own']);
  rmSync(join(host, '.claude'), { recursive: true });
  await launch();
  expect(listed()).toEqual(['own', 'own']);
  expect(read('.claude/CLAUDE.md.sandbox')).toBe('own');
});

it("brings Codex's settings and instructions, without its login, providers or other projects", async () => {
  const config = `model = "a"
    model_provider = "work"
    projects."/other".trust_level = "trusted"
    mcp_servers.shop = { command = "shop", env = { PIN = "hunter2" } }`;
  const files = { 'c/config.toml': config, 'c/AGENTS.md': 'text', 'c/auth.json': '{}' };
  const { launch, inside, read } = setUp(files, { CODEX_HOME: 'c' }, { '.codex/config.toml': 'own = 1' });
  expect(await launch('codex')).toContain('config.toml: mcp_servers.shop.env.PIN');
  expect(parse(read('.codex/config.toml'))).toEqual({
    own: 1,
    model: 'a',
    mcp_servers: { shop: { command: 'shop', env: {} } },
  });
  expect(readdirSync(join(inside, '.codex'))).toEqual(['AGENTS.md', 'config.toml']);
});
