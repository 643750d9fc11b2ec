import { Command } from 'commander';
import { expect, test } from 'vitest';
import { parseEntries } from '../../../src/cli/commands/egress/entries.ts';
import { choiceArgument, launchOptions } from '../../../src/cli/grammar.ts';
import { findPaths } from '../../../src/config/paths.ts';
import { keyNameOf } from '../../../src/config/providers.ts';
import { openOptions } from '../../../src/library/options.ts';
import { findTarget } from '../../../src/sandbox/target.ts';
import { parseStop } from '../../../src/supervision/estop/parse.ts';
import { scratch } from '../support/files.ts';

test('letter case does not matter in a choice that is no setting', () => {
  const home = scratch();
  const caller = { env: {}, cwd: home, paths: findPaths({ HOME: home }, home) };
  const command = new Command().exitOverride().addArgument(choiceArgument('<shell>', '', ['zsh']));
  for (const option of launchOptions()) command.addOption(option);
  command.parse(['--effort', 'High', 'ZSH'], { from: 'user' });
  expect([
    command.processedArgs[0],
    command.opts().effort,
    findTarget(caller, { provider: 'OpenAI' }).overrides.launch.provider,
    openOptions.parse({ autonomy: 'Read-Only' }).autonomy,
    parseEntries('allow', ['Rust'], {})[0].entry,
    parseStop('Network').level,
    keyNameOf('Anthropic'),
  ]).toEqual(['zsh', 'high', 'openai', 'read-only', 'rust', 'network', 'anthropic']);
});
