import { spawnSync } from 'node:child_process';
import { closeSync, mkdirSync, openSync } from 'node:fs';
import { dirname } from 'node:path';
import type { Command } from 'commander';
import { breadthWarning } from '../../config/breadth.ts';
import { resolveCredentials } from '../../config/credentials.ts';
import type { ResolvedSettings } from '../../config/layers.ts';
import { loadSettings } from '../../config/load.ts';
import { showSettings } from '../../config/show.ts';
import { LeaError } from '../../errors.ts';
import { admittedVariables } from '../../sandbox/admission.ts';
import { currentCredentials } from '../../sandbox/keys.ts';
import { providerChoice } from '../../sandbox/program.ts';
import { applyEverywhere } from '../../sandbox/refresh.ts';
import { type Caller, findOverrides, findTarget, type SandboxOptions } from '../../sandbox/target.ts';
import { currentCaller, hasCurrentDirectory } from '../caller.ts';
import { define, jsonOption, launchOptions, optionsOf, placeOptions } from '../grammar.ts';
import { print, printJson, printTable } from '../output.ts';

type Options = SandboxOptions & { json?: boolean };

export function register(program: Command): void {
  const config = define(program, {
    usage: 'config',
    summary: 'show and check the settings',
    examples: ['lea config show'],
  });
  define(config, {
    usage: 'show',
    summary: 'show every setting and where it came from',
    details: 'Secrets are hidden.',
    options: [jsonOption('a list of {key, value, source}'), ...launchOptions()],
    examples: ['lea config show', 'lea config show --workspace ~/code/shop --json'],
  }).action((_options, self) => show(optionsOf(self)));
  define(config, {
    usage: 'path',
    summary: 'print the path of config.yaml',
    options: [jsonOption('{config, variables, state}'), ...placeOptions()],
    examples: ['lea config path', 'lea config path --json  also lea.conf and the state directory'],
  }).action((_options, self) => path(optionsOf(self)));
  define(config, {
    usage: 'edit',
    summary: 'open config.yaml in your editor, then check it',
    details:
      'The editor is EDITOR, or else VISUAL. With neither, it prints the path. The changes are applied once they pass the check.',
    examples: ['lea config edit', "EDITOR='code -w' lea config edit"],
  }).action((_options, self) => edit(optionsOf(self)));
  define(config, {
    usage: 'check',
    summary: 'check the settings without starting anything',
    details: 'It checks the keys that they name too.',
    options: launchOptions(),
    examples: ['lea config check', 'lea config check --config ci.yaml'],
  }).action((_options, self) => check(optionsOf(self)));
}

function show(options: Options): void {
  const shown = showSettings(load(currentCaller(), options));
  if (options.json) printJson(shown);
  else
    printTable(
      ['SETTING', 'VALUE', 'FROM'],
      shown.map(({ key, value, source }) => [key, format(value), source]),
    );
}

function path(options: Options): void {
  const caller = currentCaller();
  const { configFile, variablesFile, state } = caller.paths;
  const config = findOverrides(caller, options).configFile ?? configFile;
  if (options.json) printJson({ config, variables: variablesFile, state });
  else print(config);
}

async function check(options: Options): Promise<void> {
  const caller = currentCaller();
  const resolved = load(caller, options);
  const { secrets } = currentCredentials(
    caller.paths,
    resolveCredentials(resolved, caller.env, providerChoice(resolved)),
  );
  admittedVariables(caller, resolved.settings, [], Object.values(secrets));
  const entries = [...resolved.settings.egress.allow, ...resolved.launch.allow];
  for (const warning of entries.flatMap((entry) => breadthWarning(entry) ?? [])) caller.report.warn(warning);
  print('The settings are valid.');
}

async function edit(options: Options): Promise<void> {
  const caller = currentCaller();
  const file = findOverrides(caller, options).configFile ?? caller.paths.configFile;
  const editor = caller.env.EDITOR?.trim() || caller.env.VISUAL?.trim();
  if (!editor) {
    caller.report.note('neither EDITOR nor VISUAL is set, so open this file yourself:');
    return print(file);
  }
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  // Created here, since an editor would make it readable by all, and it may come to hold a key.
  closeSync(openSync(file, 'a', 0o600));
  // As with git, the variable is the user's own shell text. Editors run settings that they find where they start.
  const { status } = spawnSync('/bin/sh', ['-c', `${editor} "$@"`, editor, file], {
    stdio: 'inherit',
    cwd: dirname(file),
  });
  if (status !== 0) throw new LeaError(`The editor (${editor}) failed.`, `Check EDITOR, or open ${file} yourself.`);
  await check(hasCurrentDirectory() ? options : { workspace: caller.paths.home, ...options });
  await applyEverywhere(caller.paths);
}

function load(caller: Caller, options: SandboxOptions): ResolvedSettings {
  const { overrides, place } = findTarget(caller, options);
  return loadSettings(caller.paths, overrides, place);
}

function format(value: unknown): string {
  if (Array.isArray(value)) return `[${value.join(', ')}]`;
  return typeof value === 'string' ? value : JSON.stringify(value);
}
