import type { Command } from 'commander';
import { LeaError } from '../../errors.ts';
import { define, launchOptions, optionsOf } from '../grammar.ts';

export function register(program: Command): void {
  define(program, {
    usage: 'acp <agent> [args...]',
    summary: 'start an agent for an editor, such as Zed',
    details: 'The editor starts this command, and speaks the Agent Client Protocol on its stdin and stdout.',
    operands: ['a name from lea agents', "the agent's own arguments"],
    options: launchOptions().filter(({ long }) => long !== '--detach'),
    examples: ["lea acp claude             the command for your editor's settings", 'lea acp --task fix codex'],
  })
    .passThroughOptions()
    .action(async (agent: string, args: string[], _options, self: Command) => {
      if (process.stdin.isTTY) {
        const fix = `Put this command in your editor's settings for agents. In a terminal, run: lea ${agent}`;
        throw new LeaError('lea acp speaks the Agent Client Protocol, which is for an editor.', fix, 'usage');
      }
      process.exitCode = await (await import('../acp/serve.ts')).serveEditor(optionsOf(self), agent, args);
    });
}
