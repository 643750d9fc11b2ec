import { expect } from 'vitest';
import { answer, openTerminal } from '../support/terminal.ts';
import { testEach } from '../support/tiers.ts';
import { BACKENDS, World } from '../support/world.ts';

const ASK = `stty raw -echo; printf '\\033]52;c;?\\a'; timeout --foreground 1 cat >answer; stty sane`;

testEach([...BACKENDS, 'gvisor'], BACKENDS)('on %s, text is copied out and never read in', async (backend) => {
  const world = new World({ backend });
  world.write('ask', `${ASK}; echo "heard $(grep -c ]52 answer) answer, $(grep -c 'c2VjcmV0' answer) secret"`);
  const terminal = await openTerminal(world, ['shell', '--quiet']);
  await terminal.tmux('set', '-s', 'set-clipboard', 'on');
  const clipboard = () => terminal.tmux('show-buffer').catch(() => '');
  await terminal.sees('$');

  await terminal.type('seq 1001 1100; printf first | pbcopy\n');
  await answer(terminal, 'replace your clipboard with:\n  first\n', 'A');
  await expect.poll(clipboard).toBe('first');
  expect((await terminal.screen()).match(/^1050$/gm)).toHaveLength(1);

  for (const [line, copied] of [
    ['printf één | setsid -w pbcopy >/dev/null 2>&1', 'één'],
    ['echo two >file; xclip -selection clipboard file', 'two'],
    ['wl-copy --type text/plain three words', 'three words'],
  ]) {
    await terminal.type(`${line}\n`);
    await expect.poll(clipboard).toBe(copied);
  }

  await terminal.tmux('set-buffer', 'secret');
  await terminal.type('xclip -o; sh ask\n');
  await terminal.sees(/cannot read the host's clipboard.*heard 1 answer, 0 secret/s);

  await terminal.type('exit\n');
  await terminal.sees('exit 0');
  const piped = world.asUser(['sh', '-c', 'echo piped | "$0" run pbcopy; sleep 5', world.program]);
  await terminal.tmux('new-window', '-c', world.workspace, ...piped);
  await expect.poll(clipboard).toBe('piped');
});
