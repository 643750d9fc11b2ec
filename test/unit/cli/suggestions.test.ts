import { expect, test } from 'vitest';
import { createProgram } from '../../../src/cli/program.ts';
import { suggest } from '../../../src/cli/suggestions.ts';

const program = await createProgram();

test.for([
  ['conf', ['config']],
  ['__', []],
  ['--workspace ls egr', ['egress']],
  ['help egr', ['egress']],
  ['egress allow --int', ['--internal']],
  ['run --backend do', ['docker']],
  ['run --backend=do', ['--backend=docker']],
  ['run --workspace ', []],
  ['run npm --', []],
  ['run -- --', []],
  ['claude --', []],
  ['completion ', ['bash', 'zsh', 'fish']],
  ['completion bash ', []],
])('lea %s', ([line, expected]) => {
  expect(suggest(program, line.split(' ')).map(({ word }) => word)).toEqual(expected);
});

test('a new command and its options appear by themselves', async () => {
  const program = await createProgram();
  program.command('juggle').description('keep balls up').option('--balls <n>', 'how many');
  expect(suggest(program, ['jug'])).toEqual([{ word: 'juggle', summary: 'keep balls up' }]);
  expect(suggest(program, ['juggle', '--b'])).toEqual([{ word: '--balls', summary: 'how many' }]);
});
