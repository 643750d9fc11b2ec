import fc from 'fast-check';
import { expect, it } from 'vitest';
import { parseEntry } from '../../../src/policy/entries.ts';
import { normaliseHost, parseAuthority } from '../../../src/policy/hosts.ts';

it.each([
  ['Example.ORG.', 'example.org'],
  ['bücher.test', 'xn--bcher-kva.test'],
  ['0x7f.1', '127.0.0.1'],
  ['2130706433', '127.0.0.1'],
  ['[0:0::1]', '::1'],
])('spells %s as %s', (text, host) => {
  expect(normaliseHost(text)).toBe(host);
});

it('reads a name in lower case as it reads the same in capitals', () => {
  const piece = fc.constantFrom('a', 'x', 'xn--', 'kva', '0', '0x', '1', '.', '-', '_', 'a'.repeat(31));
  fc.assert(
    fc.property(fc.array(piece), (pieces) => {
      const name = pieces.join('');
      expect(normaliseHost(name)).toBe(normaliseHost(name.toUpperCase()));
    }),
    { numRuns: 5_000 },
  );
});

it.each([
  '',
  'a..test',
  'a@b.test',
  'a%2eb',
  'a/b',
  'a\\b',
  'a\nb',
  'a.test:0',
  'a.test:65536',
  'a.test:',
  `${'a'.repeat(64)}.test`,
])('finds no host in %j', (text) => {
  expect(parseAuthority(text)).toBeUndefined();
});

it.each([
  [' *.a.test ', { host: 'a.test' }],
  ['.a.test', { host: 'a.test' }],
  ['https://A.test:443/x?y', { host: 'a.test' }],
  ['a.test:443', { host: 'a.test', port: 443 }],
  ['http://a.test:81', { host: 'a.test', port: 81 }],
  ['*', { host: '*' }],
  ['a.*.test', undefined],
  ['https://me:pw@a.test', undefined],
])('reads the entry %j', (text, entry) => {
  expect(parseEntry(text)).toEqual(entry);
});
