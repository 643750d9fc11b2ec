import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { dirname, join } from 'node:path';
import { Duplex } from 'node:stream';
import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { Transfer, TransferCut, type Tree } from '../../../../src/backends/kubernetes/transfer.ts';
import { PULL_LIMITS } from '../../../../src/backends/kubernetes/transfer-pull.ts';
import { Channel } from '../../../../src/protocol/channel.ts';
import { CHANNEL, requestSchema, Wire } from '../../../../src/protocol/transfer.ts';
import { serveTransfer } from '../../../../src/sidecar/transfer.ts';
import { returningFrom } from '../../../../src/workspace/tasks/returning.ts';
import { scratch } from '../../support/files.ts';
import { pathsOf, REPOSITORY, userWith } from '../../support/tasks.ts';

/** Two ends of a stream, which is cut after so many bytes. */
function streamPair(most = Number.POSITIVE_INFINITY) {
  const traffic = { bytes: 0, onWrite: () => {} };
  const end = (other: () => Duplex) =>
    new Duplex({
      read() {},
      write(chunk: Buffer, _encoding, done) {
        traffic.onWrite();
        other().push(chunk.subarray(0, Math.max(0, most - traffic.bytes)));
        traffic.bytes += chunk.length;
        if (traffic.bytes > most) setImmediate(() => this.destroy());
        done();
      },
    }).on('close', () => other().destroy());
  const [near, far]: [Duplex, Duplex] = [end(() => far), end(() => near)];
  return { near, far, traffic };
}

function sides(files: Record<string, string | Buffer> = {}, more: Partial<Tree> = {}) {
  const state = scratch();
  const tree = { name: 'copy', local: scratch(files), remote: join(state, 'volume/copy'), ...more };
  const connect = (most?: number, limits = PULL_LIMITS) => {
    const { near, far, traffic } = streamPair(most);
    const served = serveTransfer(far, join(state, 'index'));
    const transfer = new Transfer(near, join(state, 'records'), limits);
    const end = () => {
      transfer.close();
      return served;
    };
    onTestFinished(end);
    return { transfer, traffic, end };
  };
  const shellIn = (cwd: string) => (script: string) => execFileSync('bash', ['-ec', script], { cwd });
  return { tree, connect, here: shellIn(tree.local), there: shellIn(tree.remote) };
}

function read(root: string, below = ''): Record<string, string> {
  const entries = fs.readdirSync(join(root, below), { withFileTypes: true }).map((entry) => {
    const [path, whole] = [join(below, entry.name), join(root, below, entry.name)];
    if (entry.isDirectory()) return { [path]: '/', ...read(root, path) };
    return { [path]: entry.isSymbolicLink() ? `-> ${fs.readlinkSync(whole)}` : fs.readFileSync(whole, 'utf8').trim() };
  });
  return Object.assign({}, ...entries);
}

test('files, links, empty directories, odd names, the executable bit and times cross both ways', async () => {
  const { tree, connect, here, there } = sides();
  const make = (name: string) => `mkdir -p ${name}/a/empty; cd ${name}; echo x > run; chmod +x run; ln -s /etc link
    : > $'\\xff\\n'; head -c 900000 /dev/urandom > a/big; touch -d @1000000000.5 run; chmod 400 a/big; mkfifo pipe`;
  const describe = `find . ! -type p ! -type d -printf '%p %y %l %Ts\\n' -o -type d -print | sort; cat */a/big | cksum
    find . -type f -perm -100 | sort`;
  const { transfer } = connect();
  here(make('out'));
  await transfer.push(tree);
  there(make('back'));
  await transfer.pull(tree);
  expect(there(describe).toString('latin1')).toBe(here(describe).toString('latin1'));
  expect(fs.existsSync(join(tree.local, 'back/pipe'))).toBe(false);
});

test('with nothing changed few bytes cross, even in a later transfer, and a change of the same size is seen', async () => {
  const { tree, connect } = sides(Object.fromEntries(Array.from({ length: 50 }, (_, n) => [`d${n % 5}/${n}`, 'a'])));
  await connect().transfer.push(tree);
  const { transfer, traffic } = connect();
  await Promise.all([transfer.pull(tree), transfer.push(tree)]);
  expect(traffic.bytes).toBeLessThan(800);
  for (const text of 'bcd') {
    fs.writeFileSync(join(tree.remote, 'd0/0'), text);
    await transfer.pull(tree);
    expect(read(tree.local)['d0/0']).toBe(text);
  }
});

test('the pod wins where both have changed a path, and a pull leaves other local changes', async () => {
  const { tree, connect, here, there } = sides({ both: '0', mine: '0', 'gone/a': '0' });
  const { transfer } = connect();
  await transfer.push(tree);
  here('echo host > both');
  there('echo pod > both; rm -r gone');
  await transfer.push(tree);
  here('echo host > mine');
  await transfer.pull(tree);
  expect(read(tree.local)).toEqual({ both: 'pod', mine: 'host' });
});

test.each(['rm -r ../copy', 'rm -r ../copy; mkdir ../copy', 'rm -r ../../index a'])(
  'after `%s` a pull deletes nothing and a push sends all',
  async (script) => {
    const { tree, connect, there } = sides({ 'a/b': '1' });
    await connect().transfer.push(tree);
    there(script);
    const { transfer } = connect();
    await transfer.pull(tree);
    await transfer.push(tree);
    expect([read(tree.local), read(tree.remote)]).toEqual(Array(2).fill({ a: '/', 'a/b': '1' }));
  },
);

test('neither end goes through a link', async () => {
  const outside = scratch({ kept: '1' });
  const { tree, connect, here, there } = sides({ 'a/kept': '1', 'b/kept': '1' });
  const { transfer } = connect();
  await transfer.push(tree);
  here(`rm -r a b/kept; ln -s ${outside} a; echo 2 > b/new`);
  there(`rm -r b; ln -s ${outside} b`);
  await transfer.push({ ...tree, sends: (path) => path !== 'a' });
  there('rm a/kept; echo 2 > a/new');
  await transfer.pull(tree);
  expect(read(outside)).toEqual({ kept: '1' });
  expect(read(tree.local)).toEqual({ a: '/', 'a/new': '2', b: `-> ${outside}` });
});

test('a file has gone even if a declined directory has its place', async () => {
  const { tree, connect, there } = sides({ out: '1' }, { takes: () => (_, isDirectory) => !isDirectory });
  const { transfer } = connect();
  await transfer.push(tree);
  there('rm out; mkdir out; touch out/a');
  await transfer.pull(tree);
  expect(read(tree.local)).toEqual({ out: '/' });
});

test('what a push has left in the pod is not taken for its work, though the answer was lost', async () => {
  const { tree, connect, here } = sides({ a: '1' });
  const { transfer, traffic, end } = connect();
  traffic.onWrite = () => void (fs.existsSync(join(tree.remote, 'a')) && transfer.close());
  await expect(transfer.push(tree)).rejects.toThrow(TransferCut);
  await end();
  here('echo 2 > a');
  await connect().transfer.push(tree);
  expect(read(tree.remote)).toEqual({ a: '2' });
});

test('a head comes as it was before the scan looked at its lines', async () => {
  const { tree, connect, there } = sides({ 'a.head': '0' });
  const { transfer } = connect();
  await transfer.push(tree);
  there('echo 1 > a.head; echo line > 1.jsonl');
  // It is asked between the scan and the fetch.
  const takes = () => () => Boolean(there('echo 2 > a.head; echo line > 2.jsonl'));
  await transfer.pull({ ...tree, takes });
  expect(read(tree.local)).toEqual({ 'a.head': '1', '1.jsonl': 'line' });
});

test('of a log only the tail crosses, its head is never ahead, and a change is told', async () => {
  const { tree, connect } = sides({ 'a.jsonl': 'x'.repeat(100_000), 'a.head': '100000' });
  const { transfer, traffic } = connect();
  await transfer.push(tree);
  await transfer.pull(tree);
  const grow = () => {
    fs.appendFileSync(join(tree.remote, 'a.jsonl'), 'y');
    fs.writeFileSync(join(tree.remote, 'a.head'), String(fs.statSync(join(tree.remote, 'a.jsonl')).size));
  };
  let isTold = false;
  const changed = transfer.changed(tree).then(() => (isTold = true));
  for (const _ of 'abc') await transfer.push(tree);
  expect(isTold).toBe(false);
  grow();
  await changed;
  const leads: number[] = [];
  const look = () => leads.push(Number(read(tree.local)['a.head']) - fs.statSync(join(tree.local, 'a.jsonl')).size);
  Object.assign(traffic, { bytes: 0, onWrite: () => [look(), grow()] });
  await transfer.pull(tree);
  look();
  expect(Math.max(...leads)).toBeLessThanOrEqual(0);
  expect(Number(read(tree.local)['a.head'])).toBeGreaterThan(100_000);
  expect(traffic.bytes).toBeLessThan(2_000);
  transfer.close();
  await expect(transfer.changed(tree)).rejects.toThrow(TransferCut);
});

test.each([
  ['truncate -s 3G huge', {}, /huge .* larger than 2 GiB/],
  [`mkdir -p ${'a/'.repeat(101)}`, {}, /too deep/],
  ['touch a b c', { entries: 2 }, /too many files/],
  ['head -c 99999 /dev/zero > a', { bytes: 50_000 }, /takes at once/],
  ['touch a', { spareBytes: 2 ** 60 }, /fill the disk/],
])('a pull refuses what is past a limit (%#)', async (script, limits, cause) => {
  const { tree, connect, there } = sides();
  const { transfer } = connect(undefined, { ...PULL_LIMITS, ...limits });
  await transfer.push(tree);
  there(script);
  await expect(transfer.pull(tree)).rejects.toThrow(cause);
});

const FILE = `f${'a'.repeat(22)}`;
test.each([
  ...['../x', '/x', 'a//b', '', 'a/./b', 'a\0', '\udcc3\udca9'].map((path) => [[[path, FILE]], []]),
  [[['a', 'z']], []],
  [[['a'.repeat(40_000), FILE]], []],
  [[['a', FILE]], [{ path: 'b', modified: 0 }, FILE]],
  [[['a', FILE]], [{ path: 'a', modified: 0, isTail: true }, FILE]],
  [[['a', FILE]], [{ path: 'a', modified: 0 }, 2 ** 30]],
])('what is no part of a transfer is refused (%#)', async (scan, get) => {
  const { near, far } = streamPair();
  const channel = new Channel<number, never>(far, CHANNEL);
  channel.onMessage = async (id) => {
    const wire = new Wire(channel.readable(id), channel.writable(id));
    const { verb } = await wire.receive(requestSchema);
    for (const record of [{ epoch: 'e', isAfresh: false }, ...(verb === 'scan' ? scan : get)]) await wire.send(record);
    await wire.endList().catch(() => {});
  };
  const root = scratch();
  const pulled = new Transfer(near, scratch()).pull({ name: 'a', local: join(root, 'in'), remote: '/a' });
  await expect(pulled).rejects.toThrow(/no part of a transfer/);
  expect(read(root)).toEqual({ in: '/' });
});

test('after any edits and cuts the ends converge, and what only one end changes is kept', async () => {
  const edit = fc.record({
    side: fc.constantFrom('local' as const, 'remote' as const),
    path: fc.constantFrom('a', 'a/b', 'a/b/c', 'a/d.jsonl', 'own', 'own'),
    kind: fc.constantFrom('file', 'file', 'link', 'directory', 'none'),
  });
  const call = fc.record({ verb: fc.constantFrom('push' as const, 'pull' as const), cut: fc.nat(2_500) });
  const play = fc.asyncProperty(fc.array(fc.oneof(edit, call), { maxLength: 24, size: 'max' }), async (steps) => {
    const { tree, connect } = sides({ 'a/b/c': 'start', 'local-own': 'start', 'remote-own': 'start' });
    await connect().transfer.push(tree);
    const own: Record<string, string | undefined> = { 'local-own': 'start', 'remote-own': 'start' };
    for (const [at, step] of steps.entries()) {
      if ('verb' in step) {
        const { transfer, end } = connect(step.cut);
        await transfer[step.verb](tree).catch((error) => expect(error).toBeInstanceOf(TransferCut));
        await end();
        continue;
      }
      const path = step.path === 'own' ? `${step.side}-own` : step.path;
      const [before, whole] = [read(tree[step.side]), join(tree[step.side], path)];
      if (path.includes('/') && before[dirname(path)] !== '/') continue;
      fs.rmSync(whole, { recursive: true, force: true });
      if (step.kind === 'file') fs.writeFileSync(whole, `version ${at}`);
      if (step.kind === 'link') fs.symlinkSync(`nowhere${at}`, whole);
      if (step.kind === 'directory') fs.mkdirSync(whole);
      if (step.path === 'own') own[path] = read(tree[step.side])[path];
    }
    const { transfer } = connect();
    for (const verb of ['push', 'pull', 'push'] as const) await transfer[verb](tree);
    const files = read(tree.local);
    expect(files).toEqual(read(tree.remote));
    expect({ 'local-own': files['local-own'], 'remote-own': files['remote-own'] }).toEqual(own);
  });
  await fc.assert(play, { seed: Number(process.env.FUZZ_SEED ?? 1), numRuns: Number(process.env.FUZZ_RUNS ?? 15) });
}, 120_000);

test("a task's work comes back, and what is ignored or rebuilt stays until it is wanted", async () => {
  const { task, diff } = await userWith(`echo 'out/' > .gitignore; ${REPOSITORY}`).start();
  const { tree, connect, there } = sides({}, { local: task.copy, takes: () => returningFrom(task) });
  const { transfer } = connect();
  await transfer.push(tree);
  there(`mkdir -p node_modules/a out/deep new/cache env/lib; touch node_modules/a/x out/{y,deep/forced} new/{z,cache/x}
    touch env/{pyvenv.cfg,lib/x}; echo cache > new/.gitignore`);
  await transfer.pull(tree);
  const files = () => Object.keys(read(task.copy)).filter((path) => /^(?!\.git).*\/(x|y|z|forced)$/.test(path));
  expect(files()).toEqual(['new/z']);
  there(`export GIT_ALTERNATE_OBJECT_DIRECTORIES=$(echo ${task.store.borrowed}/*/objects)
    git add -f out/deep/forced 2>&1; rm env/pyvenv.cfg`);
  await transfer.pull(tree);
  expect(files()).toEqual(['env/lib/x', 'new/z', 'out/deep/forced']);
  expect(pathsOf((await diff()).changes)).toEqual(['env/lib/x', 'new/.gitignore', 'new/z', 'out/deep/forced']);
});
