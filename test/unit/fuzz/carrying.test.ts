import { cpSync, mkdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { Carrier } from '../../../src/workspace/git/carrier.ts';
import { formatSettings, parseSettings, settingsOf } from '../../../src/workspace/git/config-text.ts';
import { GitFiles } from '../../../src/workspace/git/files.ts';
import { formatEntries } from '../../../src/workspace/git/index-entries.ts';
import { IndexTable } from '../../../src/workspace/git/index-table.ts';
import { isId, isRefName, packRefs, readAllRefs, writeRef } from '../../../src/workspace/git/ref-files.ts';
import { checkout, ONE_COMMIT } from '../support/checkout.ts';
import { scratch } from '../support/files.ts';
import {
  consult,
  contentsOf,
  fuzz,
  fuzzAsync,
  joined,
  mutated,
  mutatedBytes,
  oneOf,
  reaching,
  repeated,
  seldom,
} from './support.ts';

/** A content of `-> x` is a link. */
function plant(root: string, files: Record<string, string | Buffer>): void {
  for (const [name, content] of Object.entries(files)) {
    const path = join(root, name);
    rmSync(path, { recursive: true, force: true });
    mkdirSync(dirname(path), { recursive: true });
    if (typeof content === 'string' && content.startsWith('-> ')) symlinkSync(content.slice(3), path);
    else writeFileSync(path, content);
  }
}

function repository(hash = 'sha1') {
  const root = scratch();
  consult(root, ['git', 'init', '-q', '--bare', '--template=', `--object-format=${hash}`]);
  return root;
}

describe("a sandbox's refs", () => {
  it('have a name that lea takes only if real git does', () => {
    const note = reaching('true', 'false');
    const piece = oneOf('a', 'a', 'é', '/', '.', '.lock', '@', '{', '-', 'HEAD');
    const names = fc.array(mutated(joined('refs/heads/', repeated(piece, 1, 4)), '~', '^'), {
      minLength: 40,
      maxLength: 40,
    });
    const root = repository();
    const check = (all: string[]) => {
      for (const name of all) note(String(isRefName(name)));
      const input = [...new Set(all.filter(isRefName))].map((name) => `verify ${name}\0\0`).join('');
      // It checks each name as it reads it, and so this takes no lock.
      expect(consult(root, ['git', 'update-ref', '-z', '--stdin'], `start\0${input}abort\0`).isAccepted).toBe(true);
    };
    fuzz(names, check, 0.05);
  });

  const [A, B, C] = [...'abc'].map((digit) => digit.repeat(40));
  const NAMES = ['refs/heads/a', 'refs/heads/b', 'refs/heads/é', 'refs/tags/c'];
  const atTimes = (sound: fc.Arbitrary<string>) => seldom(3, mutated(sound, A, 'ref: ', '^', 'refs/'), sound);
  const loose = atTimes(
    joined(oneOf(A, B, A.toUpperCase(), 'ref: refs/heads/b', 'ref:refs/tags/c'), oneOf('\n', '', ' x\n')),
  );
  const packed = fc
    .tuple(
      oneOf('', '# pack-refs with: peeled \n', '# pack-refs with: refs/heads/b\n'),
      fc.subarray([...NAMES.slice(0, 2), 'refs/heads/\xc3\xa9', 'refs/heads/\xe9', 'refs/tags/c']),
    )
    .map(
      ([header, names]) =>
        header + names.map((name) => `${B} ${name}\n${name.includes('tags') ? `^${A}\n` : ''}`).join(''),
    );
  const files = fc.record({
    HEAD: loose,
    'refs/heads/a': loose,
    'packed-refs': atTimes(packed).map((text) => Buffer.from(text, 'latin1')),
  });

  function refsOf(own: GitFiles) {
    try {
      return readAllRefs(own, [], false);
    } catch (error) {
      expect(error.message).toBe('packed-refs is damaged');
      return undefined;
    }
  }

  it('can each be moved, packed or deleted from what was read and from nothing else, and the rest stay', () => {
    const note = reaching('damaged', 'moved', 'deleted', 'packed');
    const own = new GitFiles(scratch());
    const check = ([planted, name, to]) => {
      rmSync(join(own.path, 'refs'), { recursive: true, force: true });
      plant(own.path, planted);
      const refs = refsOf(own);
      if (!refs) return note('damaged');
      const from = refs.get(name);
      expect(writeRef(own, name, 'd'.repeat(40), to)).toBe(false);
      const isPacked = from === undefined && to !== undefined;
      expect(isPacked ? packRefs(own, new Map([[name, to]])) : writeRef(own, name, from, to)).toBe(true);
      note(isPacked ? 'packed' : to ? 'moved' : 'deleted');
      if (to) refs.set(name, to);
      else refs.delete(name);
      expect(refsOf(own)).toEqual(refs);
    };
    fuzz(fc.tuple(files, oneOf(...NAMES), fc.constantFrom(C, undefined)), check, 0.25);
  });

  it('have the id that real git sees, wherever both can read one', () => {
    const note = reaching('compared');
    const own = new GitFiles(repository());
    const check = (planted) => {
      plant(own.path, planted);
      const ids = [...(refsOf(own) ?? [])].filter(([name, id]) => NAMES.includes(name) && isId(id));
      const { isAccepted, output } = consult(own.path, ['git', 'rev-parse', ...ids.map(([name]) => name), '--']);
      if (!isAccepted || ids.length === 0) return;
      note('compared');
      expect(output.toString().split('\n').slice(0, ids.length)).toEqual(ids.map(([, id]) => id));
    };
    fuzz(files, check, 0.1);
  });
});

it('settings that lea writes are read back as they were, by lea and by real git', () => {
  const text = repeated(oneOf(...'aé ."\\\n\t\r\b#;=]', '\n[core]\nfsmonitor = x'), 0, 5);
  const subsection = text.map((each) => `.${each.replaceAll('\n', '')}`);
  const key = joined(oneOf('branch', 'a-1'), oneOf('', subsection), oneOf('.merge', '.x-2'));
  const settings = fc.array(fc.tuple(key, text), { maxLength: 12, size: 'max' }).map(settingsOf);
  fuzz(settings, (each) => expect(parseSettings(formatSettings(each))).toEqual(each));
  const root = scratch();
  const check = (each) => {
    const { output } = consult(root, ['git', 'config', '-f', '-', '-lz'], formatSettings(each));
    const listed = output.toString().split('\0').slice(0, -1);
    expect(settingsOf(listed.map((line) => /^([^\n]*)\n(.*)$/s.exec(line).slice(1)))).toEqual(each);
  };
  fuzz(settings, check, 0.05);
});

it.each([
  ['sha1', 20],
  ['sha256', 32],
])('an index that lea writes has the same entries for lea and for real git, with %s', (hash, idBytes) => {
  const root = repository(hash);
  const entry = fc.record({
    path: joined(repeated(oneOf('a/', 'a.b/', '\xe9/', 'd'.repeat(1300)), 0, 3), oneOf('f', 'f1234567', 'a\nb')),
    mode: oneOf('100644', '100755', '120000', '160000'),
    id: oneOf(...['01', 'fe'].map((byte) => byte.repeat(idBytes))),
    stage: fc.nat(3),
    isSkipped: fc.boolean(),
    isIntended: fc.boolean(),
    isAssumed: fc.boolean(),
  });
  const check = (entries) => {
    const { bytes } = IndexTable.from(entries, idBytes);
    const sorted = entries.toSorted((a, b) => (a.path < b.path ? -1 : 1));
    expect(IndexTable.parse(bytes, idBytes, () => undefined).entries).toMatchObject(sorted);
    plant(root, { index: bytes });
    const { output } = consult(root, ['git', 'ls-files', '--stage', '-z']);
    expect(output.toString('latin1')).toBe(sorted.map((e) => `${e.mode} ${e.id} ${e.stage}\t${e.path}\0`).join(''));
  };
  fuzz(fc.uniqueArray(entry, { selector: ({ path }) => path, maxLength: 20, size: 'max' }), check, 0.025);
});

it("whatever a sandbox's git directory holds, the user's stays sound and gains only what may come out", async () => {
  const note = reaching(
    'refs/heads/new',
    'index',
    'config',
    'refs/stash',
    'MERGE_HEAD',
    'MERGE_MSG',
    'worktrees/wt/gitdir',
    'modules/sub/config',
  );
  const { top, workspace, options, host, privateOf } = await checkout(
    `mkdir outside; echo secret >outside/a; ${ONE_COMMIT}; git remote add origin https://a.test/a`,
  );
  const [own, common, outside] = [privateOf(), join(workspace, '.git'), join(top, 'outside')];
  const [first, tree, blob, made] = host(`git rev-parse HEAD HEAD^{tree} HEAD:a
    GIT_OBJECT_DIRECTORY=${own}/objects GIT_ALTERNATE_OBJECT_DIRECTORIES=${common}/objects git commit-tree -p HEAD -m b HEAD^{tree}`).split(
    '\n',
  );
  const start = scratch();
  cpSync(top, start, { recursive: true });

  const WORDS = ['..', '/../..', '\x1b[2J', '--upload-pack=x', outside, first];
  const file = (...parts) => {
    const sound = joined(...parts);
    const link = oneOf(`-> ${outside}/a`, `-> ${outside}`, `-> ${common}/config`);
    return seldom(
      5,
      seldom(
        4,
        link,
        mutated(sound, ...WORDS).filter((text) => !text.startsWith('-> ')),
      ),
      sound,
    );
  };
  const mostly = (usual: string, ...others: string[]) => seldom(4, oneOf(...others), oneOf(usual));
  const id = mostly(made, first, tree, blob, 'f'.repeat(40), '0'.repeat(40));
  const head = file(
    mostly('ref: refs/heads/main', made, blob, 'ref: refs/heads/new', 'ref: refs/../config', 'ref: refs/lea/x'),
    '\n',
  );
  const place = (name: string) => mostly(join(workspace, name), outside, workspace, common);
  const entry = fc.record({
    path: mostly('b', '../a', '.git/hooks/x', '.GIT/config', 'a/b', '/a', 'git~1/x', '.env', '.mcp.json', ''),
    mode: mostly('100644', '120000', '160000', '40000', '104755'),
    id: mostly(blob, tree, 'f'.repeat(40)),
    stage: seldom(6, fc.nat(3), fc.constant(0)),
  });
  const index = fc.array(entry, { minLength: 1, maxLength: 4 }).map((entries) => formatEntries(entries, 20));
  const EVIL = '[core]\nrepositoryformatversion = 0\nfsmonitor = x\n[include]\npath = x\n';
  const planted = fc.record({
    own: fc.record({
      HEAD: head,
      'refs/heads/main': file(mostly(first, made, blob), '\n'),
      'refs/heads/new': file(id, '\n'),
      'packed-refs': file(
        repeated(
          joined(
            id,
            ' refs/',
            oneOf('tags/v', 'replace/a', 'lea/a', 'remotes/b/a', 'heads/main/a', 'heads/../../config'),
            '\n',
          ),
          0,
          1,
        ),
      ),
      index: seldom(4, mutatedBytes(index), index),
      config: file(
        EVIL,
        '[branch "main"]\nremote = ',
        mostly('origin', 'ext::x', '.'),
        '\nmerge = ',
        mostly('refs/heads/main', '--x', '"refs/a\\n[b]"'),
        '\n',
      ),
      'refs/stash': file(id, '\n'),
      'logs/refs/stash': file(
        repeated(joined(first, ' ', id, ' a <a> 1 +0000\t', oneOf('WIP', '-m', '\x1b[2J'), '\n'), 1, 2),
      ),
      MERGE_HEAD: file(id, '\n'),
      MERGE_MSG: file(oneOf('Merge\n', '\x1b[2J\r\n')),
      'rebase-merge/git-rebase-todo': file('exec x\n'),
      'worktrees/wt/gitdir': file(place('wt'), '/.git\n'),
      'worktrees/wt/commondir': file(mostly('../..', outside), '\n'),
      'worktrees/wt/HEAD': file(id, '\n'),
      'modules/sub/HEAD': head,
      'modules/sub/shallow': file(id, '\n'),
      'modules/sub/config': file(
        EVIL,
        '[core]\nworktree = ',
        place('sub'),
        '\n[remote "origin"]\nurl = ',
        oneOf('https://a.test/a', 'ext::x', '-oProxyCommand=x:a'),
        '\n',
      ),
    }),
    pointers: fc.record({
      'wt/.git': file('gitdir: ', mostly(`${common}/worktrees/wt`, outside, common), '\n'),
      'sub/.git': file('gitdir: ', mostly('../.git/modules/sub', '../.git/hooks', '../../outside'), '\n'),
    }),
  });

  const REFS = 'HEAD|refs/(stash|(heads|tags|notes|lea/replaced|lea/sandbox)/.+)';
  const MAY_CHANGE = new RegExp(
    `^(objects/.+|(logs/)?(${REFS})|index|config|MERGE_(HEAD|MSG)|worktrees/wt/(commondir|gitdir|index|(logs/)?HEAD)|modules/sub/(HEAD|config|shallow))$`,
  );
  const MAY_BE_SET =
    /^(core\.(repositoryformatversion|filemode|bare|logallrefupdates|worktree)=|remote\.origin\.(url=https:\/\/|fetch=\+refs)|branch\.main\.(remote=origin$|merge=refs\/\S+$))/;
  const isElsewhere = ([path]: string[]) => !/^(state|ws\/\.git)\//.test(path);

  const check = async (files) => {
    for (const name of ['ws', 'state']) {
      rmSync(join(top, name), { recursive: true });
      cpSync(join(start, name), join(top, name), { recursive: true });
    }
    plant(own, files.own);
    plant(workspace, files.pointers);
    const before = contentsOf(top);
    const { messages } = await new Carrier(options).carry({ isIdle: true });
    const after = contentsOf(top);
    // The second part is how Node and JavaScript word their own errors.
    for (const said of messages)
      expect(said).not.toMatch(/\p{Cc}|Cannot read prop|is not a function|The argument|out of range/u);
    expect(Object.entries(after).filter(isElsewhere)).toEqual(Object.entries(before).filter(isElsewhere));

    const changed = Object.keys({ ...before, ...after }).filter(
      (path) => /^ws\/\.git\/.*[^/]$/.test(path) && before[path] !== after[path],
    );
    for (const path of changed) {
      const [name, content = ''] = [relative('ws/.git', path), after[path]];
      note(name);
      expect(name).toMatch(MAY_CHANGE);
      if (!/^objects|index$/.test(name))
        expect(Buffer.from(content, 'latin1').toString()).not.toMatch(/^-> |secret|[^\P{Cc}\t\n]/u);
      if (name.endsWith('/gitdir')) expect(content).toBe(`${workspace}/wt/.git\n`);
      if (name.endsWith('/commondir')) expect(content).toBe('../..\n');
      if (name === 'MERGE_HEAD') expect([first, made]).toContain(content.trim());
      for (const [key, values] of name.endsWith('config') ? parseSettings(content) : []) {
        expect(`${key}=${values}`).toMatch(MAY_BE_SET);
        if (key === 'core.worktree') expect(values).toEqual(['../../../sub']);
      }
    }
    const [reached, listed] = host('git fsck --no-dangling >&2; git rev-list --all; echo =; git ls-files -sz').split(
      '=\n',
    );
    expect(reached).toContain(first);
    expect(listed ?? '').not.toMatch(/\t(\.\.\/|\/|\.git\/|git~1\/|\.env\0|\.mcp\.json\0)/i);
  };
  await fuzzAsync(fc.noBias(planted), check, 0.025);
});
