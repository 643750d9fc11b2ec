import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { decideAllow, decideDeny } from '../../../src/config/list-changes.ts';
import { findPaths } from '../../../src/config/paths.ts';
import { changeSection } from '../../../src/config/section-lists.ts';
import { saveRepository } from '../../../src/integrations/github/allow.ts';
import { decideEgress } from '../../../src/policy/egress.ts';
import { readJournal } from '../../../src/protocol/journal-reader.ts';
import { currentEgress } from '../../../src/sandbox/proxy-policy.ts';
import { findTarget } from '../../../src/sandbox/target.ts';
import { hostLog } from '../../../src/supervision/audit/record.ts';
import { saveChange } from '../../../src/supervision/egress/change.ts';
import { scratch } from '../support/files.ts';

function user(yaml = '') {
  const home = scratch({ '.config/lea/config.yaml': yaml, 'shop/file': '' });
  const paths = findPaths({ HOME: home }, home);
  const caller = { env: { HOME: home }, paths, cwd: join(home, 'shop') };
  const target = findTarget(caller, {});
  const text = () => readFileSync(paths.configFile, 'utf8');
  const change =
    (decide) =>
    (entries: string[], options = {}) =>
      saveChange(
        caller,
        decide,
        entries.map((entry) => ({ list: 'allow', entry })),
        options,
      );
  return {
    paths,
    target,
    text,
    allow: change(decideAllow),
    deny: change(decideDeny),
    section: () => Object.values(parse(text()).workspaces)[0],
    editByHand: (old: string, next: string) => writeFileSync(paths.configFile, text().replace(old, next)),
    open: (...hosts: string[]) =>
      hosts.filter((host) => decideEgress({ host, port: 443 }, currentEgress(paths, target)).allowed),
  };
}

test('a workspace with entries of its own follows later edits of the general lists', async () => {
  const { allow, deny, section, editByHand, open } = user('egress: { allow: [old.test, no.test], deny: [] }\n');
  await allow(['own.test', 'x.bad.test'], { here: true });
  await deny(['no.test', 'x.own.test'], { here: true });
  expect(section()).toEqual({
    egress: { allow: { add: ['own.test', 'x.bad.test'], remove: ['no.test'] }, deny: { add: ['x.own.test'] } },
  });
  editByHand('old.test', 'new.test');
  editByHand('deny: []', 'deny: [bad.test]');
  const hosts = ['old.test', 'new.test', 'no.test', 'own.test', 'x.own.test', 'x.bad.test'];
  expect(open(...hosts)).toEqual(['new.test', 'own.test']);
});

test('--here cannot lift a global denial, and says so', async () => {
  const { allow, open } = user('egress: { deny: [a.test] }\nworkspaces: { ~/shop: { egress: { deny: [a.test] } } }');
  expect((await allow(['a.test'], { here: true })).outcomes).toMatchObject([{ beatenBy: ['a.test'] }]);
  expect(open('a.test')).toEqual([]);
  await allow(['a.test']);
  expect(open('a.test')).toEqual(['a.test']);
});

test('entries are found in any spelling, and those that stay keep theirs', async () => {
  const { allow, deny, text } = user('egress: { allow: { add: [A.test., "https://B.test/"] } }\n');
  await allow(['a.test', 'c.test']);
  await deny(['b.test', 'default']);
  expect(text()).toBe('egress: { allow: { add: [A.test., c.test], remove: [default] } }\n');
});

test('other lists of a section store only the difference too', async () => {
  const { paths, target, section } = user('github: { repositories: [Acme/Shop, acme/x] }\ncommands: { approved: [a] }');
  await saveRepository(paths, target, { name: 'acme/shop', writable: false });
  changeSection(paths, target.place, undefined, { 'commands.approved': { add: ['a', 'git commit'] } });
  expect(section()).toEqual({
    github: { repositories: { add: ['acme/shop:ro'], remove: ['acme/shop'] } },
    commands: { approved: { add: ['git commit'] } },
  });
});

test('thousands of entries go in and out of a list, and each is logged', async () => {
  const { paths, allow, deny, text } = user();
  const hosts = Array.from({ length: 5_000 }, (_, index) => `h${index}.test`);
  const below = hosts.slice(-500).map((host) => `x.${host}`);
  await allow(hosts);
  await deny([...hosts.slice(0, 500), ...below]);
  expect(parse(text()).egress).toEqual({ allow: ['default', ...hosts.slice(500)], deny: below });
  expect([...readJournal(hostLog(paths).directory, 'host', { since: 0 })]).toHaveLength(6_000);
});
