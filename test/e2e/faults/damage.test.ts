import { createHash } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { TOTP } from 'otpauth';
import { expect, test } from 'vitest';
import { SETTLING_MS } from '../../../src/workspace/snapshots/status.ts';
import { isBeating } from '../support/heartbeat.ts';
import { startSshd } from '../support/sshd.ts';
import { openTerminal } from '../support/terminal.ts';
import { describeEach, FULL } from '../support/tiers.ts';
import { BACKENDS, World } from '../support/world.ts';
import { detach, MONITOR, signal } from './support/fault.ts';
import { contentsOf, filesUnder, settle, succeeds } from './support/household.ts';

const DAMAGES = {
  truncated: (bytes: Buffer) => bytes.subarray(0, bytes.length >> 1),
  // Of the same size, so that only its content gives it away.
  garbage: (bytes: Buffer) => Buffer.alloc(bytes.length || 32, '\0\xfe{"\n[', 'latin1'),
};
type Damage = keyof typeof DAMAGES;
const EACH_DAMAGE = Object.keys(DAMAGES) as Damage[];

const RUN = ['run', 'touch', 'ran'];
/** What lea cannot make again, with the commands that read it or would write it. `local` concerns one sandbox alone. */
const IRREPLACEABLE = [
  { pattern: /\/keys\//, commands: [RUN, ['key', 'set', 'openai']] },
  { pattern: /\/egress\.json$/, commands: [RUN, ['egress', 'allow', '--for', '1h', 'late.example']] },
  { pattern: /\/ssh-hosts\.json$/, commands: [RUN, ['ssh-key', '--forget', 'late.example']] },
  { pattern: /\/stop\/stop\.json$/, commands: [RUN] },
  {
    pattern: /\/otp\//,
    commands: [
      ['resume', '--otp', '000000'],
      ['estop', 'otp'],
    ],
  },
  ...[/\/origins\//, /\/tracked\.json$/, /\/units\.json$/, /\/commands\.json$/].map((pattern) => ({
    pattern,
    commands: [RUN],
    local: true,
  })),
  { pattern: /\/usage-[\d-]+\.json$/, commands: [['usage']], local: true },
  // Half of a file that a person writes can be a valid one, which nothing tells from an edit.
  { pattern: /\/(config\.yaml|lea\.conf)$/, commands: [RUN, ['egress', 'allow', 'late.example']], only: 'garbage' },
];
const LOG = /\.(jsonl|head)$/;
const SNAPSHOT = /\/snapshots\//;
/** npm's files, which are linked to those of every other test, and the sandbox's own. */
const NOT_LEAS = /\/state\/agents\/|\/homes\/[^/]+\/home\/|\/private\//;

/** Damages files in place, and gives what puts them back. */
function damage(files: string[], how: Damage): () => void {
  const kept = files.map((file) => [file, readFileSync(file)] as const);
  for (const [file, bytes] of kept) writeFileSync(file, DAMAGES[how](bytes));
  return () => {
    for (const [file, bytes] of kept) writeFileSync(file, bytes);
  };
}

/** A world in which every feature that stores something has been used, with a second sandbox beside it. */
async function wellUsed(backend: string) {
  const world = new World({ backend, agents: true });
  const expectSound = await settle(world, { commands: { maxPerHour: 10_000 } });
  const other = { cwd: world.mkdir(join(world.home, 'other')) };
  world.write(join(world.leaHome, 'lea.conf'), 'LEA_PASSTHROUGH_ENV=EDITOR\n');
  await succeeds(world, ['egress', 'allow', '--ssh', (await startSshd(world, 'ed25519')).host]);
  const [, secret] = /type in the key (\w+)/.exec(await succeeds(world, ['estop', 'otp']));
  await succeeds(world, ['estop', 'otp', '--confirm', new TOTP({ secret }).generate()]);
  await succeeds(world, ['github', 'login'], { input: 'ghp_madeUp' });
  await world.onHost('git init -q --template= && git remote add origin git@github.com:acme/shop.git');
  const terminal = await openTerminal(world, ['run', 'sh', '-c', 'echo risky >.envrc']);
  await terminal.sees('its origin?');
  await terminal.press('y', 'Enter');
  await terminal.sees('exit 0');
  world.write(join(world.home, '.claude/CLAUDE.md'), 'My instructions.\n');
  await succeeds(world, ['claude', '--version']);
  await expectSound();
  await succeeds(world, ['run', 'true'], other);

  const stored = () => filesUnder(world.leaHome).filter((file) => !NOT_LEAS.test(file) && !/\/other-\w+/.test(file));
  return { world, expectSound, other, stored };
}

describeEach([
  { backend: 'bubblewrap', isThorough: false },
  ...BACKENDS.map((backend) => ({ backend, isThorough: true, ...FULL })),
])('on $backend, thoroughly: $isThorough', ({ backend, isThorough }) => {
  test('every stored file is made again, or else kept and named', {
    timeout: isThorough ? 900_000 : 240_000,
  }, async () => {
    const { world, expectSound, other, stored } = await wellUsed(backend);

    for (const { pattern, commands, local, only } of IRREPLACEABLE) {
      const files = stored().filter((file) => pattern.test(file));
      expect(files.length, String(pattern)).toBeGreaterThan(0);
      for (const [file, how] of files.flatMap((file) => (only ? [only] : EACH_DAMAGE).map((how) => [file, how]))) {
        const restore = damage([file], how);
        const damaged = contentsOf(files);
        for (const command of commands) {
          const { code, stderr } = await world.lea(command, { input: 'sk-test-another' });
          const [cause, fix] = stderr.split('\n');
          expect([code > 0, cause, fix], `${how} ${file}: lea ${command.join(' ')}`).toEqual([
            true,
            expect.stringContaining(file),
            expect.stringMatching(/restore|delete it|lea resume|save it as/i),
          ]);
        }
        expect(contentsOf(files)).toEqual(damaged);
        if (local && how === 'garbage') await succeeds(world, ['run', 'true'], other);
        restore();
      }
    }
    // A revocation does not wait for a repair.
    const restoreOrigin = damage(
      stored().filter((file) => file.includes('/origins/')),
      'garbage',
    );
    await succeeds(world, ['egress', 'deny', 'revoked.example']);
    restoreOrigin();
    expect(filesUnder(world.workspace).map((file) => basename(file))).not.toContain('ran');

    const isListed = (file: string) =>
      [LOG, SNAPSHOT, ...IRREPLACEABLE.map(({ pattern }) => pattern)].some((pattern) => pattern.test(file));
    const replaceable = () => stored().filter((file) => !isListed(file));
    // Without it a running sandbox cannot find its proxy, and only a start mounts a file anew.
    const isHosts = (file: string) => basename(file) === 'hosts';
    const [spares, firsts] = [true, false].map((isSpare) => (file: string) => file.endsWith('.spare') === isSpare);
    const groups = isThorough ? replaceable().map((one) => (file: string) => file === one) : [spares, firsts];
    for (const how of EACH_DAMAGE) {
      for (const isInGroup of groups) {
        const files = replaceable().filter(isInGroup);
        damage(
          files.filter((file) => !isHosts(file)),
          how,
        );
        await expectSound(`${how}: ${files.join(' ')}`);
        damage(replaceable().filter(isInGroup).filter(isHosts), how);
        // Only a start writes the spare.
        if (files.some((file) => isHosts(file) || /\/(record|proxy)\.json/.test(file)))
          await restart(world, expectSound);
      }
    }
    await restart(world, expectSound);
    await succeeds(world, ['claude', '--version']);
    // What is left is read by nothing, or is a past run's report.
    const garbled = replaceable().filter((file) => readFileSync(file, 'latin1').startsWith('\0\xfe{"'));
    expect(garbled.filter((file) => !/\/risks\/reports\/|\.told\.json$/.test(file))).toEqual([]);
    await succeeds(world, ['audit', 'verify']);

    await succeeds(world, ['stop']);
    const logs = stored().filter((file) => LOG.test(file) && readFileSync(file).length > 0);
    for (const [file, how] of logs.flatMap((file) => EACH_DAMAGE.map((how) => [file, how]))) {
      // The end of a head is padding.
      if (how === 'truncated' && (file.endsWith('.head') || !isThorough)) continue;
      const restore = damage([file], how);
      const { stdout, stderr } = await world.lea(['audit', 'verify']);
      expect(stdout + stderr, how).toContain(file);
      restore();
    }
    const segments = logs.filter((file) => file.endsWith('.jsonl'));
    damage(segments, 'garbage');
    const evidence = contentsOf(segments);
    await expectSound('every log');
    for (const [file, text] of Object.entries(evidence)) expect(readFileSync(file, 'latin1')).toContain(text);
    expect((await world.lea(['audit', 'verify'])).code).toBe(1);
    expect(await succeeds(world, ['audit', '--result', 'refused'])).toContain('unlisted.example');
    damage(
      logs.filter((file) => file.endsWith('.head')),
      'garbage',
    );
    await restart(world, expectSound);
  });

  test("a stop ends a run whose sandbox's files are damaged", async () => {
    const world = new World({ backend });
    for (const command of isThorough ? ['stop', 'estop'] : ['estop']) {
      const run = await world.occupy();
      const own = filesUnder(world.state).filter((file) => /\/app-\w+\/.*(\.json|\/key)$/.test(file));
      damage(
        own.filter((file) => !file.endsWith('tracked.json')),
        'garbage',
      );

      expect(await succeeds(world, [command])).toMatch(/^(Stopped|Ended) app-/);

      await expect.poll(() => run.child.exitCode ?? 0).toBeGreaterThan(0);
    }
    await succeeds(world, ['resume']);
    await succeeds(world, ['run', 'true']);
  });
});

async function restart(world: World, expectSound: () => Promise<void>) {
  await succeeds(world, ['stop']);
  await expectSound();
}

test('with its record and the spare both damaged, a sandbox starts only once it has been removed', async () => {
  const world = new World({ backend: 'bubblewrap' });
  await succeeds(world, ['run', 'sh', '-c', 'echo kept >~/note']);
  await succeeds(world, ['stop']);
  const records = filesUnder(world.state).filter((file) => file.includes('record.json'));
  damage(records, 'truncated');

  const { code, stderr } = await world.lea(RUN);
  expect([code, stderr]).toEqual([125, expect.stringContaining(`${records[0]} is damaged`)]);

  await succeeds(world, /run: lea (.*)/.exec(stderr)[1].split(' '));
  expect(await succeeds(world, ['run', 'sh', '-c', 'cat ~/note'])).toBe('kept\n');
});

test('a damaged stop file is kept when a new stop replaces it', async () => {
  const world = new World({ backend: 'bubblewrap' });
  await succeeds(world, ['estop', 'domain', 'example.org']);
  const file = join(world.state, 'stop/stop.json');
  damage([file], 'truncated');
  const damaged = readFileSync(file, 'utf8');

  await succeeds(world, ['estop', 'network']);

  expect(readFileSync(`${file}.damaged`, 'utf8')).toBe(damaged);
  expect((await world.lea(RUN)).code).toBe(126);
});

test('a damaged file of one snapshot is named, and costs neither an earlier nor a later one', {
  timeout: 240_000,
}, async () => {
  const world = new World({ backend: 'bubblewrap' });
  const notes = world.write('notes', 'first');
  const snapshotFiles = () => filesUnder(world.state).filter((file) => SNAPSHOT.test(file));
  const runWith = (text: string) => succeeds(world, ['run', '--snapshot', 'sh', '-c', `printf ${text} >notes`]);
  await runWith('second');
  const [first] = JSON.parse(await succeeds(world, ['snapshots', '--json']));
  const earlier = snapshotFiles();
  await runWith('third');
  const files = snapshotFiles().filter((file) => !earlier.includes(file));
  // Its index, its tree, the listing of its folder and the file's content.
  expect(files).toHaveLength(4);

  for (const [file, how] of files.flatMap((file) => EACH_DAMAGE.map((how) => [file, how]))) {
    const restore = damage([file], how);
    const { code, stderr } = await world.lea(['undo', '--yes']);
    expect([code, stderr, readFileSync(notes, 'utf8')], how).toEqual([1, expect.stringContaining(file), 'third']);
    expect(await succeeds(world, ['diff', '--to', first.id])).toContain('-first');
    restore();
  }

  // A file that has settled is taken from the last snapshot without being read.
  await sleep(SETTLING_MS);
  const copy = join(
    dirname(files.find((file) => file.includes('/objects/'))),
    createHash('sha256').update('third').digest('hex'),
  );
  await succeeds(world, ['run', '--snapshot', 'true']);
  damage([copy], 'garbage');
  await runWith('fourth');
  await succeeds(world, ['undo', '--yes']);
  expect(readFileSync(notes, 'utf8')).toBe('third');
});

test("a detached run's damaged record or notice is named, and its output stays", async () => {
  const world = new World({ backend: 'bubblewrap' });
  const own = (pattern: RegExp) => filesUnder(world.state).filter((file) => pattern.test(file));
  const id = await detach(
    world,
    'echo output; echo risky >.envrc; until [ -e end ]; do echo >>beats; sleep 0.1; done; exit 3',
  );
  const [record] = own(/\/run\.json$/);

  // While the run goes on, its monitor knows all that the record held.
  damage([record], 'garbage');
  world.write('end', '');
  await expect.poll(() => own(/\/notices\/\w+\.json$/)).toHaveLength(1);
  const [notice] = own(/\/notices\/\w+\.json$/);
  damage([notice], 'truncated');
  expect(await world.lea(['wait', id])).toMatchObject({
    code: 3,
    stderr: expect.stringContaining(`${notice} is damaged`),
  });

  damage([record], 'truncated');
  expect(await world.lea(['wait', id])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(`${record} is damaged`),
  });
  expect(await succeeds(world, ['logs', id])).toBe('output\n');
});

test.each(BACKENDS)("on %s, a sandbox's damaged state hides no run", FULL, async (backend) => {
  const world = new World({ backend });
  const id = await detach(world);
  const state = filesUnder(world.state).filter((file) => /\/state\/sandbox\.json$/.test(file));
  const runs = async () => JSON.parse(await succeeds(world, ['ps', '--all', '--json']));

  damage(state, 'garbage');
  await expect.poll(runs).toMatchObject([{ id, state: 'running' }]);

  signal(world, MONITOR);
  damage(state, 'garbage');
  expect(await runs()).toMatchObject([{ id, state: 'exited', exitCode: 137 }]);
  await succeeds(world, ['run', 'true']);
  expect(await isBeating(world)).toBe(false);
});
