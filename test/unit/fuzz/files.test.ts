import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { parseProcRoutes, parseRoutes } from '../../../src/backends/docker/host-routes.ts';
import { familyOf, readUpFile } from '../../../src/integrations/lock-family/up-file.ts';
import { claimedLocks } from '../../../src/policy/locks.ts';
import { parseProcessStat } from '../../../src/policy/process-stat.ts';
import { chainLine, linkOf } from '../../../src/protocol/chain.ts';
import { seal, unseal } from '../../../src/protocol/cipher.ts';
import { eventSchema, parseEvent } from '../../../src/protocol/events.ts';
import { segmentPath } from '../../../src/protocol/journal.ts';
import { readJournal } from '../../../src/protocol/journal-reader.ts';
import { linesBefore, linesFrom } from '../../../src/protocol/lines.ts';
import { matcher } from '../../../src/supervision/audit/filter.ts';
import { tally } from '../../../src/supervision/egress/refusals.ts';
import { decodeName, native } from '../../../src/system/names.ts';
import { isOlder } from '../../../src/system/versions.ts';
import { composeNeeds } from '../../../src/workspace/detect/compose.ts';
import { scratch } from '../support/files.ts';
import { port } from './hosts.ts';
import { fuzz, joined, mutated, mutatedBytes, oneOf, repeated } from './support.ts';

describe('an audit line', () => {
  const PREVIOUS = { seq: 7, hash: 'a'.repeat(32) };
  const text = repeated(oneOf('a', 'É', '"', '\\', '\n', '\u2028', '"result":"refused"', ',"seq":1,"prev":""'), 0, 3);
  const lineOf = (event) => chainLine(event, PREVIOUS).text.slice(0, -1);
  const stamped = (second: number, rest) => ({ version: 1, time: new Date(second * 1000).toISOString(), ...rest });
  const substance = fc.record({
    sandbox: oneOf('shop', 'blog'),
    type: oneOf('egress', 'run'),
    actor: oneOf('sandbox'),
    action: text,
    host: oneOf('a.test', 'b.test', 'A.test'),
    port: fc.constantFrom(22, 443),
    result: oneOf('allowed', 'refused'),
    rule: oneOf('ssh', 'not-listed'),
  });
  const event = fc.tuple(fc.nat(), substance).map(([second, rest]) => stamped(second, rest));

  function plainly(line: string) {
    try {
      return eventSchema.parse(JSON.parse(line));
    } catch {
      return undefined;
    }
  }

  it('is intact exactly when it is unchanged', () => {
    const input = event.map(lineOf).chain((line) => fc.tuple(fc.constant(line), mutated(fc.constant(line))));
    fuzz(input, ([line, read]) => expect(linkOf(read)?.intact ?? false).toBe(read === line));
  });

  it('is read as JSON.parse and the schema read it, also after a line that is nearly the same', () => {
    const input = substance.chain((rest) =>
      fc.array(mutated(fc.nat().map((second) => lineOf(stamped(second, rest)))), { minLength: 4 }),
    );
    fuzz(input, (lines) => expect(lines.map(parseEvent)).toEqual(lines.map(plainly)));
  });

  it('matches a filter exactly when its fields do', () => {
    const filter = fc.record({ result: oneOf('refused'), sandbox: oneOf('shop'), text }, { requiredKeys: [] });
    fuzz(fc.tuple(event, filter), ([sent, { text = '', ...fields }]) => {
      const has = (word) => Object.values(sent).some((value) => String(value).toLowerCase().includes(word));
      const hasText = text.toLowerCase().split(/\s+/).every(has);
      const isMatch = hasText && Object.entries(fields).every(([field, value]) => sent[field] === value);
      expect(matcher({ text, ...fields })(lineOf(sent))).toEqual(isMatch ? sent : undefined);
    });
  });

  it('is counted once, with those of its host, port and cause', () => {
    fuzz(
      fc.array(event, { maxLength: 20, size: 'max' }),
      (events) => {
        const groups = tally(events);
        for (const { host, port, code, count, last } of groups) {
          const own = events.filter((each) => each.host === host && each.port === port && each.rule === code);
          expect([count, last]).toEqual([
            own.length,
            own
              .map(({ time }) => time)
              .sort()
              .at(-1),
          ]);
        }
        expect(groups.reduce((sum, { count }) => sum + count, 0)).toBe(
          events.filter(({ host }) => host !== 'A.test').length,
        );
      },
      0.5,
    );
  });

  it('is found by its time, among lines that are long, damaged or of the same moment', () => {
    const log = scratch();
    const [rest] = fc.sample(substance, { seed: 1, numRuns: 1 });
    const step = fc.record({
      gap: fc.nat(1),
      size: fc.constantFrom(0, 0, 0, 500, 5000),
      isTorn: fc.nat(9).map((one) => one === 0),
    });
    const check = ([steps, since]) => {
      let second = 0;
      const lines = steps.map(({ gap, size, isTorn }) => {
        second += gap;
        return lineOf(stamped(second, { ...rest, action: 'x'.repeat(size) })).slice(0, isTorn ? 60 : undefined);
      });
      writeFileSync(segmentPath(log, 'events', 1), lines.map((line) => `${line}\n`).join(''));
      const expected = lines.map(plainly).filter((each) => each && Date.parse(each.time) >= since);
      expect([...readJournal(log, 'events', { since })]).toEqual(expected);
    };
    fuzz(
      fc.tuple(
        fc.array(step, { maxLength: 80, size: 'max' }),
        fc.nat(30).map((second) => second * 1000),
      ),
      check,
      0.4,
    );
  });
});

it("a file's lines are the same forwards and backwards, at any length", () => {
  const path = join(scratch(), 'lines');
  const line = fc
    .tuple(oneOf('a', 'é'), fc.constantFrom(0, 0, 1, 1023, 1024, 2046, 2047, 2048, 4095, 65_535))
    .map(([letter, count]) => letter.repeat(count));
  const check = (texts: string[]) => {
    const content = Buffer.from(texts.join('\n'));
    writeFileSync(path, content);
    const forwards = [...linesFrom(path)];
    expect(forwards.map(({ text }) => text)).toEqual(texts.slice(0, -1));
    expect(forwards.map(({ start, end }) => content.toString('utf8', start, end - 1))).toEqual(texts.slice(0, -1));
    expect([...linesBefore(path, content.length)].reverse()).toEqual(forwards);
  };
  fuzz(fc.array(line), check, 0.5);
});

it('a sealed secret opens as itself or not at all', () => {
  const key = Buffer.alloc(32, 1);
  const sealed = seal(key, 'test', 'made-up é');
  expect(unseal(key, 'test', sealed)).toBe('made-up é');
  fuzz(mutated(fc.constant(sealed), 'A', '=='), (text) =>
    expect([undefined, 'made-up é']).toContain(unseal(key, 'test', text)),
  );
});

it("up.json gives only locks with a plain name, this project's volume and a group that is not root's", () => {
  const workspace = scratch({ '.lockfamily/up.json': '' });
  const family = familyOf(workspace);
  const lock = fc
    .tuple(
      mutated(oneOf('db', 'db-2', '__proto__', '../x')),
      fc.constantFrom('1000', '1000', '0', '00', 1000, null, ['1']),
    )
    .map(([name, gid]) => [name, { type: 'locksql', socket_volume: `${family.project}_${name}-run`, client_gid: gid }]);
  const file = fc
    .array(lock, { maxLength: 3 })
    .map((locks) => JSON.stringify({ version: 1, ...family, locks: Object.fromEntries(locks) }));
  let found = 0;
  fuzz(
    mutated(file, 'null', '[]'),
    (text) => {
      writeFileSync(join(workspace, '.lockfamily/up.json'), text);
      const { listing, problem } = readUpFile(family, process.getuid());
      if (!listing) return expect(problem).toMatch(/format 1$|another workspace$/);
      for (const { instance, volume, gid } of claimedLocks(listing, 'locksql', family.project).locks) {
        found++;
        expect(instance).toMatch(/^[a-z0-9][a-z0-9-]*$/);
        expect(volume).toBe(`${family.project}_${instance}-run`);
        expect(JSON.parse(text).locks[instance]).toMatchObject({ socket_volume: volume, client_gid: String(gid) });
        expect(gid).toBeGreaterThan(0);
      }
    },
    2,
  );
  expect(found).toBeGreaterThan(0);
});

it('a Compose file proposes only harmless ports, under a printable name', () => {
  const workspace = scratch();
  const number = oneOf(port.map(String), '2375', '0', '99999');
  const entry = oneOf(
    joined('"', oneOf('', '127.0.0.1:', '[::1]:'), number, ':80"'),
    joined('"${P:-', number, '}:80"'),
    joined('{ published: ', number, ' }'),
  );
  const file = joined(
    'services:\n  ',
    oneOf('db', '"\\e[2J"'),
    ':\n    ports:\n',
    repeated(joined('      - ', entry, '\n'), 1, 3),
  );
  fuzz(mutated(file, '&a ', '*a', '<<: '), (text) => {
    writeFileSync(join(workspace, 'compose.yaml'), text);
    for (const { value, source } of composeNeeds(workspace)) {
      expect(`${value} ${source}`).toMatch(/^(?!(22|2375) )[1-9]\d{0,4} compose\.yaml, service [\w.?-]*$/);
      expect(Number(value)).toBeLessThan(65_536);
    }
  });
});

it("a file's name keeps its bytes, whether or not they are UTF-8", () => {
  const name = mutatedBytes(fc.string({ unit: 'binary' }).map((text) => Buffer.from(text)));
  fuzz(name, (bytes) =>
    expect(Buffer.from(native(`💀/${decodeName(bytes)}`))).toEqual(Buffer.concat([Buffer.from('💀/'), bytes])),
  );
});

it("a process's status is read past any name that it gives itself", () => {
  const figures = fc.record({
    parent: fc.nat(),
    group: fc.nat(),
    session: fc.nat(),
    foreground: fc.integer({ min: -1 }),
    started: fc.maxSafeNat(),
  });
  const name = repeated(oneOf('a', ')', '(', ' ', '\n', ') Z 1 1 1'));
  fuzz(fc.tuple(name, oneOf('R', 'S', 'T', 'Z'), figures), ([command, state, wanted]) => {
    const { parent, group, session, foreground, started } = wanted;
    const text = `42 (${command}) ${state} ${parent} ${group} ${session} 0 ${foreground} ${'0 '.repeat(13)}${started} 0 0\n`;
    expect(parseProcessStat(text)).toEqual({ ...wanted, isLive: state !== 'Z' });
  });
});

it('a table of routes gives the same ranges as ip, netstat and /proc print it', () => {
  const route = fc
    .tuple(fc.integer({ min: 2 ** 24, max: 2 ** 32 - 1 }), fc.integer({ min: 8, max: 32 }))
    .map(([number, bits]) => {
      const octetsOf = (value: number) => [24, 16, 8, 0].map((shift) => (value >>> shift) & 255);
      const mask = -1 << (32 - bits);
      const [address, hex] = [
        octetsOf(number & mask).join('.'),
        (value) => Buffer.from(octetsOf(value).reverse()).toString('hex').toUpperCase(),
      ];
      return {
        range: `${address}/${bits}`,
        ip: bits === 32 ? `local ${address} dev eth0 table local\n` : `${address}/${bits} via 10.0.0.1 dev eth0\n`,
        netstat: `${address
          .split('.')
          .slice(0, Math.ceil(bits / 8))
          .join('.')}${bits % 8 ? `/${bits}` : ''}   link#4   UCS   en0\n`,
        proc: `eth0\t${hex(number & mask)}\t00000000\t0001\t0\t0\t100\t${hex(mask)}\t0\t0\t0\n`,
      };
    });
  fuzz(fc.array(route), (routes) => {
    const table = (form: string) =>
      `Destination Gateway\ndefault via 10.0.0.1\n${routes.map((each) => each[form]).join('')}`;
    const read = [parseRoutes(table('ip')), parseRoutes(table('netstat')), parseProcRoutes(table('proc'))];
    expect(read).toEqual(Array(3).fill(routes.map(({ range }) => range)));
  });
});

it('versions are ordered by their numbers and stage, whatever a packager adds', () => {
  const STAGES = ['-alpha.1', '~beta2', '-rc.2', '-rc.10', ''];
  const number = fc.constantFrom(0, 2, 10);
  const version = fc
    .tuple(oneOf('', 'v'), number, number, number, fc.nat(4), oneOf('', '+ds1', '-0ubuntu2'))
    .map(([start, major, minor, patch, stage, end]) => ({
      text: `${start}${major}.${minor}.${patch}${STAGES[stage]}${end}`,
      rank: ((major * 100 + minor) * 100 + patch) * 100 + stage,
    }));
  fuzz(
    fc.tuple(version, version),
    ([one, other]) => expect(isOlder(one.text, other.text)).toBe(one.rank < other.rank),
    3,
  );
});
