import { PassThrough } from 'node:stream';
import { decode, encode, type RecordType } from 'dns-packet';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { classifyAddress } from '../../../src/policy/addresses.ts';
import { directPorts } from '../../../src/policy/lookups.ts';
import { parseRoute, routeHeaders } from '../../../src/protocol/guest-routes.ts';
import { REDIRECTED_ADDRESS, redirectedPort, redirectionOf } from '../../../src/protocol/redirection.ts';
import { answerQuery, serveLookup } from '../../../src/proxy/resolver.ts';
import { seeded } from '../fuzz/support.ts';

const ADDRESS = '44.128.7.2';
const LISTS = {
  rules: [],
  allow: [{ host: '*' }, { host: 'office.local', port: 9000 }, { host: 'example.org', port: 8415 }],
  internal: [{ host: 'wiki', port: 3000 }],
};
const queryFor = (name: string, type: RecordType = 'A') =>
  encode({ type: 'query', id: 7, questions: [{ name, type }] });

it.each([
  ['example.org', 'A', 'NOERROR', [ADDRESS]],
  ['ExAmPle.ORG', 'A', 'NOERROR', [ADDRESS]],
  ['example.org', 'AAAA', 'NOERROR', []],
  ['example.org', 'TXT', 'NOERROR', []],
  ['wiki', 'A', 'NOERROR', [ADDRESS]],
  ['nas.office.local', 'A', 'NOERROR', [ADDRESS]],
  ['app.localhost', 'A', 'NOERROR', ['127.0.0.1']],
  ['app.localhost', 'AAAA', 'NOERROR', ['::1']],
  ['db', 'A', 'NXDOMAIN', []],
  ['printer.local', 'A', 'NXDOMAIN', []],
  ['2.7.128.44.in-addr.arpa', 'PTR', 'NXDOMAIN', []],
  ['no name.example', 'A', 'NXDOMAIN', []],
])('answers %s %s with %s %j', (name, type, rcode, data) => {
  const answer = decode(answerQuery(queryFor(name, type), ADDRESS, LISTS));

  expect(answer).toMatchObject({ type: 'response', id: 7, rcode, flag_ra: true, questions: [{ name, type }] });
  expect(answer.answers.map((record) => record.data)).toEqual(data);
});

it('does not answer an answer, or more than one question', () => {
  const questions = [{ name: 'example.org', type: 'A' as const }];
  for (const packet of [{ type: 'response', questions }, { questions: [...questions, ...questions] }, {}])
    expect(answerQuery(encode(packet), ADDRESS, LISTS)).toBeUndefined();
});

it('gives a short answer or none, whatever the bytes', () => {
  const header = queryFor('a').subarray(0, 12);
  const labels = fc.array(fc.uint8Array({ minLength: 1, maxLength: 63 }), { maxLength: 4 });
  const named = labels.map((list) => [...list.flatMap((label) => [label.length, ...label]), 0, 0, 1, 0, 1]);
  fc.assert(
    fc.property(fc.oneof(fc.uint8Array(), named), (rest) => {
      const answer = answerQuery(Buffer.concat([header, Buffer.from(rest)]), ADDRESS, LISTS);
      expect(answer?.length ?? 0).toBeLessThan(1024);
    }),
    seeded(2),
  );
});

it('hangs up on a guest whose query has no end', async () => {
  const guest = new PassThrough();
  guest.write(Buffer.alloc(5000));

  await serveLookup(guest, () => undefined);

  expect(guest.destroyed).toBe(true);
});

it("listens on the usual ports and the entries', but not on the proxy's own", () => {
  expect(directPorts(LISTS)).toEqual([80, 443, 8080, 8443, 9000, 3000]);
});

it('keeps a port through its redirection and its route', () => {
  for (const port of [1, 255, 256, 443, 65535]) {
    expect(redirectedPort(redirectionOf(port))).toBe(port);
    expect(parseRoute(routeHeaders({ name: 'direct', port }))).toEqual({ name: 'direct', port });
  }
  expect(redirectedPort('127.0.0.1')).toBeUndefined();
  for (const port of [undefined, '0', '65536', 'x']) expect(parseRoute({ route: 'direct', port })).toBeUndefined();
});

it('never lets the proxy dial an address of a sandbox', () => {
  expect([ADDRESS, REDIRECTED_ADDRESS, '44.129.0.1'].map(classifyAddress)).toEqual(['special', 'special', 'public']);
});
