import { once } from 'node:events';
import { readdirSync, statSync } from 'node:fs';
import { connect, createServer, type Socket } from 'node:net';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { PROVIDERS } from '../../../src/config/providers.ts';
import { scriptedModel } from '../support/models.ts';
import { messagesModel, startProvider } from '../support/provider.ts';
import { openHostShell, openTerminal } from '../support/terminal.ts';
import { describeEach, testEach } from '../support/tiers.ts';
import { BACKENDS, CLUSTER, World } from '../support/world.ts';

const EACH_BACKEND = [...BACKENDS, CLUSTER.backend, 'gvisor', 'firejail'];

const UNTIL_GO = 'until [ -e go ]; do sleep 0.1; done';
const MODES = '#{alternate_on} #{mouse_any_flag} #{mouse_sgr_flag} #{cursor_flag}';
const [PLAIN, FULL_SCREEN] = ['0 0 0 1', '1 1 1 0'];

async function detach(world: World, script: string, flags: string[] = []): Promise<string> {
  const result = await world.lea(['run', '--detach', ...flags, 'bash', '-c', script]);
  expect(result, result.stderr).toMatchObject({ code: 0, stdout: expect.stringMatching(/^[0-9a-f]{12}\n$/) });
  return result.stdout.trim();
}

const runsOf = async (world: World) => JSON.parse((await world.lea(['ps', '--all', '--json'])).stdout);
const modesOf = (terminal) => terminal.tmux('display', '-p', MODES);

async function listen(handler = (socket) => socket.pipe(socket)) {
  const server = createServer((socket) => handler(socket.on('error', () => {})));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return { server, port: server.address().port };
}

async function freePort(): Promise<number> {
  const { server, port } = await listen();
  await once(server.close(), 'close');
  return port;
}

testEach(EACH_BACKEND, ['docker'])(
  'on %s, a detached run is listed, followed, waited for and reported on',
  async (backend) => {
    const world = new World({ backend });
    const script = `printf 'out\\e]0;title\\a\\e[2J'; echo err >&2; curl -s refused.example >/dev/null; ${UNTIL_GO}
    echo last; touch .envrc; exit 7`;
    const id = await detach(world, script);
    const watch = world.start(['watch']);
    const following = world.start(['logs', '-f', id.slice(0, 4)], { cwd: '/' });
    const [runs, ls] = await Promise.all([runsOf(world), world.lea(['ls'])]);
    expect(runs).toMatchObject([{ id, state: 'running', detached: true, workspace: world.workspace }]);
    expect(ls.stdout).toContain('bash (detached)');
    await expect.poll(watch.stdout).toContain('detached bash');
    await expect.poll(following.stderr).toContain('err\n');
    await expect.poll(async () => (await world.lea(['ps'])).stderr).toMatch(/so far from bash.*refused\.example/s);

    await world.touch('go');
    const followed = await following.done;
    expect(followed).toMatchObject({ code: 0, stdout: 'out\x1b]0;title\x07\x1b[2Jlast\n' });
    // A task's changes are not in the checkout until they are applied.
    if (world.task) expect(followed.stderr).toContain('refused during this run: refused.example');
    else expect(followed.stderr).toMatch(/refused during this run: refused\.example.*risky changes.*\.envrc/s);
    expect(await world.lea(['wait', id])).toMatchObject({ code: 7, stderr: '' });

    const terminal = await openTerminal(world, ['logs']);
    await terminal.sees('exit 0');
    expect(await terminal.screen()).toMatch(/out.*last/s);
    expect(await terminal.tmux('display', '-p', '#{pane_title}')).not.toBe('title');
  },
);

testEach(EACH_BACKEND, ['bubblewrap'])(
  'on %s, approvals, a budget, kill and a stop hold for detached runs',
  async (backend) => {
    const provider = await startProvider(messagesModel({ name: 'none', input: {} }));
    const config = { budget: { tokensPerDay: 100 }, egress: { unknown: 'ask' } };
    const world = new World({ backend, env: provider.env, config });
    const call = `curl -s -d '{"model":"m","messages":[]}' $ANTHROPIC_BASE_URL/v1/messages`;
    const asking = await detach(world, `curl -s asked.example; ${call}; ${call}`);
    const waiting = world.start(['wait', asking]);
    const asked = /asked\.example waits for: lea approve (\w+)/;
    await expect.poll(waiting.stderr).toMatch(asked);
    await world.lea(['approve', asked.exec(waiting.stderr())[1]]);
    const { code, stderr } = await waiting.done;
    expect([code, stderr.match(/waits for/g).length]).toEqual([0, 1]);
    expect((await world.lea(['logs', asking])).stdout).toMatch(/hello from asked\.example.*All done.*of its 100/s);

    const [killed, stopped] = await Promise.all([detach(world, 'sleep 600'), detach(world, 'sleep 600')]);
    expect((await world.lea(['kill', killed])).stdout).toBe(`Ended bash (${killed}).\n`);
    await world.lea(['estop']);
    expect(await world.lea(['wait', asking, stopped, killed])).toMatchObject({
      code: 137,
      stderr: expect.stringContaining('the sandbox was stopped'),
    });
    expect((await runsOf(world)).find(({ id }) => id === killed)).toMatchObject({ state: 'exited', exitCode: 143 });
  },
);

testEach(EACH_BACKEND, ['bubblewrap'])(
  'on %s, a screen is left, suspended and taken up again at another size',
  async (backend) => {
    const world = new World({ backend });
    world.write(
      'paint',
      `#!/bin/bash
    printf '\\e[?1049h\\e[?1000h\\e[?1006h\\e[?2004h\\e[?25l\\e[H\\e[31mred\\e[m\\n'
    while read -r line && [ "$line" != quit ]; do printf 'got %q at %s\\n' "$line" "$(stty size)"; done; exit 5`,
      0o755,
    );
    const first = await openHostShell(world);
    await first.enter('lea run ./paint');
    await first.sees(/^red/m);
    await first.press('C-z');
    await first.sees('Stopped');
    expect(await modesOf(first)).toBe(PLAIN);
    await first.enter('fg');
    await expect.poll(() => modesOf(first)).toBe(FULL_SCREEN);
    await first.press('C-]', 'd');
    await first.sees(/detached; the run goes on.*\nhost>/);
    expect(await modesOf(first)).toBe(PLAIN);

    // A client that dies while it has the run suspended does not leave it so.
    await first.enter('clear; lea attach');
    await expect.poll(() => modesOf(first)).toBe(FULL_SCREEN);
    await first.press('C-z');
    await expect.poll(() => modesOf(first)).toBe(PLAIN);
    await first.enter('kill -9 %1; lea attach');
    await expect.poll(() => modesOf(first)).toBe(FULL_SCREEN);

    const second = await openHostShell(world);
    await second.resize(60, 20);
    await second.enter('lea attach; echo "code $?"');
    await expect.poll(() => modesOf(second)).toBe(FULL_SCREEN);
    await expect.poll(() => second.tmux('capture-pane', '-p', '-e')).toContain('\x1b[31mred');
    await second.tmux('set-buffer', 'pasted', ';', 'paste-buffer', '-p');
    await second.press('Enter');
    await second.sees(/got .*200~pasted.* at 20 60/);
    await second.close();
    await expect.poll(() => first.enter('size').then(first.screen), { interval: 500 }).toContain('got size at 30 100');

    await first.enter('quit');
    await expect.poll(() => modesOf(first)).toBe(PLAIN);
    expect(await world.lea(['wait', (await runsOf(world))[0].id])).toMatchObject({ code: 5 });
  },
);

testEach(EACH_BACKEND, ['bubblewrap'])(
  'on %s, a run ends with its job or its terminal, unless detached',
  async (backend, { skip }) => {
    skip(backend === CLUSTER.backend, "a task's run outlives its client");
    const world = new World({ backend });
    const id = (await world.lea(['--detach', 'shell'])).stdout.trim();
    const terminal = await openHostShell(world);
    await terminal.enter(`set -b; lea run sh -c 'echo up; sleep 600'`);
    await terminal.sees(/^up/m);
    await terminal.press('C-z');
    await terminal.sees('Stopped');
    await terminal.enter('bg');
    await terminal.sees(/Stopped.*Stopped/s);
    await terminal.enter('kill %1');
    await terminal.sees('Terminated');

    await terminal.enter(`lea run sh -c 'trap "" HUP; echo again; sleep 600'`);
    await terminal.sees(/^again/m);
    await terminal.close();
    await expect.poll(() => runsOf(world)).toMatchObject([{ id, state: 'running', hasTerminal: true }]);
  },
);

const AGENTS = [
  { agent: 'claude', provider: 'anthropic', tool: 'Bash', field: 'command', ready: /bypass permissions on/ },
  { agent: 'codex', provider: 'openai', tool: 'exec_command', field: 'cmd', ready: /YOLO mode/ },
];

describeEach([...BACKENDS, CLUSTER.backend], ['bubblewrap'])('on %s', (backend) => {
  testEach(AGENTS, AGENTS.slice(0, 1))('$agent takes Ctrl-Z, and outlives its terminal', async (row) => {
    const script = `touch begun; ${UNTIL_GO}`;
    const provider = await startProvider(scriptedModel({ name: row.tool, input: { [row.field]: script } }));
    const { keyVariable, baseUrlVariable } = PROVIDERS[row.provider];
    const env = {
      [keyVariable]: provider.key,
      [baseUrlVariable]: provider.url,
      LEA_INTERNAL_HOSTS: 'llm.corp.example',
    };
    const world = new World({ backend, agents: true, env });
    const first = await openHostShell(world);
    await first.enter(`lea --detach ${row.agent} 'Do the work.' && lea attach`);
    await first.sees('lea: sandbox');
    await first.sees(row.ready);
    await expect.poll(() => world.names()).toContain('begun');
    await first.press('C-z');
    await first.sees('Stopped');
    expect(await modesOf(first)).toBe(PLAIN);
    await first.enter('fg');
    await expect.poll(() => modesOf(first)).not.toBe(PLAIN);
    await first.close();

    await world.touch('go');
    const second = await openHostShell(world);
    await second.resize(70, 24);
    await second.enter('lea attach');
    await second.sees('All done.');
    await second.press('C-]', 'd');
    await second.sees('detached; the run goes on');
    expect(await modesOf(second)).toBe(PLAIN);
  });
});

testEach(EACH_BACKEND, ['bubblewrap'])(
  'on %s, ports outlast an older run, and lea forward a restart',
  async (backend) => {
    const [host, published, forwarded] = [await listen(), await freePort(), await freePort()];
    const world = new World({ backend, config: { egress: { hostPorts: [host.port] } } });
    const older = await world.occupy();
    // It passes each connection on to the host's echo.
    const relay = `node -e 'net.createServer((s) => s.pipe(net.connect(${host.port}, "localhost")).pipe(s)).listen(3000)'`;
    const echoes = async (socket) => {
      const answer = Promise.race([once(socket, 'data'), once(socket, 'close')]).catch(() => []);
      socket.write('ping');
      return String((await answer)[0]) === 'ping';
    };
    let socket: Socket;
    const reaches = (port: number) => {
      socket = connect(port, '127.0.0.1').on('error', () => {});
      return echoes(socket);
    };
    await detach(world, relay, ['--publish', `${published}:3000`]);
    world.start(['forward', `${forwarded}:3000`]);
    await expect.poll(() => reaches(forwarded)).toBe(true);
    await expect.poll(() => reaches(published)).toBe(true);

    older.child.stdin.end();
    await older.done;
    expect(await echoes(socket)).toBe(true);

    await world.lea(['stop']);
    await detach(world, relay);
    await expect.poll(() => reaches(forwarded)).toBe(true);
    expect(await reaches(published)).toBe(false);
    socket.destroy();
  },
);

testEach(EACH_BACKEND, ['bubblewrap'])(
  'on %s, a monitor is private, and gives each client what it asks for',
  async (backend) => {
    const world = new World({ backend });
    // Too long for a socket's path.
    const home = world.mkdir(join(world.leaHome, 'x'.repeat(110)));
    world.env.LEA_HOME = home;
    if (world.task) world.configureIn(join(home, 'config.yaml'), {});
    const below = world.mkdir('below');
    const loud = await detach(world, 'echo first; head -c 40M /dev/zero; echo last');
    await detach(world, 'sleep 600');

    const monitors = join(home, 'state/monitors');
    const socket = readdirSync(monitors).find((name) => name.endsWith('.sock'));
    expect([monitors, join(monitors, socket)].map((path) => statSync(path).mode & 0o077)).toEqual([0, 0]);

    const tools = join(world.root, 'tools/bin');
    world.write(join(tools, 'made-up-tool'), '#!/bin/sh\necho tool', 0o755);
    world.configureIn(join(home, 'config.yaml'), 'egress: { allow: [new.example] }');
    const script = `echo "$WORD $PWD"; touch made; curl -s new.example; ls ${monitors} ${home}/state/sandboxes/*/runs`;
    const second = await world.onHost(`umask 077; lea run --env WORD bash -c '${script}'`, {
      cwd: below,
      env: { WORD: 'second' },
    });
    expect(second.stdout, second.stderr).toBe(`second ${world.workspace}/below\nhello from new.example/\n`);
    // Of a file's mode, only whether it can be run comes back from a pod.
    if (world.task) expect(await world.task.inVolume('stat -c %a below/made')).toBe('600');
    else expect(statSync(join(world.workspace, 'below/made')).mode & 0o777).toBe(0o600);
    const third = await world.inside('made-up-tool', { env: { PATH: `${tools}:${world.env.PATH}` } });
    // Containers have their image's programs, and not the host's.
    expect(third.stdout).toBe(['docker', 'gvisor', 'kubernetes'].includes(backend) ? '' : 'tool\n');

    await world.lea(['wait', loud]);
    const logs = await world.lea(['logs', loud]);
    expect(logs.stderr).toContain('before the last 16 MiB');
    expect([logs.stdout.startsWith('first'), logs.stdout.endsWith('last\n')]).toEqual([false, true]);
    expect(Math.floor(logs.stdout.length / 2 ** 24)).toBe(1);
  },
);
