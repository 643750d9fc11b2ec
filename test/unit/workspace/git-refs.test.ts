import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { scratch } from '../support/files.ts';
import { filesIn, refsIn, reftable, tablesOf } from '../support/refs.ts';

const FORMAT = '--format=%(refname) %(if)%(symref)%(then)ref: %(symref)%(else)%(objectname)%(end)';
const ID = 'a'.repeat(40);
const linesOf = (refs: Map<string, string>) => [...refs].map((ref) => ref.join(' ')).sort();
const sorted = (text: string | Buffer) => text.toString().trim().split('\n').sort();

describe.each(['sha1', 'sha256'])('with %s', (hash) => {
  it('packing and gc change no ref, and a commit does', () => {
    const cwd = scratch();
    const git = (...args: string[]) =>
      execFileSync('git', ['-c', 'user.name=A', '-c', 'user.email=a@example.test', ...args], {
        cwd,
        env: { PATH: process.env.PATH },
      });
    const now = () => refsIn(filesIn(join(cwd, '.git')));
    git('init', '-q', '-b', 'main', '--template=', `--object-format=${hash}`);
    git('commit', '--allow-empty', '-m', 'first');
    git('tag', '-a', '-m', 'one', 'v1');
    git('branch', 'voilà');
    git('symbolic-ref', 'refs/remotes/origin/HEAD', 'refs/heads/main');
    const before = now();
    expect(linesOf(before)).toEqual(sorted(`HEAD ref: refs/heads/main\n${git('for-each-ref', FORMAT)}`));
    git('pack-refs', '--all');
    expect(now()).toEqual(before);
    git('gc', '-q');
    expect(now()).toEqual(before);
    git('commit', '--allow-empty', '-m', 'second');
    expect(now()).toEqual(new Map(before).set('refs/heads/main', git('rev-parse', 'HEAD').toString().trim()));
  });

  it.each(['stack', 'compacted'])('a reftable has the refs that git lists: %s', (state) => {
    const files = reftable(`${hash}-${state}`);
    expect(linesOf(refsIn(files))).toEqual(sorted(files['expected.txt']));
  });

  it('compacting a reftable changes no ref, and a commit or a deletion does', () => {
    const stack = reftable(`${hash}-stack`);
    expect(refsIn(stack)).toEqual(refsIn(reftable(`${hash}-compacted`)));
    const [oldest] = sorted(stack['reftable/tables.list']);
    const [before, after] = [refsIn({ ...stack, 'reftable/tables.list': oldest }), refsIn(stack)];
    const changed = [...before.keys()].filter((name) => before.get(name) !== after.get(name));
    expect(changed).toEqual(['refs/heads/main', 'refs/tags/build/150']);
  });
});

it('a table that is missing, cut short or listed wrongly is not taken for a sound one', () => {
  const files = reftable('sha1-stack');
  const list = files['reftable/tables.list'];
  const changes = [
    ...tablesOf(files).flatMap((path) => [{ [path]: undefined }, { [path]: files[path].subarray(0, -1) }]),
    ...[undefined, `${list}${list}`, `${list}../HEAD\n`].map((text) => ({ 'reftable/tables.list': text })),
    { HEAD: undefined, config: '[extensions]\n\trefStorage = reftable\n' },
  ];
  for (const change of changes) expect([...refsIn({ ...files, ...change }).values()].join()).toContain('damaged: ');
});

it('planted tables do not stand in front of the refs that git uses', () => {
  const tables = reftable('sha1-stack');
  expect(refsIn({ ...tables, config: '[core]\n', 'refs/heads/main': ID }).get('refs/heads/main')).toBe(ID);
  const config = '[extensions]\n\trefstorage = reftable\n';
  expect(refsIn({ ...tables, config, 'refs/heads/main': ID })).toEqual(refsIn(tables));
});

it('a lock is no ref, and damage is equal only to the same damage', () => {
  const sound = { HEAD: ID, 'packed-refs': `${ID} refs/heads/a\n` };
  const damaged = ['', 'x', 'y'].map((text) => ({ ...sound, 'refs/heads/a': text }));
  damaged.push(
    ...['x', `${ID} refs/heads/a\n`].map((text) => ({ ...sound, 'packed-refs': sound['packed-refs'] + text })),
  );
  expect(new Set([sound, ...damaged].map((files) => linesOf(refsIn(files)).join())).size).toBe(6);
  expect(refsIn({ ...sound, 'refs/heads/a.lock': ID })).toEqual(refsIn(sound));
});

it('a name that is not UTF-8 is the same loose and packed', () => {
  const packed = Buffer.from(`${ID} refs/\xc3\xa9/\xe9\n`, 'latin1');
  expect(refsIn({ 'packed-refs': packed })).toEqual(refsIn({ 'refs/é/\udce9': ID }));
});
