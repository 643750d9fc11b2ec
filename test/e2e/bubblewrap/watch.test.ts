import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { openTerminal } from '../support/terminal.ts';
import { exec } from '../support/testbed.ts';
import { FULL } from '../support/tiers.ts';
import { World } from '../support/world.ts';

const tmux = (world: World, ...words: string[]) => exec('tmux', ['-S', join(world.root, 'tmux'), ...words]);
const modes = (world: World) => tmux(world, 'display', '-p', '#{alternate_on} #{cursor_flag} #{wrap_flag}');

/** Presses a key as a person would: after a look, and again if lea says that it came too soon. */
async function answer(terminal, shown: RegExp, key: string, outcome: string) {
  await terminal.sees(shown);
  for (let screen = ''; !screen.includes(outcome); ) {
    await sleep(900);
    await terminal.press(key);
    await terminal.sees(new RegExp(`${outcome}|too soon`));
    await sleep(100);
    screen = await terminal.screen();
    if (screen.includes('Working')) return terminal.sees(outcome);
  }
}

test('lea watch shows what a sandbox does, and one key answers it', async () => {
  const world = new World({ backend: 'bubblewrap' });
  await world.onHost('git init -q');
  const terminal = await openTerminal(world, ['watch']);
  const plain = world.start(['watch'], { input: 'y' });
  await terminal.sees('nothing waits for approval');
  expect((await modes(world)).trim()).toBe('1 0 0');

  const script = `curl -s once.example; curl -s no.example; curl -s no.example; echo '{}' >.mcp.json; echo x >.envrc
    read; curl -s no.example`;
  const run = world.start(['run', '--ask', 'bash', '-c', script]);
  await terminal.sees(/running +bash[\s\S]*asks to reach:\s+once.example/);
  await tmux(world, 'set-buffer', 'y', ';', 'paste-buffer', '-p');
  await terminal.sees('Pasted text answers nothing.');
  await answer(terminal, /y allow for now/, 'y', 'Allowed once.example until');
  await answer(terminal, /asks to reach:\s+no.example/, 'n', 'Rejected: no.example');
  await terminal.sees(
    /RISKY CHANGES[\s\S]*live .*\.envrc[\s\S]*refused +2x +GET no.example:80[\s\S]*allowed +GET once.example/,
  );

  await terminal.resize(20, 4);
  await terminal.sees('Too small');
  await terminal.resize(70, 20);
  await terminal.sees('TRAFFIC');
  await terminal.press('Down');
  await answer(terminal, /was refused:\s+GET no.example/, 'a', 'Allowed no.example in');
  run.child.stdin.end('\n');
  expect((await run.done).stdout).toMatch(/^hello from once.example[\s\S]*said no[\s\S]*hello from no.example/);
  expect(readFileSync(join(world.leaHome, 'config.yaml'), 'utf8')).toContain('no.example');

  await terminal.press('q');
  await terminal.sees('exit 0');
  expect((await modes(world)).trim()).toBe('0 1 1');
  await expect
    .poll(plain.stdout)
    .toMatch(/runs bash[\s\S]*waits as \w+: host once.example[\s\S]*allowed GET no.example:80/);
  plain.child.kill('SIGTERM');
  expect(await plain.done).toMatchObject({ code: 143, stdout: expect.not.stringContaining('\x1b'), stderr: '' });
});

test.each(['Ctrl-C', 'SIGTERM', 'an error'])('%s gives the terminal back', FULL, async (ending) => {
  const world = new World({ backend: 'bubblewrap' });
  const terminal = await openTerminal(world, ['watch'], { NO_COLOR: '1' });
  await terminal.sees('q quit');
  expect(await tmux(world, 'capture-pane', '-p', '-e')).not.toContain('\x1b');
  const [shell, device] = (await tmux(world, 'display', '-p', '#{pane_pid} #{pane_tty}')).trim().split(' ');
  if (ending === 'Ctrl-C') await terminal.press('C-c');
  if (ending === 'SIGTERM') process.kill(Number(await exec('pgrep', ['-P', shell])), 'SIGTERM');
  if (ending === 'an error') await world.onHost(`mkdir -p -m 0 ${world.state}/sandboxes`);
  await terminal.sees({ 'Ctrl-C': 'exit 0', SIGTERM: 'exit 143', 'an error': /lea: EACCES[\s\S]*exit 1/ }[ending]);
  expect((await modes(world)).trim()).toBe('0 1 1');
  expect(await exec('stty', ['-a', '-F', device])).toMatch(/ icanon .* echo /);
});
