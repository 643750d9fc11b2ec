import { Command, type ErrorOptions } from 'commander';

/** A command that ends each usage error with what to type next. */
export class HintingCommand extends Command {
  override createCommand(name?: string): Command {
    return new HintingCommand(name);
  }

  override error(message: string, options?: ErrorOptions): never {
    const hint = hintFor(this, options?.code, message.includes('(Did you mean'));
    this.showHelpAfterError([hint ?? [], `See: ${pathOf(this)} --help`].flat().join('\n'));
    return super.error(message, options);
  }
}

/** `isNearMiss`: commander has already suggested a spelling. */
function hintFor(command: Command, code: string | undefined, isNearMiss: boolean): string | undefined {
  const path = pathOf(command);
  if (code === 'commander.excessArguments') {
    if (path === 'lea key set' || path === 'lea github login')
      return 'Leave the secret out, and lea asks for it or reads stdin. Other users can see a command line.';
    if (command.commands.length > 0) return `Did you mean ${either(command.commands)}?`;
  }
  if (code === 'commander.unknownCommand') {
    if (path === 'lea') return hintForWord(command, command.args[0] ?? '');
    if (path === 'lea config' && !isNearMiss) return 'To change a setting: lea config edit';
  }
  if (code === 'commander.unknownOption' && /^lea (apply|sync|drop)$/.test(path) && !isNearMiss)
    return `The task's name comes first, as in: ${path} NAME`;
  if (code === 'commander.unknownOption' && path === 'lea' && !isNearMiss)
    return "An agent's own options go after its name, as in: lea claude --resume";
  return undefined;
}

/** For a first word that is no command: it may be a command of a group, a prompt or a program. */
function hintForWord(program: Command, word: string): string {
  const nested = program.commands.flatMap(({ commands }) => commands.filter((child) => child.name() === word));
  if (nested.length > 0) return `Did you mean ${either(nested)}?`;
  if (word === 'version') return 'Did you mean lea --version?';
  if (/\s/.test(word)) return 'A prompt goes after the name of an agent, as in: lea claude "fix the tests"';
  // Even after a suggested spelling, since `git` is as near to `init` as any slip.
  return 'To run a program in the sandbox: lea run COMMAND';
}

function either(commands: readonly Command[]): string {
  return commands.map(pathOf).join(' or ');
}

function pathOf(command: Command): string {
  return command.parent ? `${pathOf(command.parent)} ${command.name()}` : command.name();
}
