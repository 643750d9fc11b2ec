import type { Command, Option } from 'commander';
import { BACKEND_NAMES } from '../config/names.ts';

export interface Suggestion {
  word: string;
  summary: string;
}

/** What the last of `words` could become. With no suggestion, the shell offers file names. */
export function suggest(program: Command, words: string[]): Suggestion[] {
  const typed = words.at(-1) ?? '';
  return candidates(program, words.slice(0, -1), typed).filter(({ word }) => word.startsWith(typed));
}

function candidates(command: Command, before: string[], typed: string, operands = 0): Suggestion[] {
  const [word, ...rest] = before;
  if (word === undefined) return typed.startsWith('-') ? flags(command, typed) : operandsOf(command, operands);
  if (word === '--') return [];
  if (word.startsWith('-')) {
    const option = findOption(command, word);
    if (!option?.required) return candidates(command, rest, typed, operands);
    return rest.length === 0 ? valuesOf(option) : candidates(command, rest.slice(1), typed, operands);
  }
  const child = command.commands.find((each) => each.name() === word);
  if (child) return takesOver(child, 'args') ? [] : candidates(child, rest, typed);
  if (word === 'help' && command.commands.length > 0) return candidates(command, rest, typed);
  return takesOver(command, 'command') ? [] : candidates(command, rest, typed, operands + 1);
}

/** An agent's `args`, and the `command` of a run, are another program's words. */
function takesOver(command: Command, argument: 'args' | 'command'): boolean {
  return command.registeredArguments.some((each) => each.variadic && each.name() === argument);
}

function flags(command: Command, typed: string): Suggestion[] {
  const [flag = '', value] = typed.split('=');
  const option = findOption(command, flag);
  if (option && value !== undefined) return valuesOf(option).map((each) => ({ ...each, word: `${flag}=${each.word}` }));
  const visible = command.createHelp().visibleOptions(command);
  return visible.flatMap(({ long, description }) => (long ? [{ word: long, summary: description }] : []));
}

function operandsOf(command: Command, position: number): Suggestion[] {
  const children = position === 0 ? command.createHelp().visibleCommands(command) : [];
  return [
    ...children.map((child) => ({ word: child.name(), summary: child.summary() || child.description() })),
    ...plain(command.registeredArguments[position]?.argChoices),
  ];
}

function valuesOf(option: Option): Suggestion[] {
  // The settings' schema checks this option, so commander does not know its choices.
  return plain(option.long === '--backend' ? ['auto', ...BACKEND_NAMES] : option.argChoices);
}

function findOption(command: Command, flag: string): Option | undefined {
  return command.options.find(({ long, short }) => flag === long || flag === short);
}

function plain(words: readonly string[] = []): Suggestion[] {
  return words.map((word) => ({ word, summary: '' }));
}
