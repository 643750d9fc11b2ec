import { createHash } from 'node:crypto';
import { existsSync, linkSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { PROVIDERS } from '../../../src/config/providers.ts';
import { CA_FILE } from '../support/certificates.ts';
import { makePng, startDesktop, startWayland } from '../support/desktop.ts';
import { scriptedModel } from '../support/models.ts';
import { startProvider } from '../support/provider.ts';
import { answer, openHostShell, openTerminal, repeat, shows, type Terminal } from '../support/terminal.ts';
import { FULL, testEach } from '../support/tiers.ts';
import { World } from '../support/world.ts';

const CLAUDE = { agent: 'claude', provider: 'anthropic', ready: /bypass permissions/ };
const CODEX = { agent: 'codex', provider: 'openai', ready: /YOLO mode|for shortcuts|Ask Codex/ };
const OPENCODE = { agent: 'opencode', provider: 'anthropic', ready: /Ask anything/ };
const QUESTION = 'Give it to the sandbox? [y/N]';

async function setUp({ provider: name }, backend: string, config = {}, tool = { name: 'none', input: {} }) {
  const provider = await startProvider(scriptedModel(tool));
  const { keyVariable, baseUrlVariable } = PROVIDERS[name];
  const env = { [keyVariable]: provider.key, [baseUrlVariable]: provider.url, LEA_INTERNAL_HOSTS: 'llm.corp.example' };
  const world = new World({ backend, agents: true, env, config: { caCertificates: [CA_FILE], ...config } });
  return { provider, world, desktop: await startDesktop(world) };
}

const sumOf = (bytes: Buffer) => createHash('sha256').update(bytes).digest('hex');
const images = (count: number) => new RegExp(`(\\[Image[^]*){${count}}`);
/** As a terminal does it, with nothing on any clipboard. */
const drop = (terminal: Terminal, text: string) => terminal.type(`\x1b[200~${text}\x1b[201~`);

async function awaitPrompt(terminal: Terminal, ready: RegExp) {
  await terminal.sees(ready);
  await repeat(terminal, '\x15Hello', (screen) => screen.includes('Hello'));
}

async function pasteEvents(world: World) {
  const { stdout } = await world.lea(['audit', '--type', 'paste', '--json']);
  return stdout
    .split('\n')
    .filter(Boolean)
    .map((line) => JSON.parse(line));
}

async function sumsInside(world: World) {
  return (await world.inside('sha256sum /tmp/pasted-*')).stdout.match(/^\w+/gm) ?? [];
}

testEach([
  { ...CLAUDE, backend: 'bubblewrap' },
  { ...CODEX, backend: 'docker' },
  { ...CLAUDE, backend: 'firejail', ...FULL },
  { ...OPENCODE, backend: 'bubblewrap', ...FULL },
])('$agent on $backend sends a pasted image and two dropped ones to its provider', async (row) => {
  const { provider, world, desktop } = await setUp(row, row.backend);
  const pngs = [makePng(), makePng(), makePng()];
  await desktop.copy(pngs[0], 'image/png');
  const [one, other] = ['Screen shot.png', 'b.png'].map((name, at) =>
    world.write(join(world.home, name), pngs[at + 1]),
  );
  const terminal = await openTerminal(world, [row.agent], desktop.env);
  // While it starts, Codex shows a prompt that attaches nothing.
  await awaitPrompt(terminal, row.ready);
  await repeat(terminal, '\r', (screen) => screen.includes('All done.'));

  await terminal.press('C-v');
  await shows(terminal, images(1));
  await drop(terminal, `'${one}' file://${other} `);
  await shows(terminal, images(3));

  await repeat(terminal, '\r', () =>
    provider.calls.some(({ body }) => pngs.every((png) => body.includes(png.toString('base64')))),
  );
  expect(await pasteEvents(world)).toMatchObject(
    ['clipboard', one, other].map((action, at) => ({
      action,
      result: 'given',
      reason: expect.stringContaining(sumOf(pngs[at])),
    })),
  );
});

test("neither text, nor a terminal's answer, nor what the sandbox copied brings anything in", async () => {
  const { world, desktop } = await setUp(CLAUDE, 'bubblewrap');
  const png = makePng();
  const photo = world.write(join(world.home, 'photo.png'), png);
  const terminal = await openTerminal(world, ['claude'], desktop.env);
  await terminal.tmux('set', '-s', 'set-clipboard', 'on');
  await awaitPrompt(terminal, CLAUDE.ready);

  await desktop.copy('a password');
  await terminal.press('C-v');
  await terminal.type(' one');
  await shows(terminal, /Hello.*one/);
  await desktop.copy(makePng(), 'image/png');
  await terminal.type('\x1b]l\x16\x1b\\ two');
  await shows(terminal, /one.*two/);

  // Another sandbox copies a path, the user pastes it, and that sandbox has covered its tracks by the time that lea looks.
  const copy = world.asUser([world.program, 'run', 'sh', '-c', 'wl-copy "$0"; wl-copy innocent', photo]);
  await terminal.tmux('new-window', '-d', '-c', world.mkdir('../a-project'), ...copy);
  await expect.poll(() => terminal.tmux('show-buffer').catch(() => '')).toBe('innocent');
  // So soon after a terminal's answer, a paste would be taken for the rest of it.
  await sleep(300);
  await drop(terminal, photo);
  await answer(terminal, `${photo}\n${QUESTION}`, 'n');

  expect(await pasteEvents(world)).toMatchObject([{ action: photo, result: 'refused' }]);
  expect(await sumsInside(world)).toEqual([]);
  expect(await terminal.screen()).not.toContain('a password');

  await drop(terminal, photo);
  await answer(terminal, QUESTION, 'y');
  await shows(terminal, images(1));
  expect(await sumsInside(world)).toEqual([sumOf(png)]);
});

testEach(['bubblewrap', 'docker'], ['bubblewrap'])(
  'on %s, an agent copies only what the user agrees to',
  async (backend) => {
    const command = 'printf planted | pbcopy';
    const { world } = await setUp(CLAUDE, backend, {}, { name: 'Bash', input: { command } });
    const terminal = await openTerminal(world, ['claude']);
    await terminal.tmux('set', '-s', 'set-clipboard', 'on');
    await terminal.tmux('set-buffer', 'mine');
    const clipboard = () => terminal.tmux('show-buffer');
    await awaitPrompt(terminal, CLAUDE.ready);

    await repeat(terminal, '\r', (screen) => /All done\.|\[y\/N\]/.test(screen));
    await answer(terminal, 'wants to replace your clipboard with:\n  planted\n', 'n');
    await shows(terminal, 'All done.');
    expect(await clipboard()).toBe('mine');

    await terminal.type('!');
    await terminal.type('touch began; until [ -e taken ]; do printf wanted | pbcopy; sleep 1; done');
    await repeat(terminal, '\r', () => existsSync(join(world.workspace, 'began')));
    await answer(terminal, '  wanted\n', 'A');
    await expect.poll(clipboard).toBe('wanted');
    await terminal.tmux('set-buffer', 'mine');
    await expect.poll(clipboard, { timeout: 10_000 }).toBe('wanted');
    world.write('taken', '');

    // The question outlasts one that ends at once. With no keyboard there is none, and the clipboard is left alone.
    const shell = await openHostShell(world);
    await shell.tmux('set', '-s', 'set-clipboard', 'on');
    await shell.enter('lea claude -p "Copy it" </dev/null; echo "first $?"');
    await shell.sees(/All done\..*copy did not reach your clipboard.*first 0/s);
    expect(await shell.tmux('list-buffers')).toBe('');
    await shell.enter('clear; lea run sh -c "printf brief | pbcopy"; echo "second $?"');
    await answer(shell, '  brief\n', 'y');
    await shows(shell, /brief.*second 0/s);
    expect(await shell.tmux('show-buffer')).toBe('brief');

    await shell.enter('lea run sh -c "printf late | pbcopy"; echo "third $?"');
    await shows(shell, '  late\n');
    await world.lea(['stop']);
    await shows(shell, /copy did not reach your clipboard.*third 0/s);
    expect(await shell.tmux('show-buffer')).toBe('brief');
  },
);

testEach(['bubblewrap', 'docker'], ['bubblewrap'])(
  'on %s, an agent cannot copy through the terminal of a command beside it',
  async (backend) => {
    const command = 'for each in /dev/pts/[0-9]*; do printf planted | LEA_TTY=$each pbcopy; done';
    const { world } = await setUp(CLAUDE, backend, {}, { name: 'Bash', input: { command } });
    const script = 'echo ready; read -r line; printf own | pbcopy; read -r line; echo "$line!"';
    const terminal = await openTerminal(world, ['run', 'sh', '-c', script]);
    const clipboard = () => terminal.tmux('show-buffer').catch(() => '');
    const inWindow = (script: string) =>
      terminal.tmux('new-window', '-d', '-c', world.workspace, ...world.asUser(['sh', '-c', script, world.program]));
    await terminal.tmux('set', '-s', 'set-clipboard', 'on');
    await terminal.sees('ready');
    await terminal.enter('');
    await expect.poll(clipboard).toBe('own');

    expect(await world.lea(['claude', '-p', 'Copy it'])).toMatchObject({ code: 0 });
    await answer(terminal, 'wants to replace your clipboard with:\n  planted\n', 'n');
    expect(await clipboard()).toBe('own');
    await inWindow('echo piped | "$0" run pbcopy 2>said; sleep 5');
    const said = async () => readFileSync(join(world.workspace, 'said'), 'utf8');
    await expect.poll(() => said().catch(() => '')).toContain('copy did not reach your clipboard');
    expect(await clipboard()).toBe('own');

    await terminal.enter('\x15bye');
    await terminal.sees(/bye!.*exit 0/s);
    await inWindow('"$0" run sh -c "printf alone | pbcopy"; sleep 5');
    await expect.poll(clipboard).toBe('alone');
  },
);

test('a task, attached later, gets images from that terminal, and no other file', FULL, async () => {
  const { world, desktop } = await setUp(CLAUDE, 'bubblewrap', { workspace: { hide: ['scans/**'] } });
  const outside = (name: string, content: string | Buffer) => world.write(join(world.home, name), content);
  const hidden = world.write('scans/passport.png', makePng());
  const photo = outside('photo.png', makePng());
  const large = makePng(1800);
  expect(await world.lea(['--detach', '--task', 'look', 'claude'])).toMatchObject({ code: 0 });
  symlinkSync(photo, join(world.workspace, 'planted.png'));
  symlinkSync(hidden, join(world.home, 'link.png'));
  const terminal = await openTerminal(world, ['attach', '--task', 'look'], desktop.env);
  await awaitPrompt(terminal, CLAUDE.ready);

  for (const [path, why] of [
    [hidden, 'is hidden by workspace.hide'],
    [join(world.home, 'link.png'), 'is hidden by workspace.hide'],
    [join(world.workspace, 'planted.png'), 'is a link that a sandbox could have made'],
    [outside('.ssh/key.png', makePng()), 'lies in your credentials'],
    [outside('notes.png', 'a password'), 'is no PNG'],
    [outside('huge.png', makePng(2000)), 'is larger than 10 MiB'],
    [world.mkdir(join(world.home, 'folder.png')), 'is no file that can be read'],
  ]) {
    await drop(terminal, path);
    await answer(terminal, why, ' ');
  }
  await desktop.copy('a password', 'image/png');
  await terminal.press('C-v');
  await answer(terminal, 'The image on the clipboard is no PNG', ' ');
  await desktop.copy(photo, 'UTF8_STRING', 'primary');
  await drop(terminal, photo);
  await answer(terminal, 'This came from copied text', 'n');
  expect((await pasteEvents(world)).map(({ result }) => result)).toEqual(Array(9).fill('refused'));

  await desktop.copy(large, 'image/png');
  await terminal.type('\x1b[118;5u');
  await shows(terminal, images(1));
  const late = makePng();
  await drop(terminal, world.write('late.png', late));
  await shows(terminal, images(2));
  const { stdout } = await world.lea(['run', '--task', 'look', 'sh', '-c', 'sha256sum /tmp/pasted-*']);
  expect(stdout.match(/^\w+/gm).sort()).toEqual([large, late].map(sumOf).sort());
});

test('a hidden file passes under no name, a shell gets no image, and the exit says what was given', FULL, async () => {
  const { world, desktop } = await setUp(CLAUDE, 'bubblewrap', { workspace: { hide: ['passport.png'] } });
  const twin = join(world.home, 'twin.png');
  linkSync(world.write('passport.png', makePng()), twin);
  await desktop.copy(makePng(), 'image/png');
  const shell = await openTerminal(world, ['shell', '--quiet'], desktop.env);
  await shell.sees('$');
  await shell.type('echo "a\x16\tb" | wc -c\r');
  await shell.sees(/^4$/m);

  const terminal = await openTerminal(world, ['claude'], desktop.env);
  await awaitPrompt(terminal, CLAUDE.ready);
  await drop(terminal, twin);
  await answer(terminal, 'is hidden by workspace.hide', ' ');
  await drop(terminal, join(world.workspace, 'passport.png'));
  await terminal.press('C-v');
  await expect.poll(() => sumsInside(world)).toHaveLength(1);
  await repeat(terminal, '\x03\x03', (screen) => /^exit \d/m.test(screen));
  await terminal.sees('you gave the sandbox the image on the clipboard.');
});

test("Wayland's clipboard is read too, and a terminal with no desktop says so", FULL, async () => {
  const { world } = await setUp(CLAUDE, 'bubblewrap');
  const env = await startWayland(world);
  const png = makePng();
  const photo = world.write(join(world.home, 'photo.png'), makePng());
  world.spawn(['wl-copy', '--foreground', '--type', 'image/png'], { env, input: png });
  world.spawn(['wl-copy', '--foreground', '--primary', photo], { env });
  const first = await openTerminal(world, ['claude']);
  await awaitPrompt(first, CLAUDE.ready);
  await first.press('C-v');
  await answer(first, 'This terminal has no desktop', ' ');

  const second = await openTerminal(world, ['attach'], env);
  await second.sees('Hello');
  await second.press('C-v');
  await shows(second, images(1));
  await drop(second, photo);
  await answer(second, 'This came from copied text', 'n');
  expect(await sumsInside(world)).toEqual([sumOf(png)]);
});
