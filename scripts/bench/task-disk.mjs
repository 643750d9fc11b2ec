import { mkdirSync, statfsSync } from 'node:fs';
import { join } from 'node:path';
import { exec, Lab } from './lab.mjs';
import { copyOfLea, makeRepository } from './repository.mjs';

const PROJECTS = {
  '5,000 small files': (workspace) => makeRepository(workspace, 5_000),
  'lea with `node_modules`': copyOfLea,
};

/** What tasks take of a disk that holds only them and their workspace: the same XFS, with reflinks and without. */
export async function* taskDisk(outer) {
  const [shared, plain] = [await measure(outer, 1), await measure(outer, 0)];
  for (const [what, lea] of shared) {
    yield { what: `${what}, with reflinks`, unit: 'MB', lea, beside: { name: 'without', value: plain.get(what) } };
  }
}

async function measure(outer, reflink) {
  const [image, disk] = ['image', 'disk'].map((name) => join(outer.root, `${name}-${reflink}`));
  mkdirSync(disk);
  await exec('truncate', ['--size=8G', image]);
  await exec('mkfs.xfs', ['-q', '-m', `reflink=${reflink}`, image]);
  await exec('mount', ['-o', 'loop', image, disk]);
  outer.atClose(() => exec('umount', ['--lazy', disk]));
  const lab = new Lab(disk);
  outer.atClose(() => lab.close());

  const used = async () => {
    await exec('sync', ['--file-system', disk]);
    const { blocks, bfree, bsize } = statfsSync(disk);
    return ((blocks - bfree) * bsize) / 1e6;
  };
  const growth = async (step) => {
    const before = await used();
    await step();
    return (await used()) - before;
  };
  const figures = new Map();
  for (const [title, make] of Object.entries(PROJECTS)) {
    const workspace = join(lab.home, `project-${figures.size}`);
    // The engine does not see a disk that is mounted in the testbed.
    const runTrue = async (...flags) => {
      await lab.lea(['run', '--backend', 'bubblewrap', ...flags, 'true'], workspace);
      await lab.lea(['stop', '--all']);
    };
    figures.set(`The workspace itself, ${title}`, await growth(() => make(workspace)));
    lab.own(workspace);
    await runTrue();
    figures.set(`Its first task, ${title}`, await growth(() => runTrue('--task', 'first')));
    figures.set(`A further task, ${title}`, await growth(() => runTrue('--task', 'further')));
  }
  return figures;
}
