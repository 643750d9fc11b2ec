import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { type Entry, formatEntries, parseEntries } from '../../../../src/workspace/git/index-entries.ts';
import { canMount, checkout, ONE_COMMIT, STATE } from '../../support/checkout.ts';

/** Makes a commit whose tree has one directory of any name. */
const WITH_NAME = `named() { git commit-tree -m x $(printf '040000 tree %s\\t%s\\n' $(git rev-parse HEAD^{tree}) $1 | git mktree); }`;

function editIndex(directory: string, edit: (entries: Entry[]) => Entry[]): void {
  const path = join(directory, 'index');
  writeFileSync(path, formatEntries(edit(parseEntries(readFileSync(path), 20, () => undefined) ?? []), 20));
}

describe.skipIf(!canMount)('a hostile git directory', () => {
  it("runs nothing on the host, and nor do the user's own hooks and monitor", async () => {
    const ran = (name: string) => `printf '#!/bin/sh\\ntouch %s\\n' "$PWD/../ran" >${name}; chmod +x ${name}`;
    const { host, inside, carry } = await checkout(
      `${ONE_COMMIT}; mkdir .git/hooks; ${ran('.git/hooks/reference-transaction')}; ${ran('evil')}`,
    );
    inside(`save b; git replace HEAD HEAD~; git update-ref refs/lea/replaced/x HEAD; git symbolic-ref refs/heads/alias refs/heads/main
      mkdir .git/hooks .git/rebase-merge; cp evil .git/hooks/post-index-change; echo exec ./evil >.git/rebase-merge/git-rebase-todo
      git rev-parse HEAD >.git/shallow; git config core.fsmonitor ./evil; cp .git/config .git/config.worktree; echo . >.git/commondir
      echo --upload-pack=evil >.git/MERGE_HEAD; printf 'a\\033[2J' >.git/MERGE_MSG`);
    expect(await carry()).toBe('');
    expect(host("git status --porcelain; git for-each-ref --format='%(refname) %(subject)'; cat .git/MERGE_MSG")).toBe(
      '?? evil\nrefs/heads/main b\na\\u{1b}[2J',
    );
    expect(host('ls .. .git')).not.toMatch(/ran|rebase|shallow|commondir|worktree|MERGE_HEAD/);
  });

  it('takes no object through an alternate or a link, and lets no bad ref stop a good one', async () => {
    const { host, play, top, run } = await checkout(
      `${ONE_COMMIT}; cd ..; git init -q secret; cd secret; save s; git gc -q`,
    );
    const secret = run(top, 'git -C secret rev-parse HEAD');
    const said = await play(`${WITH_NAME}; save b; git branch dotgit $(named .GIT); git branch up $(named ..)
      git rev-parse HEAD:a >.git/refs/heads/blob; echo junk >.git/refs/heads/junk
      git branch forged $(git commit-tree -m forged HEAD^{tree}); file=.git/objects/$(git rev-parse forged | sed 's|..|&/|')
      cp -f .git/objects/$(git rev-parse HEAD | sed 's|..|&/|') $file
      echo ${secret} >.git/refs/heads/stolen; echo ${top}/secret/.git/objects >>.git/objects/info/alternates
      ln -s ${top}/secret/.git/objects/pack/* .git/objects/pack; mkfifo .git/objects/pack/pipe.idx .git/refs/heads/pipe`);
    expect(said.match(/branch \w+/g)).toEqual(
      ['blob', 'dotgit', 'forged', 'stolen', 'up'].map((name) => `branch ${name}`),
    );
    expect(
      host(`git for-each-ref --format='%(refname) %(subject)'; ! git cat-file -e ${secret}; git fsck --no-dangling`),
    ).toBe('refs/heads/main b');
    expect(await play('touch .git/index')).toBe('');
  });

  it('refuses bad submodule settings at the second try too', async () => {
    const { host, play } = await checkout();
    expect(await play(`save .gitmodules '[submodule "../../x"] url = -u'`)).toContain('cannot be brought out');
    await play('git tag again');
    expect(host('git log --all --format=%s')).toBe('a');
  });

  it('writes through no link, and mends what a run broke', async () => {
    const { host, inside, carry, start, top, privateOf, run } = await checkout(
      `${ONE_COMMIT}; mkdir ../victim; echo safe >../victim/file`,
    );
    inside(`cd .git; rm -rf refs/tags logs/HEAD info index config; mkfifo index
      for name in refs/tags info; do ln -s ${top}/victim $name; done; for name in logs/HEAD config; do ln -s ${top}/victim/file $name; done`);
    run(privateOf(), `rm -r borrowed; ln -s ${top}/victim borrowed`);
    host('save b; git tag t; git config pull.rebase true; mkdir .git/info; echo x >.git/info/exclude');
    expect(await carry()).toContain('not an ordinary file');
    await start();
    expect(host('ls ../victim; cat ../victim/file')).toBe('file\nsafe');
    expect(inside(STATE)).toBe(host(STATE));
  });

  it("deletes nothing of the user's when the directory is emptied", async () => {
    const { host, inside, play, start } = await checkout(`${ONE_COMMIT}; git branch b`);
    const before = host(STATE);
    expect(await play('rm -rf .git/* 2>/dev/null || git init -q')).toContain('is damaged');
    await start();
    expect([host(STATE), inside(STATE)]).toEqual([before, before]);
  });

  it('takes no unsafe index entry, and none that would hide a change', async () => {
    const { host, inside, carry, privateOf } = await checkout(`${ONE_COMMIT}; save b; save c; touch -d @1000 c`);
    const other = inside('git rev-parse HEAD:a');
    inside(
      'echo 1 >a; echo 1 >b; git add a b; git update-index --assume-unchanged a; git update-index --skip-worktree b; echo 2 >a; echo 2 >b',
    );
    // With the time and size of the real file, and the id of another.
    inside('git update-index --refresh || true; git config core.checkStat minimal');
    editIndex(privateOf(), (entries) => [
      ...entries.map((entry) => (entry.path === 'c' ? { ...entry, id: other } : entry)),
      ...['../out', '.git/hooks/x', 'x/.GIT/config', '/root', 'a/below'].map((path) => ({
        path,
        mode: '100644',
        id: other,
        stage: 0,
      })),
      { path: 'missing', mode: '100644', id: '1'.repeat(40), stage: 0 },
    ]);
    expect(await carry()).toContain('is not valid');
    expect(host('git status --porcelain; git ls-files')).toBe(' M a\nMM b\nMM c\na\nb\nc');
    editIndex(privateOf(), (entries) => entries.filter(({ path }) => path !== 'a/below'));
    await carry();
    expect(host('git status --porcelain a')).toBe('MM a');
  });

  it('makes no worktree or submodule that the workspace does not bear out', async () => {
    const { host, play, top } = await checkout(`${ONE_COMMIT}; git init -q --bare .git/modules/old; mkdir ../away`);
    await play(`module() { mkdir -p .git/modules/$1 $2; cp .git/HEAD .git/modules/$1; echo "gitdir: $PWD/.git/modules/$1" >$2/.git
        printf '[core]\\nworktree = %s\\n[remote "origin"]\\nurl = ext::evil\\n' "$PWD/$2" >.git/modules/$1/config; }
      rm .git/modules/old/HEAD; module old/hooks one; module out ../away; module fine two
      mkdir -p .git/worktrees/x; echo ${top}/ws/one/.git >.git/worktrees/x/gitdir; cp .git/HEAD .git/worktrees/x`);
    expect(
      host(
        'ls .git/modules; test ! -e .git/worktrees; test ! -e .git/modules/old/hooks; ! grep evil .git/modules/fine/config',
      ),
    ).toBe('fine\nold');
  });
});

describe.skipIf(!canMount)('the gate', () => {
  it('holds back a commit and its index entry until that very content is accepted', async () => {
    const { host, inside, play, carry, carrier, workspace } = await checkout(`${ONE_COMMIT}; save .mcp.json mine`);
    await play('save .mcp.json evil; save b');
    expect(carrier.unfinished().join()).toContain('.mcp.json in branch main and the index waits');
    expect(host('git show HEAD:.mcp.json :.mcp.json :b; git log -1 --format=%s --glob=refs/lea/waiting')).toBe(
      'mine\nmine\nb\nb',
    );
    const shown = await carrier.waiting();
    expect(shown.map(({ what, path, before, after }) => [what, path, `${before}${after}`])).toEqual(
      ['branch main', 'the index'].map((what) => [what, join(workspace, '.mcp.json'), 'mine\nevil\n']),
    );
    await play('save .mcp.json worse');
    carrier.accept(shown);
    await carry();
    expect([host('git show HEAD:.mcp.json'), carrier.unfinished().length]).toEqual(['mine', 1]);
    carrier.accept(await carrier.waiting());
    expect(await carry()).toBe('');
    expect(host(`${STATE}; git for-each-ref refs/lea`)).toBe(inside(STATE));
  });

  it("lets through what the user's history has at that path, and not at another", async () => {
    const { host, play } = await checkout(`${ONE_COMMIT}; save .mcp.json old; save .mcp.json new`);
    expect(await play('git switch -q --detach HEAD~')).toBe('');
    await play('cp a .mcp.json; git add .mcp.json');
    expect(host('git show :.mcp.json')).toBe('old');
  });

  it("is not got round by a side branch, or by another worktree's sandbox", async () => {
    const { host, play, open } = await checkout(`${ONE_COMMIT}; git worktree add -q ../sibling`);
    const sibling = await open('sibling');
    const side = 'git switch -qc side; save .mcp.json first; save .mcp.json second; git switch -q sibling';
    expect(await sibling.play(side)).toContain('branch side changes .mcp.json');
    await play('true');
    await play('git merge -q side~');
    await play('git switch -q side');
    expect(host('git branch --show-current; git ls-files; git ls-tree --name-only HEAD')).toBe('main\na\na');
  });

  it('holds back a new submodule, a link to held files and a hidden file', async () => {
    const { host, play, carrier } = await checkout();
    const said = await play(
      'ln -s x .vscode; touch .env; git add .; git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),sub; git commit -qm x',
    );
    expect(said).toContain('A run added .env to git');
    expect((await carrier.waiting()).map(({ what, path }) => `${what} ${path.split('/').at(-1)}`)).toEqual([
      'branch main .env',
      'branch main .vscode',
      'branch main sub',
      'the index .vscode',
      'the index sub',
    ]);
    expect(host('git ls-files; git ls-tree --name-only HEAD')).toBe('a\na');
  });
});
