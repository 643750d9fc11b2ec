import { expect, test } from 'vitest';
import { parseEntries } from '../../../src/cli/commands/egress/entries.ts';
import { parseDuration } from '../../../src/cli/duration.ts';
import { complaint } from '../support/errors.ts';

test('entries are put in normal form', () => {
  const words = ['https://Docs.Example.org/a,b', '*.a.test,b.test.', 'bücher.example', '*.dev', 'default'];
  const entries = parseEntries('allow', words, { hostPort: ['05432'] }).map(({ entry }) => entry);
  expect(entries).toEqual(['docs.example.org', 'a.test', 'b.test', 'xn--bcher-kva.example', '.dev', 'default', '5432']);
});

test.each([
  [[], {}, 'Name a host'],
  [['a@b.test'], {}, 'not a domain'],
  [['http://localhost:3000'], {}, 'lea egress allow --host-port 3000'],
  [['10.1.2.3:5432'], {}, 'lea egress allow --internal 10.1.2.3:5432'],
  [['203.0.113.9'], {}, 'See: lea egress allow --help'],
  [['dns.google'], {}, 'never allowed'],
  [['*.corp.test'], { internal: true }, 'exact names'],
  [[], { hostPort: ['70000'] }, 'not a port'],
  [['a.test'], { method: 'POST' }, 'both --method and --path'],
  [['a.test'], { method: 'SEND', path: '/' }, '--method takes one of'],
  [['a.test'], { method: 'POST', path: 'api' }, 'starts with /'],
  [['a.test'], { method: 'POST', path: '/a?b=1' }, 'without a query'],
  [['*'], { readOnly: true }, 'cannot be narrowed'],
  [['a.test'], { ssh: true, write: true }, 'no requests'],
])('allow %j %j is refused', (words, options, cause) => {
  expect(complaint(() => parseEntries('allow', words, options))).toContain(cause);
});

test.each([
  ['A.test', { method: 'post', path: '//a/./b%7e c/*' }, ['rules: POST a.test/a/b~%20c/*']],
  ['a.test:8443', { method: '*', path: '*' }, ['rules: * a.test:8443/*']],
  ['git.corp', { internal: true, readOnly: true }, ['internalHosts: git.corp', 'rules: read git.corp']],
  ['ruby', { write: true }, ['allow: rubygems.org', 'allow: ruby-lang.org']],
])('allow %s %j saves %j', (word, options, saved) => {
  expect(parseEntries('allow', [word], options).map(({ list, entry }) => `${list}: ${entry}`)).toEqual(saved);
});

test('lengths of time add up', () => {
  expect(parseDuration('--for', '1h30m')).toBe(5_400_000);
});

test.each(['', '5', '0s', '-1h', '1y', '1ms'])('%j is no length of time', (text) => {
  expect(complaint(() => parseDuration('--for', text))).toContain('not a length of time');
});
