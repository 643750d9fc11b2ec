import { cpSync, readFileSync, renameSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { BACKENDS, CHECKOUT } from './lab.mjs';
import { makeRepository } from './repository.mjs';
import { median, medians } from './rounds.mjs';

const ROUNDS = 11;
const now = () => Number(process.hrtime.bigint()) / 1e6;

/** What guarding the checkout costs, and the gaps that it leaves. */
export async function* checkout(lab) {
  const [small, large] = [5_000, 50_000].map((files) => {
    const workspace = join(lab.home, `${files}`);
    makeRepository(workspace, files);
    cpSync(join(CHECKOUT, 'scripts/bench/inside'), workspace, { recursive: true });
    lab.own(workspace);
    return workspace;
  });
  const warm = (workspace) => async () => (await lab.lea(['run', 'true'], workspace)).ms;
  const [value, lea] = await medians(21, [warm(small), warm(large)]);
  const peer = { name: '5,000 files', value };
  yield { what: '`lea run true`, warm, 50,000 files', unit: 'ms', lea, peer, atMost: 1.1 };

  const committer = lab.client('docker', large, 'checkout.mjs');
  const branch = join(large, '.git', readFileSync(join(large, '.git/HEAD'), 'utf8').slice('ref: '.length).trim());
  let count = 0;
  const commit = async () => {
    const { time, id } = await committer.ask({ task: 'commit', path: `new-${count++}` });
    while (readFileSync(branch, 'utf8') !== id) await sleep(1);
    return now() - time;
  };
  const clone = `${large}-clone`;
  await lab.run(['git', 'clone', '-q', large, clone]);
  const pull = async () => (await lab.run(['git', 'pull', '-q', '--ff-only'], clone)).ms;
  const [carried, pulled] = await medians(
    ROUNDS,
    [commit, pull].map((step) => () => sleep(1_000).then(step)),
  );
  const byHand = { name: '`git pull`', value: pulled };
  yield { what: 'A commit reaches the host, 50,000 files', unit: 'ms', lea: carried, peer: byHand, atMost: 3 };
  await committer.end();

  const removing =
    ({ ask }) =>
    () =>
      ask({ task: 'remove', count: 10_000 });
  const clients = [
    lab.client('bubblewrap', small, 'checkout.mjs'),
    lab.converse(lab.start(['node', 'checkout.mjs'], small)),
  ];
  const [inside, outside] = await medians(5, clients.map(removing), 1);
  yield { what: 'Deleting 10,000 files', unit: 'ms', lea: inside, beside: { name: 'on the host', value: outside } };
  for (const { end } of clients) await end();

  for (const [backend, title] of Object.entries(BACKENDS)) {
    const workspace = lab.workspace(backend);
    const { ask, end } = lab.client(backend, workspace, 'checkout.mjs');
    await ask({ task: 'ready' });
    const rounds = [];
    for (let round = 0; round < ROUNDS; round++) {
      rounds.push([...(await saveSecret(workspace, `.env.${round}`, ask)), await plantFile(workspace, round, ask)]);
    }
    await end();
    const titles = ['A new secret can be read', 'The pause that hides it', 'A new held file is on the host'];
    for (const [column, what] of titles.entries()) {
      const figures = rounds.map((round) => round[column]);
      const slowest = { name: 'the slowest', value: Math.max(...figures) };
      yield { what: `${what}, ${title}`, unit: 'ms', lea: median(figures), beside: slowest };
    }
  }
}

async function saveSecret(workspace, path, ask) {
  const seen = ask({ task: 'spy', path });
  writeFileSync(join(workspace, 'draft'), 'KEY=made-up\n');
  await sleep(300);
  const saved = now();
  renameSync(join(workspace, 'draft'), join(workspace, path));
  const { lastRead, longestStall } = await seen;
  return [Math.max(0, lastRead - saved), longestStall];
}

async function plantFile(workspace, round, ask) {
  const path = `part-${round}/.vscode/tasks.json`;
  await sleep(300);
  let [planted, lastSeen] = [undefined, 0];
  void ask({ task: 'plant', path }).then((time) => (planted = time));
  for (; ; await sleep(1)) {
    if (statSync(join(workspace, path), { throwIfNoEntry: false })) lastSeen = now();
    else if (planted) break;
  }
  await ask({ task: 'ready' });
  return Math.max(0, lastSeen - planted);
}
