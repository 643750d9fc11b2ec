import { mkdirSync, readFileSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { decideAllow } from '../../../src/config/list-changes.ts';
import { findPaths } from '../../../src/config/paths.ts';
import { parseDestination } from '../../../src/policy/destination.ts';
import { Journal, segmentPath } from '../../../src/protocol/journal.ts';
import { endOfJournal, readJournal } from '../../../src/protocol/journal-reader.ts';
import { currentEgress } from '../../../src/sandbox/proxy-policy.ts';
import { saveChange } from '../../../src/supervision/egress/change.ts';
import { checkDestination } from '../../../src/supervision/egress/inspect.ts';
import { summariseRefusals } from '../../../src/supervision/egress/refusals.ts';
import { parseRemedy } from '../../../src/supervision/egress/remedy.ts';
import { scratch } from '../support/files.ts';
import { proxyPolicy } from '../support/policy.ts';

function user(files: Record<string, string> = {}) {
  const root = scratch(files);
  const env = { HOME: join(root, 'home'), LEA_HOME: join(root, 'lea') };
  const caller = { env, cwd: join(root, 'app'), paths: findPaths(env, root) };
  mkdirSync(caller.cwd);
  const launch = (workspace: string) => ({ place: { workspace }, overrides: { variables: {}, flags: {} } });
  return {
    read: (name: string) => readFileSync(join(root, name), 'utf8'),
    allow: (entry: string, options = {}) => saveChange(caller, decideAllow, [{ list: 'allow', entry }], options),
    hosts: (workspace = caller.cwd) => currentEgress(caller.paths, launch(workspace)).allow.map(({ host }) => host),
  };
}

test('lea.conf is edited in place, and --here beside it holds only here', async () => {
  const { allow, read, hosts } = user({ 'lea/lea.conf': '# mine\r\nexport LEA_EGRESS_ALLOW="default" # why\r\n' });
  await allow('a.test');
  await allow('b.test', { here: true });
  expect(read('lea/lea.conf')).toBe('# mine\r\nexport LEA_EGRESS_ALLOW="default,a.test" # why\r\n');
  expect(hosts()).toContain('b.test');
  expect(hosts('/elsewhere')).not.toContain('b.test');
});

test('a timed entry is gone once it has lapsed', async () => {
  const { allow, hosts } = user();
  await allow('a.test', { expires: Date.now() + 3_600_000 });
  await allow('b.test', { expires: Date.now() - 1 });
  expect(hosts().filter((host) => host.endsWith('.test'))).toEqual(['a.test']);
});

test('a damaged state file is an error, and stays', async () => {
  const { allow, read, hosts } = user({ 'lea/state/egress.json': '{' });
  await expect(allow('a.test', { expires: Date.now() + 1_000 })).rejects.toThrow('is damaged');
  expect(hosts).toThrow('is damaged');
  expect(read('lea/state/egress.json')).toBe('{');
});

test.each(['a.test; id', '$(id).test', '*', 'default', '--here a.test', '-x.test', 'a.test\nid', '--host-port 0'])(
  'the logged command for %j is not offered',
  (words) => expect(parseRemedy(`lea egress allow ${words}`)).toBeUndefined(),
);

function journalOf(hosts: string[], log = scratch(), cause = {}) {
  const journal = new Journal(log, 'refusals');
  const event = { version: 1, time: new Date().toISOString(), sandbox: 's', type: 'egress', actor: 'sandbox' };
  const refusal = { ...event, action: 'CONNECT', result: 'refused', rule: 'not-listed', port: 443 };
  for (const host of hosts) journal.append({ ...refusal, host, fix: `lea egress allow ${host}`, ...cause });
  journal.close();
  return log;
}

test("a run's summary has only its own refusals, and stays short", () => {
  const log = journalOf(['old.test']);
  const bookmark = endOfJournal(log, 'refusals');
  expect(summariseRefusals({ log }, bookmark)).toEqual([]);
  journalOf(['a.test', 'b.test', 'b.test', '\x1b[2J'], log);
  expect(summariseRefusals({ log }, bookmark)).toEqual([
    'refused during this run: b.test, a.test',
    'to allow: lea egress allow b.test a.test',
  ]);
  journalOf(
    Array.from({ length: 500 }, (_, index) => `h${index}.test`),
    log,
  );
  expect(summariseRefusals({ log }, bookmark).join('\n')).toMatch(
    /^.{50,150} and more\n.{50,150}\n.*lea egress denied$/,
  );
});

test('one hang-up in a handshake is not told of, and a second is', () => {
  const log = journalOf([]);
  const bookmark = endOfJournal(log, 'refusals');
  const hangUp = { rule: 'hang-up', reason: 'a program hung up', fix: undefined };
  expect(summariseRefusals({ log: journalOf(['a.test', 'b.test'], log, hangUp) }, bookmark)).toEqual([]);
  expect(summariseRefusals({ log: journalOf(['a.test'], log, hangUp) }, bookmark)).toEqual([
    'refused during this run: a.test',
    'a.test: a program hung up',
    'for each host and the reason: lea egress denied',
  ]);
});

test('a segment last written before the time asked for is not read', () => {
  const log = journalOf(['a.test']);
  const count = () => [...readJournal(log, 'refusals', { since: 5_000 })].length;
  expect(count()).toBe(1);
  utimesSync(segmentPath(log, 'refusals', 1), 1, 1);
  expect(count()).toBe(0);
});

test.each([
  ['https://me:pw@A.test/x', { allowed: true, rule: 'a.test', port: 443 }, 1],
  ['private.a.test', { code: 'private-address' }, 1],
  ['http://b.test', { code: 'not-listed', port: 80 }, 0],
  ['git@a.test:me/shop.git', { code: 'ssh', port: 22 }, 0],
  ['ssh://a.test:443', { code: 'ssh' }, 0],
])('checking %s gives %j', async (url, verdict, lookups) => {
  const resolve = vi.fn(async (name) => [name.startsWith('private') ? '10.0.0.1' : '93.184.216.34']);
  const { egress } = proxyPolicy({ allow: ['a.test'] });
  expect(await checkDestination(parseDestination(url), egress, resolve)).toMatchObject(verdict);
  expect(resolve).toHaveBeenCalledTimes(lookups);
});
