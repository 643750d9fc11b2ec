import { existsSync, mkdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import * as z from 'zod';
import { lockPath, type Paths } from '../../config/paths.ts';
import { parseJson } from '../../policy/api/json.ts';
import { type Account, accountOf, accountSchema, isSameAccount } from '../../policy/requests/vendors.ts';
import { readSeenAccounts } from '../../protocol/accounts.ts';
import { type HomeFiles, homeFiles, homesDirectory, type SandboxFiles } from '../../sandbox/identity.ts';
import { namesIn, readReplaceable, readStored, writeStored } from '../../system/files.ts';
import { withLock } from '../../system/lock.ts';
import { GitFiles } from '../../workspace/git/files.ts';

// Whose subscription logins may be used. lea keeps what identifies an account, and none of its tokens.

const answerSchema = accountSchema.extend({ confirmed: z.boolean() });
const fileSchema = z.object({ version: z.literal(1), accounts: z.array(answerSchema) });

/** What the user has said of an account. It holds in every workspace. */
export type Answer = z.infer<typeof answerSchema>;

const MOST_READ_BYTES = 16 * 1024 * 1024;

const answersFile = ({ state }: Paths) => join(state, 'accounts.json');

export function readAnswers(paths: Paths): Answer[] {
  return (
    readStored(answersFile(paths), fileSchema, 'Delete it, and lea asks about each account again.')?.accounts ?? []
  );
}

export function saveAnswer(paths: Paths, account: Account, confirmed: boolean): Promise<void> {
  return withLock(lockPath(paths, 'settings'), () => {
    const others = readAnswers(paths).filter((other) => !isSameAccount(other, account));
    write(answersFile(paths), [...others, { ...account, confirmed }]);
  });
}

/** A damaged file grants nothing. It is no error here, where it would keep a revocation from a running sandbox. */
export function confirmedFor(paths: Paths, home: HomeFiles): Account[] {
  const answers = readReplaceable(answersFile(paths), fileSchema)?.accounts ?? [];
  const adopted = adoptedIn(home).filter((account) => !answers.some((answer) => isSameAccount(answer, account)));
  return [...answers, ...adopted].filter(({ confirmed }) => confirmed);
}

/** Those that sandboxes have tried to use, and of which the user has said nothing. */
export function unanswered(paths: Paths, sandboxes: Pick<SandboxFiles, 'log'>[], homes: HomeFiles[]): Account[] {
  const known: Account[] = [...readAnswers(paths), ...homes.flatMap(adoptedIn)];
  return distinct(sandboxes.flatMap(({ log }) => readSeenAccounts(log))).filter(
    (account) => !known.some((other) => isSameAccount(other, account)),
  );
}

export function allAdopted(paths: Paths): Account[] {
  return distinct(namesIn(homesDirectory(paths)).flatMap((name) => adoptedIn(homeFiles(paths, name))));
}

/**
 * Takes the logins that a home has, once: when lea first meets it, before any run of this version. They hold for that
 * home alone, since nobody has confirmed them.
 */
export function adoptLogins({ home, accounts }: HomeFiles): void {
  if (readReplaceable(accounts, fileSchema)) return;
  // In place of a damaged one, nothing is adopted again: by now a run may have planted a login.
  if (existsSync(accounts)) return write(accounts, []);
  const read = (path: string) => {
    try {
      return Object(parseJson(String(new GitFiles(home).read(path, MOST_READ_BYTES))));
    } catch {
      return {};
    }
  };
  const { accountUuid: uuid, emailAddress: email } = Object(read('.claude.json').oauthAccount);
  const tokens = [
    read('.codex/auth.json').tokens?.access_token,
    read('.local/share/opencode/auth.json').openai?.access,
  ];
  const found = [
    read('.claude/.credentials.json').claudeAiOauth && accountOf('anthropic', '', { account: { uuid, email } }),
    ...tokens.map((token) => typeof token === 'string' && accountOf('openai', token, undefined)),
  ];
  write(
    accounts,
    found.flatMap((account) => (account ? { ...account, confirmed: true } : [])),
  );
}

function adoptedIn({ accounts }: HomeFiles): Answer[] {
  return readReplaceable(accounts, fileSchema)?.accounts ?? [];
}

function distinct<One extends Account>(accounts: One[]): One[] {
  return accounts.filter((account, at) => accounts.findIndex((other) => isSameAccount(other, account)) === at);
}

function write(path: string, accounts: Answer[]): void {
  const file: z.infer<typeof fileSchema> = { version: 1, accounts };
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  writeStored(path, file, { durable: true });
}
