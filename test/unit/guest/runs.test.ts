import { randomUUID } from 'node:crypto';
import { EventEmitter, once } from 'node:events';
import { resolve } from 'node:path';
import { PassThrough } from 'node:stream';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { serveMonitor } from '../../../src/guest/serve.ts';
import { Channel } from '../../../src/protocol/channel.ts';
import { type FromGuest, parseFromGuest, type RunSpec, type ToGuest } from '../../../src/protocol/guest.ts';
import { identify, isAlive } from '../../../src/system/processes.ts';
import { joinStreams } from '../../../src/system/splice.ts';
import { scratch } from '../support/files.ts';

const TERMINAL = { terminal: { rows: 30, columns: 99 } };
const PATIENCE = { timeout: 10_000, interval: 5 };

/** One run of a guest in this process. Its sweep is left out, since here that would end the machine's processes. */
function start(command: string | string[], spec: Partial<RunSpec> = {}, relaying = Promise.resolve()) {
  const [there, back] = [new PassThrough(), new PassThrough()];
  const env = { FROM_IMAGE: 'image', BOTH: 'image' };
  void serveMonitor(joinStreams(there, back), {
    directory: resolve('src/guest'),
    env,
    relaying,
    sweep: async () => {},
    hasProxy: () => true,
  });
  const channel = new Channel<FromGuest, ToGuest>(joinStreams(back, there), {
    parse: parseFromGuest,
    maxMessageBytes: 1024,
  });
  const events = new EventEmitter();
  channel.onMessage = (message) => events.emit(message.type, message);

  const [id, workspace] = [randomUUID(), scratch()];
  const [stdin, stdout, stderr] = [channel.writable(1), channel.readable(2), channel.readable(3)];
  const said = { stdout: '', stderr: '' };
  stdout.on('data', (chunk) => (said.stdout += chunk));
  stderr.on('data', (chunk) => (said.stderr += chunk));
  channel.send({
    type: 'start',
    streams: { stdin: 1, stdout: 2, stderr: 3 },
    spec: {
      id,
      command: typeof command === 'string' ? ['sh', '-c', command] : command,
      umask: 0o22,
      mergesOutput: false,
      ...spec,
      env: { PATH: '/usr/bin:/bin', HOME: workspace, LEA_WORKSPACE: workspace, LEA_DIRECTORY: workspace, ...spec.env },
    },
  });
  const signal = (signal: NodeJS.Signals) => channel.send({ type: 'signal', run: id, signal });
  onTestFinished(() => signal('SIGKILL'));
  const exited = once(events, 'exited');
  const result = Promise.all([exited, once(stdout, 'close'), once(stderr, 'close')]).then(([[{ code }]]) => ({
    code,
    ...said,
  }));
  const prints = (text: string) => vi.waitUntil(() => said.stdout.includes(text), PATIENCE);
  return { id, channel, events, stdin, stdout, said, signal, exited, result, prints };
}

describe.runIf(process.platform === 'linux')('a run', () => {
  it('has pipes that can be opened by name, its umask and its exit code', async () => {
    const run = start('cat /dev/stdin >/dev/stdout; umask >/dev/stderr; exit 3', { umask: 0o27 });
    run.stdin.end('in');
    expect(await run.result).toEqual({ code: 3, stdout: 'in', stderr: '0027\n' });
  });

  it("gets its words as they are, and its variables over the image's without their steering Perl", async () => {
    const script = 'printf "[%s]" "$FROM_IMAGE" "$BOTH" "$PERL5OPT" "$@"';
    const run = start(['sh', '-c', script, 'sh', 'é\n$x', ''], {
      env: { BOTH: 'run', PERL5OPT: '-MNoSuch', LEA_LANDLOCK: '/tmp' },
    });
    expect(await run.result).toEqual({ code: 0, stdout: '[image][run][-MNoSuch][é\n$x][]', stderr: '' });
  });

  it.each([{}, TERMINAL])('inherits no descriptor, and no blocked or ignored signal: %j', async (spec) => {
    const { stdout } = await start('ls -1 /proc/$$/fd; exec grep -E "^Sig(Blk|Ign)" /proc/self/status', spec).result;
    expect(stdout).toMatch(/^0\s+1\s+2\s+SigBlk:\s+0+\s+SigIgn:\s+0+\s+$/);
  });

  it('names a directory that it cannot start in', async () => {
    const { code, stderr } = await start('true', { env: { LEA_DIRECTORY: '/no/such' } }).result;
    expect([code, stderr]).toEqual([125, expect.stringMatching(/^lea: \/no\/such is not a directory/)]);
  });

  it('keeps its exit code when a signal comes after its end', async () => {
    const run = start('echo ready; exec sleep 60');
    await run.prints('ready');
    run.signal('SIGTERM');
    // The guest reads nothing meanwhile.
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 300);
    run.signal('SIGCONT');
    expect((await run.result).code).toBe(143);
  });

  it('keeps the order of merged output', async () => {
    const run = start('echo 1; echo 2 >&2; echo 3', { mergesOutput: true });
    expect(await run.result).toEqual({ code: 0, stdout: '1\n2\n3\n', stderr: '' });
  });

  it.each([
    [['no-such-command'], 127, 'there is no command named no-such-command'],
    [['echo', 'a\0b'], 125, 'holds a NUL'],
    [['echo', 'a'.repeat(3 << 20)], 125, 'the command cannot be started'],
  ])('says why it cannot start, case %#', async (command, code, words) => {
    expect(await start(command).result).toEqual({ code, stdout: '', stderr: expect.stringContaining(words) });
  });

  it('carries more than any buffer holds, both ways', async () => {
    const [run, content] = [start(['cat']), '0123456'.repeat(1 << 20)];
    run.stdin.end(content);
    expect((await run.result).stdout === content).toBe(true);
  });

  it('loses nothing to a reader that comes after the exit', async () => {
    const run = start('head -c 600000 /dev/zero; sleep 60 &');
    run.stdout.pause();
    await run.exited;
    await vi.waitUntil(() => run.stdout.readableLength >= 512 * 1024, PATIENCE);
    run.stdout.resume();
    expect((await run.result).stdout.length).toBe(600_000);
  });

  it('gets a broken pipe when its reader has gone', async () => {
    const run = start(['yes']);
    await run.prints('y');
    run.stdout.destroy();
    expect((await run.result).code).toBe(141);
  });

  it('stops taking input that the command has closed', async () => {
    const run = start('exec <&-; sleep 60');
    run.stdin.write(Buffer.alloc(8 << 20));
    await once(run.stdin, 'close');
  });

  it.each(['sleep 60', 'yes', 'while echo; do sleep 0.1; done'])('ends though %s holds its output', async (holder) => {
    expect((await start(`${holder} & exit 5`).result).code).toBe(5);
  });

  it.each([
    ['SIGTERM', 143],
    ['SIGKILL', 137],
  ] as const)('takes %s right behind its start, without waiting for relays', async (signal, code) => {
    const run = start(['sleep', '60'], { env: { LEA_AWAIT_RELAYS: '1' } }, new Promise(() => {}));
    run.signal(signal);
    expect((await run.result).code).toBe(code);
  });

  it('is killed with all that it started, even an orphan with no session or variable of the run', async () => {
    const run = start("(env -i setsid sh -c 'echo $$; exec sleep 60' &); sleep 60");
    await run.prints('\n');
    const orphan = identify(Number(run.said.stdout));
    run.signal('SIGKILL');
    expect([(await run.result).code, isAlive(orphan)]).toEqual([137, false]);
  });

  it('ends when its supervisor is killed', async () => {
    const { code, stdout } = await start('echo $$; sleep 0.1; kill -KILL $PPID; exec sleep 60').result;
    expect([code, identify(Number(stdout)).birth]).toEqual([137, '']);
  });

  it('has a terminal that can be resized, suspended and interrupted', async () => {
    const script = `stty -a | grep -o ' iutf8'; [ "$LEA_TTY" = "$(tty)" ] && echo $TERM >/dev/tty
      trap 'stty size; exec cat' WINCH; stty size; while :; do sleep 0.05; done`;
    const run = start(script, TERMINAL);
    await run.prints(' iutf8\r\nxterm\r\n30 99');
    run.channel.send({ type: 'resize', run: run.id, size: { rows: 10, columns: 20 } });
    await run.prints('10 20');
    run.stdin.write('one\n');
    await run.prints('one\r\none');
    run.stdin.write('\x1a');
    await once(run.events, 'suspended');
    run.signal('SIGCONT');
    run.stdin.write('\x03');
    expect((await run.result).code).toBe(130);
  });

  it('is hung up when nobody reads its terminal', async () => {
    const run = start('trap "" PIPE; while :; do echo y; done', TERMINAL);
    await run.prints('y');
    run.stdout.destroy();
    expect((await run.result).code).toBe(129);
  });
});
