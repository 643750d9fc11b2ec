import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { canMount, checkout, ONE_COMMIT, STATE } from '../../support/checkout.ts';

// For a longer run: LEA_GIT_GAMES=20 LEA_GIT_STEPS=60 LEA_GIT_SEED=7
const [GAMES, STEPS, SEED] = [
  process.env.LEA_GIT_GAMES ?? 1,
  process.env.LEA_GIT_STEPS ?? 12,
  process.env.LEA_GIT_SEED ?? 1,
].map(Number);

const command = fc
  .record({
    file: fc.constantFrom('a', 'b', 'd/c'),
    branch: fc.constantFrom('main', 'one', 'two', 'one/x'),
    text: fc.nat(9),
  })
  .chain(({ file, branch, text }) => {
    const edit = `mkdir -p d; echo ${text} >${file}`;
    return fc.constantFrom(
      `${edit}; git add ${file}; git commit -m ${text}`,
      `${edit}; git add -A; git commit -m all`,
      `${edit}; git commit -a --amend -m ${text}`,
      `${edit}; git add ${file}`,
      `${edit}; git add -N ${file}`,
      `${edit}; git stash -u`,
      `${edit}; git stash -m ${text}`,
      `git branch -f ${branch}`,
      `git branch -m ${branch}`,
      `git branch -D ${branch}`,
      `git switch ${branch}`,
      `git switch -C ${branch} HEAD~`,
      'git switch --detach',
      `git tag -f t${text % 2}`,
      `git tag -fam ${text} t${text % 2}`,
      `git tag -d t${text % 2}`,
      'git stash pop',
      `git stash drop stash@{${text % 2}}`,
      `git rm -f ${file}`,
      'git reset',
      'git reset --hard HEAD~',
      'git reset --soft HEAD~',
      `git merge ${branch}`,
      'git merge --abort',
      // A rebase that stops stays on the side where it began.
      `git rebase ${branch} || git rebase --abort`,
      'git gc',
      'git pack-refs --all',
    );
  });
const step = fc.record({ isInside: fc.boolean(), commands: fc.array(command, { minLength: 1, maxLength: 3 }) });
const games = fc.sample(fc.array(step, { minLength: STEPS ?? 0, maxLength: STEPS ?? 0 }), {
  seed: SEED ?? 0,
  numRuns: GAMES ?? 0,
});

describe.skipIf(!canMount)('random commands on both sides', () => {
  it.each(games.map((steps, game) => ({ steps, game })))(
    'end as they do in one repository: game $game',
    { timeout: 600_000 },
    async ({ steps }) => {
      const { host, inside, carry, run, top } = await checkout(
        `${ONE_COMMIT}; git branch two; save b; cp -a . ../plain; git -C ../plain status; git status`,
      );
      const played: string[] = [];
      for (const [at, { isInside, commands }] of steps.entries()) {
        const date = `${1_700_000_000 + at} +0000`;
        const script = `export GIT_AUTHOR_DATE='${date}' GIT_COMMITTER_DATE='${date}'; (set +e; ${commands.join('; ')}) >/dev/null 2>&1 || true`;
        played.push(`${isInside ? 'inside' : 'host'}: ${commands.join('; ')}`);
        const wanted = run(join(top, 'plain'), `${script}; ${STATE}`);
        const [player, other] = isInside ? [inside, host] : [host, inside];
        player(script);
        expect(await carry(), played.join('\n')).not.toMatch(/again|not/);
        expect(other(STATE), played.join('\n')).toBe(wanted);
      }
      expect(inside(`${STATE}; git fsck --no-dangling`)).toBe(host(`${STATE}; git fsck --strict --no-dangling`));
    },
  );
});
