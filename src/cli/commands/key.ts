import type { Command } from 'commander';
import { checkKey } from '../../config/credentials.ts';
import { keyNameOf } from '../../config/providers.ts';
import { LeaError } from '../../errors.ts';
import { isInSettings, storeNameFor } from '../../sandbox/keys.ts';
import { applyEverywhere } from '../../sandbox/refresh.ts';
import { SecretStore } from '../../secrets/store.ts';
import { auditOrWarn, policyChange } from '../../supervision/audit/record.ts';
import { currentCaller } from '../caller.ts';
import { define, jsonOption, optionsOf } from '../grammar.ts';
import { print, printJson, printTable } from '../output.ts';
import { readSecret } from '../prompt.ts';

export function register(program: Command): void {
  const key = define(program, {
    usage: 'key',
    summary: "keep API keys in lea's encrypted store",
    examples: ['lea key set anthropic'],
  });
  define(key, {
    usage: 'set <name>',
    summary: 'store the key of a provider or a service, read from a hidden prompt or stdin',
    operands: ['the name of a provider or a service'],
    examples: ['lea key set anthropic', 'pass show openai | lea key set openai'],
  }).action((name, _options, self) => set(name, optionsOf(self)));
  define(key, {
    usage: 'ls',
    summary: 'list the stored keys, by name',
    options: [jsonOption('a list of {name, updated}')],
    examples: ['lea key ls'],
  })
    .alias('list')
    .action((options) => ls(options));
  define(key, {
    usage: 'rm <name>',
    summary: 'remove a stored key',
    operands: ['the name of a provider or a service'],
    examples: ['lea key rm openai'],
  }).action((name) => rm(name));
}

async function set(word: string, options: { config?: string }): Promise<void> {
  const { paths } = currentCaller();
  const name = storeNameFor(paths, word, options.config);
  const store = new SecretStore(paths.state);
  // A damaged store should be reported before the user has typed anything.
  store.read();
  const isBeaten = isInSettings(paths, name, options.config);
  await store.set(name, checkKey(await readSecret(`Key for ${name} (not shown): `), 'the input'));
  await auditOrWarn(currentCaller(), policyChange(`set ${name}`, 'keys'));
  await applyEverywhere(paths);
  print(`Stored the key for ${name}.`);
  if (isBeaten)
    currentCaller().report.warn(`where your settings give ${name} a key or an apiKeyCommand, that is used instead`);
}

function ls({ json }: { json?: boolean }): void {
  const keys = new SecretStore(currentCaller().paths.state).list();
  if (json) printJson(keys);
  else if (keys.length === 0) print('No keys are stored. Add one with: lea key set anthropic');
  else
    printTable(
      ['KEY', 'UPDATED'],
      keys.map(({ name, updated }) => [name, updated]),
    );
}

async function rm(word: string): Promise<void> {
  const { paths } = currentCaller();
  const name = keyNameOf(word) ?? word;
  if (!(await new SecretStore(paths.state).remove(name)))
    throw new LeaError(`No key is stored for ${name}.`, 'List them with: lea key ls');
  await auditOrWarn(currentCaller(), policyChange(`remove ${name}`, 'keys'));
  await applyEverywhere(paths);
  print(`Removed the key for ${name}.`);
}
