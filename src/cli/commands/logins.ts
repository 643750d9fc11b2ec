import type { Command } from 'commander';
import type { Paths } from '../../config/paths.ts';
import { LeaError } from '../../errors.ts';
import { allAdopted, readAnswers, unanswered } from '../../integrations/logins/accounts.ts';
import { answerFor, describeAccount, questionAbout } from '../../integrations/logins/integration.ts';
import { type Account, isSameAccount } from '../../policy/requests/vendors.ts';
import { isYes } from '../../policy/text.ts';
import { allSandboxFiles } from '../../sandbox/record.ts';
import { applyEverywhere } from '../../sandbox/refresh.ts';
import { currentCaller } from '../caller.ts';
import { define, jsonOption, optionsOf } from '../grammar.ts';
import { print, printJson, printTable } from '../output.ts';
import { ask } from '../prompt.ts';

type Listed = Account & { state: 'confirmed' | 'refused' | 'adopted' | 'waiting' };

export function register(program: Command): void {
  const logins = define(program, {
    usage: 'logins',
    summary: 'choose whose subscription logins sandboxes may use',
    examples: ['lea logins confirm', 'lea logins list'],
  });
  define(logins, {
    usage: 'list',
    summary: 'show the accounts that sandboxes have logged in to',
    options: [jsonOption('a list of {vendor, id, name, state}')],
    examples: ['lea logins list'],
  })
    .alias('ls')
    .action((_options, self) => list(optionsOf(self)));
  define(logins, {
    usage: 'confirm [address]',
    summary: 'say that an account is yours; without an address, ask about each that waits',
    operands: ["the account's address, as lea logins list shows it"],
    examples: ['lea logins confirm', 'lea logins confirm me@example.org'],
  }).action((address) => (address === undefined ? confirmWaiting() : decide(address, true)));
  define(logins, {
    usage: 'refuse <address>',
    summary: "close an account's logins in every sandbox",
    operands: ["the account's address, as lea logins list shows it"],
    examples: ['lea logins refuse me@example.org'],
  }).action((address) => decide(address, false));
}

function listed(paths: Paths): Listed[] {
  const answered = readAnswers(paths).map(
    ({ confirmed, ...account }): Listed => ({ ...account, state: confirmed ? 'confirmed' : 'refused' }),
  );
  const adopted = allAdopted(paths).filter((account) => !answered.some((other) => isSameAccount(other, account)));
  const waiting = unanswered(paths, allSandboxFiles(paths), []).filter(
    (account) => !adopted.some((other) => isSameAccount(other, account)),
  );
  const inState =
    (state: Listed['state']) =>
    ({ vendor, id, name }: Account) => ({ vendor, id, name, state });
  return [...answered, ...adopted.map(inState('adopted')), ...waiting.map(inState('waiting'))];
}

function list({ json }: { json?: boolean }): void {
  const accounts = listed(currentCaller().paths);
  if (json) printJson(accounts);
  else if (accounts.length === 0) print('No sandbox has logged in. To do that, run lea claude and type /login.');
  else
    printTable(
      ['ACCOUNT', 'STATE'],
      accounts.map((account) => [describeAccount(account), account.state]),
    );
}

async function confirmWaiting(): Promise<void> {
  const accounts = listed(currentCaller().paths);
  // One that was adopted holds for its own home alone.
  const states = ['waiting', 'adopted', 'refused'];
  const state = states.find((wanted) => accounts.some((account) => account.state === wanted));
  const open = accounts.filter((account) => account.state === state);
  if (open.length === 0) return print('No account waits to be confirmed.');
  if (!(process.stdin.isTTY && process.stdout.isTTY)) {
    const cause = `Without a terminal, name the account. ${state === 'refused' ? 'You have refused' : 'Not confirmed'}: ${open.map(describeAccount).join(', ')}.`;
    throw new LeaError(cause, 'If it is yours, run: lea logins confirm ADDRESS', 'usage');
  }
  for (const account of open) {
    const reply = await ask(questionAbout(account).replace(/^a/, 'A'));
    if (reply !== undefined) await conclude([account], isYes(reply));
  }
}

function decide(address: string, confirmed: boolean): Promise<void> {
  const accounts = listed(currentCaller().paths).filter(
    ({ id, name }) =>
      id === address || name.replace(/[A-Z]/g, (letter) => letter.toLowerCase()) === address.toLowerCase(),
  );
  if (accounts.length > 0) return conclude(accounts, confirmed);
  throw new LeaError(`No sandbox has logged in as ${address}.`, 'Log in first, then see: lea logins list');
}

async function conclude(accounts: Account[], confirmed: boolean): Promise<void> {
  const caller = currentCaller();
  for (const { vendor, id, name } of accounts) await answerFor(caller, { vendor, id, name }, confirmed);
  await applyEverywhere(caller.paths, 'The answer');
  print(`Sandboxes ${confirmed ? 'can now' : 'cannot'} use a login to ${accounts.map(describeAccount).join(' or ')}.`);
}
