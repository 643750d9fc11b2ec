import { readFileSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import type { Browser } from 'playwright-core';
import { beforeAll, expect, test } from 'vitest';
import { sandboxFiles } from '../../../src/sandbox/identity.ts';
import { ifPresent } from '../../../src/system/files.ts';
import { lockHolder } from '../../../src/system/lock.ts';
import { launchBrowser, openPage } from '../support/browser.ts';
import { CA_FILE } from '../support/certificates.ts';
import { makePng, startDesktop } from '../support/desktop.ts';
import { publishImages } from '../support/namespace.ts';
import { messagesModel, startProvider } from '../support/provider.ts';
import { openHostShell, openTerminal } from '../support/terminal.ts';
import { FULL, testEach } from '../support/tiers.ts';
import { World } from '../support/world.ts';

const [CSI, OSC, ST] = ['\x1b[', '\x1b]', '\x1b\\'];
const QUERIES = [
  ...['c', '>c', '5n', '?6n', '?2004$p', '4$p', '14t', '18t', '21t', '?1004h'].map((query) => CSI + query),
  ...['10;?', '11;?', '4;1;?', '52;c;?'].map((query) => OSC + query + ST),
  `\x1bP$qm${ST}`,
].join('');

/** Lets a test speak on the page's socket, and keep the page from saying that it has drawn. */
const TAP = `{
  const { send } = WebSocket.prototype;
  window.tap = { held: undefined, say: (value) => send.call(tap.socket, JSON.stringify({ type: 'item', id: tap.id, value })) };
  WebSocket.prototype.send = function (text) {
    const { name, id, value } = JSON.parse(text);
    if (name === 'terminal') Object.assign(tap, { socket: this, id });
    if (value?.type === 'drawn' && tap.held) tap.held.push(value);
    else send.call(this, text);
  };
}`;

let browser: Browser;
beforeAll(async () => {
  browser = await launchBrowser();
  return () => browser.close();
});

async function openView(world: World) {
  const opened = await openPage(browser, world);
  const { page, link, button, sees, region } = opened;
  await page.getByRole('link', { name: 'Terminal', exact: true }).waitFor();
  await page.evaluate(TAP);
  const screen = region("The sandbox's output");
  return {
    ...opened,
    screen,
    watch: (run: string) => page.goto(`${link.origin}/#terminal?run=${run}`),
    shows: (text: string | RegExp) => expect.poll(() => screen.innerText(), { timeout: 40_000 }).toMatch(text),
    async startTyping() {
      await sees('Watching.');
      await button('Start typing').click({ delay: 600 });
      await button('Stop typing').waitFor();
    },
    paste: (text: string) =>
      page.evaluate((pasted) => {
        const clipboardData = new DataTransfer();
        clipboardData.setData('text/plain', pasted);
        document.activeElement.dispatchEvent(new ClipboardEvent('paste', { clipboardData, bubbles: true }));
      }, text),
  };
}

/** Starts support/puppet.cjs on a terminal of 100 by 30. */
async function startPuppet(world: World) {
  world.write('puppet.cjs', readFileSync(join(import.meta.dirname, '../support/puppet.cjs')));
  const terminal = await openTerminal(world, ['run', 'node', 'puppet.cjs']);
  await terminal.sees('ready');
  const [{ id }] = JSON.parse((await world.lea(['ps', '--json'])).stdout);
  const read = (name: string) => ifPresent(() => readFileSync(join(world.workspace, name), 'utf8')) ?? '';
  let [said, heard] = [0, 0];
  return {
    id,
    terminal,
    sizes: () => read('sizes').trim().split('\n'),
    async detach() {
      await terminal.press('C-]', 'd');
      await terminal.sees('exit 0');
    },
    async say(text: string) {
      renameSync(world.write('draft', text), join(world.workspace, `say-${said++}`));
      await expect.poll(() => read('said'), { timeout: 40_000 }).toBe(`${said}`);
    },
    /** All its input since the last call, which must end with `end`. */
    async hears(end: string) {
      await expect.poll(() => read('input').slice(heard).slice(-end.length)).toBe(end);
      const input = read('input').slice(heard);
      heard += input.length;
      return input;
    },
  };
}

async function detach(world: World, args: string[], options = {}) {
  const { code, stdout, stderr } = await world.lea(['--detach', ...args], options);
  expect(code, stderr).toBe(0);
  return stdout.trim();
}

testEach(['bubblewrap', 'docker'], ['bubblewrap'])(
  'on %s, a hostile program is watched and typed into, and stays text',
  async (backend) => {
    const world = new World({ backend });
    const [puppet, view] = await Promise.all([startPuppet(world), openView(world)]);
    const { page, screen, shows, sees, button } = view;
    await puppet.detach();
    /** The answer to the last query marks the end of the others. */
    const ask = async (mark: string) => {
      await puppet.say(`\r${QUERIES}${CSI}>q${mark}\r`);
      return (await puppet.hears(`lea${ST}`)).replace(/\?\d+;1R/, '');
    };
    await puppet.say(`${CSI}?2004h${OSC}11;#ffffff${ST}${CSI}38;2;1;2;3mbefore${CSI}m\r\n`);
    const answers = await ask('alone');

    await page.context().grantPermissions(['clipboard-read', 'clipboard-write']);
    await page.evaluate("navigator.clipboard.writeText('mine')");
    await page.getByRole('link', { name: 'Terminal', exact: true }).click();
    await page.getByRole('link', { name: `Watch ${puppet.id}` }).click();
    await shows(/ready\s+before\s+alone/);
    const styleOf = (selector: string, name: string) =>
      screen.locator(selector).evaluate((element, key) => getComputedStyle(element)[key], name);
    expect(await styleOf('span:text("before")', 'color')).toBe('rgb(1, 2, 3)');

    // It cannot reach past its box, nor hang the page by a count.
    const box = await screen.boundingBox();
    const link = `${OSC}8;;${view.link.origin}/planted${ST}a-link${OSC}8;;${ST} ${view.link.origin}/plain`;
    const tricks = [`${OSC}52;c;${btoa('theirs')}${ST}`, `${OSC}2;Approve${ST}`, `${CSI}8;5;5t${CSI}3;9;9t${CSI}?3h`];
    await puppet.say(`${link}\r\n${tricks.join('')}x${CSI}2147483647b${CSI}2147483647I\r\ntricks\r\n`);
    await shows('tricks');
    const opened: string[] = [];
    page.on('popup', (popup) => opened.push(popup.url()));
    page.on('dialog', (dialog) => opened.push(dialog.message()) && dialog.dismiss());
    for (const text of ['a-link', '/plain'])
      await screen.getByText(text).click({ force: true, delay: 100, position: { x: 20, y: 5 } });
    expect(await page.evaluate('navigator.clipboard.readText()')).toBe('mine');
    expect([opened, await page.title(), await screen.boundingBox()]).toEqual([[], 'lea', box]);
    expect(await styleOf('.xterm-scrollable-element', 'backgroundColor')).toBe('rgb(0, 0, 0)');

    // Before the click, neither the page nor the server passes anything on, and the monitor still answers.
    await screen.locator('textarea').focus();
    await page.keyboard.type('early');
    await page.keyboard.press('Tab');
    expect(await screen.locator('textarea:focus').count()).toBe(0);
    await page.evaluate(`for (const type of ['keys', 'paste']) tap.say({ type, input: 'forged' });
      tap.say({ type: 'signal', signal: 'SIGKILL' }); tap.say({ type: 'typing', size: { columns: 9999, rows: 9 } })`);
    expect(await ask('watched')).toBe(answers);
    expect(puppet.sizes()).toEqual(['100x30']);

    await view.startTyping();
    await expect.poll(puppet.sizes).toEqual(['100x30', expect.stringMatching(/^1[3-9]\dx\d+$/)]);
    await page.keyboard.type('a');
    expect(await puppet.hears('a')).toBe('a');
    await ask('typing');
    await shows('typing');
    await screen.locator('textarea').blur();
    await screen.locator('textarea').focus();
    await page.keyboard.type('b');
    expect(await puppet.hears('b')).toBe('b');
    await view.paste(`one${CSI}201~\x9b201~\x03\ntwo`);
    expect(await puppet.hears(`two${CSI}201~`)).toBe(`${CSI}200~one[201~201~\rtwo${CSI}201~`);

    // A key, a click, a lost connection and a reload each end it.
    await page.keyboard.press('Control+]');
    await sees('Watching.');
    expect(await screen.locator(':focus').count()).toBe(0);
    await view.startTyping();
    await button('Stop typing').click();
    await page.evaluate("tap.say({ type: 'keys', input: 'late' })");
    await view.startTyping();
    await page.evaluate('tap.socket.close()');
    await sees('Not connected.');
    await sees('Watching.');
    await page.evaluate("tap.say({ type: 'keys', input: 'late' })");

    // A tab that draws nothing holds nothing up, and is then painted afresh.
    await page.evaluate('tap.held = []');
    await puppet.say(`${`${'flood '.repeat(15)}\r\n`.repeat(30_000)}drained\r\n`);
    expect(await screen.innerText()).not.toContain('drained');
    await page.evaluate('tap.held.forEach(tap.say); tap.held = undefined');
    await shows('drained');

    await view.startTyping();
    await page.keyboard.type('c');
    expect(await puppet.hears('c')).toBe('c');
    await page.reload();
    await sees('Watching.');
    await world.touch('exit');
    await sees('Exited with code 3.');
    await shows('drained');
    expect(await button('Start typing').count()).toBe(0);
  },
);

test('a run without a terminal shows its log as text, from its queue to its exit', FULL, async () => {
  const world = new World({ backend: 'bubblewrap', config: { tasks: { parallel: 1 } } });
  const [first, view] = await Promise.all([world.occupy(['--task', 'a']), openView(world)]);
  const { page, screen, sees, shows, button } = view;
  const script = String.raw`printf 'one\n\e[2J\e]8;;http://a.example\e\\two\n'; echo three >&2; exec sleep 600`;
  const run = await detach(world, ['run', '--task', 'b', 'bash', '-c', script]);
  await view.watch(run);
  await sees('Queued.');
  first.child.stdin.end();
  await shows(/one\s+two/);
  await shows('three');
  await sees('This run has no terminal');
  expect([await button('Start typing').count(), await screen.locator('[class*=underline]').count()]).toEqual([0, 0]);
  await world.lea(['kill', run]);
  await sees('Exited with code 143.');

  const long = await detach(world, ['run', 'sh', '-c', 'seq 300000; exit 4']);
  await world.lea(['wait', long]);
  await view.watch(long);
  await sees('Exited with code 4.');
  await shows(/299999\s+300000/);
  await sees('Earlier output is left out');
  await page.setViewportSize({ width: 360, height: 700 });
  await expect.poll(view.overflow).toBe(0);
  await view.watch('ffff');
  await button('Try again').click();
  await sees('There is no run ffff.');
});

test('an attached terminal keeps its size until the page types, and then gets it back', FULL, async () => {
  const world = new World({ backend: 'docker' });
  const [puppet, view] = await Promise.all([startPuppet(world), openView(world)]);
  await view.watch(puppet.id);
  await view.shows('ready');
  await puppet.terminal.resize(90, 20);
  await expect.poll(() => view.screen.locator('.xterm-rows > div').count()).toBe(20);
  await view.startTyping();
  await expect.poll(() => puppet.sizes().length).toBe(3);
  await view.page.setViewportSize({ width: 600, height: 700 });
  await expect.poll(() => puppet.sizes().at(-1)).toMatch(/^6\dx/);

  // A server that has gone quiet would take the keys late.
  view.server.child.kill('SIGSTOP');
  await view.sees('Not connected.');
  await view.page.keyboard.type('late');
  view.server.child.kill('SIGCONT');
  await view.sees('Watching.');
  await expect.poll(() => puppet.sizes().at(-1)).toBe('90x20');
  await puppet.terminal.type('z');
  expect(await puppet.hears('z')).toBe('z');
});

test('a run that Ctrl-Z has stopped stays stopped while it is watched', FULL, async () => {
  const world = new World({ backend: 'docker' });
  const [shell, view] = await Promise.all([openHostShell(world), openView(world)]);
  await shell.enter(`lea run sh -c 'echo $((6 * 7)); exec sleep 600'`);
  await shell.sees(/^42/m);
  await shell.press('C-z');
  await shell.sees('Stopped');
  await view.watch(JSON.parse((await world.lea(['ps', '--json'])).stdout)[0].id);
  await view.shows('42');
  expect((await world.inside('cat /proc/[0-9]*/stat')).stdout).toContain('(sleep) T');
});

test("a shell on a cluster is typed into, and shown again after its monitor's death", FULL, async () => {
  await publishImages();
  const world = new World({ backend: 'kubernetes' });
  const [run, view] = await Promise.all([detach(world, ['shell']), openView(world)]);
  await view.watch(run);
  await view.startTyping();
  await view.page.keyboard.type('echo $((6 * 7))x\n');
  await view.shows('42x');
  const [{ sandbox }] = JSON.parse((await world.lea(['ps', '--json'])).stdout);
  process.kill(lockHolder(sandboxFiles(world, sandbox).monitorLock), 'SIGKILL');
  await view.startTyping();
  await view.page.keyboard.type('echo $((7 * 7))x\n');
  await view.shows(/42x.*49x/s);
});

test('a run that is only watched still notifies', FULL, async () => {
  const world = new World({ backend: 'docker' });
  const shown = world.write(join(world.root, 'shown'), '');
  world.write(join(world.root, 'bin/notify-send'), `#!/bin/sh\necho "$3" >>${shown}`, 0o755);
  world.env.PATH = `${world.root}/bin:${world.env.PATH}`;
  const [puppet, view] = await Promise.all([startPuppet(world), openView(world)]);
  await puppet.detach();
  await view.watch(puppet.id);
  await view.shows('ready');
  await puppet.say(`${CSI}?2004h> `);
  await expect.poll(() => readFileSync(shown, 'utf8')).toContain('waits for you');
  await world.touch('exit');
  await expect.poll(() => readFileSync(shown, 'utf8')).toContain('exit 3');
});

test("Claude Code is driven from the page, and gets none of the host's images", FULL, async () => {
  const provider = await startProvider(messagesModel({ name: 'Bash', input: { command: 'echo typed >made.txt' } }));
  const world = new World({ agents: true, env: provider.env, config: { caCertificates: [CA_FILE] } });
  const desktop = await startDesktop(world);
  Object.assign(world.env, desktop.env);
  await desktop.copy(makePng(), 'image/png');
  const photo = world.write(join(world.home, 'photo.png'), makePng());
  const [run, view] = await Promise.all([detach(world, ['claude']), openView(world)]);
  const { page, shows } = view;
  await view.watch(run);
  await shows(/bypass\spermissions/);
  await view.startTyping();
  await expect.poll(() => page.keyboard.type('Hello ').then(() => view.screen.innerText())).toContain('Hello');
  await page.keyboard.press('Control+v');
  await view.paste(photo);
  await shows('photo.png');
  await page.keyboard.type(' make it');
  await shows(/make\sit/);
  await page.keyboard.press('Enter');
  await shows(/All\sdone/);
  expect(readFileSync(join(world.workspace, 'made.txt'), 'utf8')).toBe('typed\n');
  expect((await world.lea(['audit', '--type', 'paste', '--json'])).stdout).toBe('');
  expect((await world.inside('ls /tmp')).stdout).not.toContain('pasted-');
});
