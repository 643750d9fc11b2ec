import { LeaError } from '../errors.ts';
import type { Agent, AgentSituation } from './agent.ts';

const NEEDS_NO_MODEL = /^(-[mhv]|--(model|help|version))(=|$)/;
/** At three bytes each, they fit in the 128 KiB that Linux allows one argument. */
const LONGEST_PROMPT = 40_000;

/** For an agent whose default model is its maker's, which the provider lacks. Its own `--model` will do. */
export function requireModel({ title }: Agent, { api, model, args }: AgentSituation): void {
  if (!api || model || args.some((arg) => NEEDS_NO_MODEL.test(arg))) return;
  throw unknownModels(title, api.provider);
}

export function unknownModels(title: string, provider: string): LeaError {
  return new LeaError(`${title} does not know the models of ${provider}.`, 'Name one with --model.');
}

/** The first of `args` that `pattern` matches, without its value. */
export function findFlag(args: string[], pattern: RegExp): string | undefined {
  return args.flatMap((arg) => pattern.exec(arg)?.[0] ?? [])[0];
}

/** The one argument that opens an agent's conversation with `prompt`, whatever that says. */
export function promptArgument({ promptOption }: Agent, prompt: string): string {
  const text = prompt.trim();
  if (text === '') throw new LeaError('The prompt is empty.', 'Say what the agent should do.', 'usage');
  if (text.includes('\0')) throw new LeaError('The prompt has a NUL character.', 'Take it out.', 'usage');
  if (text.length > LONGEST_PROMPT) {
    const cause = `The prompt is over ${LONGEST_PROMPT.toLocaleString('en')} characters.`;
    throw new LeaError(cause, 'Put the details in a file of the workspace, and name that.', 'usage');
  }
  // No option, subcommand or @file begins with a space. `--` would not do, since a subcommand may follow it.
  const words = /^[\p{L}\p{N}]\S*\s/u.test(text) ? text : ` ${text}`;
  return promptOption ? `${promptOption}=${words}` : words;
}
