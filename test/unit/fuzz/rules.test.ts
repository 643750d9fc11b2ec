import { posix } from 'node:path';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { formatRule, METHODS, parseRule } from '../../../src/policy/request-rules.ts';
import { decideRequest } from '../../../src/policy/requests/decide.ts';
import { Handouts } from '../../../src/policy/requests/handouts.ts';
import { matchesPath, spellPath } from '../../../src/policy/url-paths.ts';
import { parseRemedy } from '../../../src/supervision/egress/remedy.ts';
import { proxyPolicy } from '../support/policy.ts';
import { HOST_WORDS, name, placeOf, port } from './hosts.ts';
import { fuzz, joined, mutated, oneOf, reaching, repeated, seldom } from './support.ts';

const escaped = (letter: string) => `%${letter.charCodeAt(0).toString(16).padStart(2, '0')}`;
const decoded = (text: string) => text.replace(/%([\da-f]{2})/gi, (_, hex) => String.fromCharCode(Number(`0x${hex}`)));
/** With some of its characters escaped, and then some of the result's, up to three times. */
const disguised = (plain: fc.Arbitrary<string>) =>
  fc
    .tuple(plain, fc.array(fc.noBias(fc.nat(2 ** 16 - 1)), { maxLength: 3 }))
    .map(([start, masks]) =>
      masks.reduce(
        (text, mask) => text.replace(/./g, (letter, at) => ((mask >> (at % 16)) & 1 ? escaped(letter) : letter)),
        start,
      ),
    );
const segment = fc.oneof(
  oneOf('v1', 'up', 'Up', 'a.b', '', "it's", '$(x)', '%'),
  disguised(oneOf('.', '..', 'up', '../')),
);
const path = repeated(joined('/', segment), 1, 4);

describe('a rule', () => {
  const site = joined(oneOf('', '', 'https://', 'HTTP://', '*.'), name, oneOf('', '', joined(':', port.map(String))));
  const pattern = repeated(oneOf(path, path, '*', '/*', '/é', '/\u017f', '/\u212a'), 0, 2).map((rest) => `/v1${rest}`);
  const rule = fc.oneof(
    joined(oneOf('read', 'READ'), ' ', site),
    joined(oneOf(...METHODS, '*', 'put'), ' ', site, pattern),
  );
  const written = mutated(rule, ...HOST_WORDS, '*', '/..', '?a=/', '#/');

  it('reads the same once saved, in ASCII that is inert in a shell but for its stars', () => {
    const note = reaching('read', 'POST', '*', 'refused');
    const check = (text: string) => {
      const parsed = parseRule(text);
      note(parsed?.method ?? 'refused');
      if (!parsed) return;
      expect(parseRule(formatRule(parsed))).toEqual(parsed);
      expect(parsed.path ?? '/').toMatch(/^\/[\w.~/@+:,=%*-]*$/);
    };
    fuzz(written, check, 2);
  });

  it('is for the host that a URL parser sees, and has no part that it would take for a query', () => {
    const check = (text: string) => {
      const parsed = parseRule(text);
      if (!parsed) return;
      const [, scheme = 'https://', rest] = /^\S+\s+(https?:\/\/)?(?:\*?\.)?(.*)$/is.exec(text.trim());
      // lea takes an IPv6 address without its brackets too.
      if (parsed.host.includes(':')) return;
      const { search, hash } = new URL(scheme + rest);
      expect([parsed.host, search, hash]).toEqual([placeOf(scheme + rest).host, '', '']);
    };
    fuzz(written, check, 2);
  });
});

it('a path has one spelling, which a server decodes to the same bytes', () => {
  const check = (text: string) => {
    const spelled = spellPath(text);
    expect([spellPath(spelled), decoded(spelled)]).toEqual([spelled, decoded(Buffer.from(text).toString('latin1'))]);
    expect(spelled.split('/')).toHaveLength(text.split('/').length);
    expect(spellPath(spelled.replace(/%..|[^/]/g, (one) => (one[1] ? one.toLowerCase() : escaped(one))))).toBe(spelled);
  };
  fuzz(mutated(path, '*', '\u{1f600}', '\u017f'), check);
});

it('a pattern matches what the regular expression for it does', () => {
  const note = reaching('true', 'false');
  const check = ([pattern, text]: string[]) => {
    const isMatch = new RegExp(`^${pattern.replaceAll('*', '.*')}$`).test(text);
    note(String(isMatch));
    expect(matchesPath(pattern, text)).toBe(isMatch);
  };
  fuzz(fc.tuple(repeated(oneOf('a', 'ab', '/', '*', '*'), 0, 5), repeated(oneOf('a', 'a', 'b', '/'), 0, 5)), check, 2);
});

describe('a write', () => {
  const facts = { handouts: new Handouts(), spentToday: () => 0, now: () => new Date(0) };
  const policyWith = (rule: string) => proxyPolicy({ rules: [rule] });
  const decide = (rules, { host = 'a.test', port = 443, method, url }) => {
    const request = { target: { host, port }, secure: true, method, url, hasBody: true, isWebSocket: false };
    const headers = { host: `${host}:${port}` };
    return decideRequest({ ...request, headers }, rules, facts);
  };
  // Node's HTTP parser lets nothing else through.
  const url = joined(
    oneOf('/v1/up', '/v1/up', '/v1', ''),
    mutated(path, '\\', ';', '/..'),
    oneOf('', '?a=/../b'),
  ).filter((text) => /^\/[!-~]*$/.test(text));

  it("passes only with the rule's method and place, and stays below its path however often a server decodes it", () => {
    const note = reaching('passed', 'passed once resolved', 'refused');
    const request = fc.record({
      host: seldom(8, oneOf('xa.test', 'a.test.b.test', 'test'), oneOf('a.test', 'x.a.test')),
      port: seldom(8, fc.constant(8443), fc.constant(443)),
      method: seldom(8, oneOf('PUT', 'PROPPATCH', 'post'), oneOf('POST')),
      url,
    });
    const check = ([method, sent]) => {
      const verdict = decide(policyWith(`${method} a.test/v1/up/*`), sent);
      if (!verdict.allowed) return note('refused');
      note(verdict.url === sent.url ? 'passed' : 'passed once resolved');
      expect(`${sent.method} ${sent.host}:${sent.port}`).toMatch(/^(POST|PUT) (x\.)?a\.test:443$/);
      expect([sent.method, '*']).toContain(method);
      let [seen] = verdict.url.split('?');
      for (let times = 0; times < 4; times++) {
        seen = decoded(seen);
        expect(posix.normalize(`${seen.replaceAll('\\', '/').replace(/;[^/]*/g, '')}/`)).toMatch(/^\/v1\/up\//);
      }
    };
    fuzz(fc.tuple(oneOf('POST', '*'), request), check, 2);
  });

  it('that was refused passes by the rule that is offered, and no other method or path does', () => {
    const note = reaching('rules', 'allow');
    const check = (sent) => {
      const remedy = parseRemedy(decide(policyWith('read a.test'), sent).fix);
      note(remedy.list);
      if (remedy.list !== 'rules') return;
      const others = [{ method: 'PATCH' }, { url: `/x/y/z/w/v/u${sent.url}` }];
      expect([{}, ...others].map((change) => decide(policyWith(remedy.entry), { ...sent, ...change }).allowed)).toEqual(
        [true, false, false],
      );
    };
    fuzz(fc.record({ method: oneOf('POST', 'PUT', 'DELETE'), url }), check, 0.5);
  });
});
