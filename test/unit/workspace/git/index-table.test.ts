import fc from 'fast-check';
import { expect, test } from 'vitest';
import { formatEntries, parseEntries } from '../../../../src/workspace/git/index-entries.ts';
import { byPath, isSame, withChanges } from '../../../../src/workspace/git/index-merge.ts';
import { IndexTable } from '../../../../src/workspace/git/index-table.ts';

const SEEDED = { seed: 1, numRuns: 300 };
const entry = fc.record({
  path: fc.array(fc.constantFrom('a', 'a.b', 'a0', '\xe9'), { minLength: 1, maxLength: 3 }).map((all) => all.join('/')),
  mode: fc.constantFrom('100644', '120000'),
  id: fc.constantFrom('1'.repeat(40), '2'.repeat(40)),
  stage: fc.constantFrom(0, 2),
  isSkipped: fc.boolean(),
});
const entries = (maxLength: number) =>
  fc.uniqueArray(entry, { selector: ({ path, stage }) => `${stage}${path}`, maxLength, size: 'max' });
const tableOf = (some) => IndexTable.from(some, 20);
const noFile = () => undefined;

test('a table differs from another in just the paths whose entries do', () => {
  const property = fc.property(entries(20), entries(20), (ours, theirs) => {
    const [one, other] = [tableOf(ours), tableOf(theirs)];
    const [left, right] = [byPath(one.entries), byPath(other.entries)];
    const expected = [...left.keys(), ...right.keys()].filter((path) => !isSame(left.get(path), right.get(path)));
    expect(new Set(one.differences(other))).toEqual(new Set(expected));
  });
  fc.assert(property, SEEDED);
});

test('changing a table gives what writing it anew would', () => {
  const property = fc.property(entries(20), entries(5), entries(5), (ours, added, removed) => {
    const changes = new Map([...removed.map(({ path }) => [path, []]), ...byPath(added)]);
    const expected = tableOf([...withChanges(byPath(ours), changes).values()].flat());
    expect(parseEntries(tableOf(ours).with(changes).bytes, 20, noFile)).toEqual(expected.entries);
  });
  fc.assert(property, SEEDED);
});

test('around a path lie the entries above and below it', () => {
  const property = fc.property(entries(60), entry, (ours, { path }) => {
    const isNear = (one) => `${one}/`.startsWith(`${path}/`) || path.startsWith(`${one}/`);
    const near = tableOf(ours).around(new Set([path]));
    expect(new Set(near.keys())).toEqual(new Set(ours.map((one) => one.path).filter(isNear)));
  });
  fc.assert(property, SEEDED);
});

test('an index with any byte changed is refused, or read as the plain parser reads it and sorted', () => {
  const property = fc.property(entries(8), fc.nat(), fc.nat(255), (ours, at, byte) => {
    const bytes = formatEntries(ours, 20);
    bytes[at % bytes.length] = byte;
    const plain = parseEntries(bytes, 20, noFile);
    const paths = IndexTable.parse(bytes, 20, noFile)?.entries.map(({ path }) => path);
    expect(paths).toEqual(plain?.map(({ path }) => path).sort());
  });
  fc.assert(property, { ...SEEDED, numRuns: 3_000 });
});
