import { expect, it } from 'vitest';
import { chooseAmong } from '../../../src/cli/choose-run.ts';

const run = (id: string, task: string | null, workspace = '/app') => ({ id, task, workspace, detached: true });
const choose = (runs, task?: string) => chooseAmong(runs, '/app', { task, suits: () => true, none: 'Nothing runs' }).id;

it("prefers the workspace's own run, and takes a task's when it is named or the only one", () => {
  const runs = [run('1', 'a'), run('2', 'a'), run('3', null), run('4', 'b')];
  expect([choose(runs), choose(runs, 'b'), choose(runs.slice(0, 2))]).toEqual(['3', '4', '1']);
});

it("does not guess among tasks, nor take another workspace's", () => {
  expect(() => choose([run('1', 'b'), run('2', 'a')])).toThrow('Several tasks could be meant: a, b.');
  expect(() => choose([run('1', 'a', '/other')], 'a')).toThrow('Nothing runs in the task a.');
});
