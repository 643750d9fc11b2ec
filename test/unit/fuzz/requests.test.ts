import { join } from 'node:path';
import { Duplex, PassThrough } from 'node:stream';
import { setImmediate as turn } from 'node:timers/promises';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import * as z from 'zod';
import { parseUnambiguous } from '../../../src/policy/api/json.ts';
import { matchCall, SHAPES } from '../../../src/policy/api/shapes.ts';
import { findWebAccess } from '../../../src/policy/api/web-access.ts';
import { parseGitRequest, repositoryOfRemote } from '../../../src/policy/github/git.ts';
import { checkRest } from '../../../src/policy/github/rest.ts';
import { formatAuthority, parseAuthority } from '../../../src/policy/hosts.ts';
import { readOpening, readPlainConnect } from '../../../src/policy/opening.ts';
import { Handouts } from '../../../src/policy/requests/handouts.ts';
import { NO_STOPS } from '../../../src/policy/stops.ts';
import { hasNoDotSegment, resolvePath } from '../../../src/policy/url-paths.ts';
import { Connections } from '../../../src/proxy/connections.ts';
import { LIMITS } from '../../../src/proxy/context.ts';
import { readHead } from '../../../src/proxy/head.ts';
import { readRequest } from '../../../src/proxy/request-line.ts';
import { createProxy } from '../../../src/proxy/server.ts';
import { scratch } from '../support/files.ts';
import { proxyPolicy } from '../support/policy.ts';
import { helloFor } from '../support/tls.ts';
import { authority, HOST_WORDS, host, placeOf } from './hosts.ts';
import {
  chunkSizes,
  cut,
  fuzz,
  fuzzAsync,
  joined,
  mutated,
  mutatedBytes,
  oneOf,
  reaching,
  repeated,
} from './support.ts';

const path = repeated(oneOf('/a', '/', '/..', '/%2e', '?q=1', '@b', ';c'), 0, 4).map((text) => `/${text}`);
const absolute = joined(oneOf('http://', 'HTTP://'), oneOf(host, authority), oneOf('', path));

describe('a CONNECT target', () => {
  it('is read whenever a URL parser reads it, if it is well formed', () => {
    fuzz(authority, (text) => {
      const url = `http://${text}`;
      expect(parseAuthority(text)).toEqual(URL.canParse(url) ? placeOf(url) : undefined);
    });
  });

  it('is taken only for the place that a URL parser sees, and is written back as that place', () => {
    const check = (text: string) => {
      const parsed = parseAuthority(text);
      if (parsed?.port === undefined) return;
      expect(parsed).toEqual(placeOf(`http://${text}`));
      expect(parseAuthority(formatAuthority(parsed))).toEqual(parsed);
    };
    fuzz(mutated(authority, ...HOST_WORDS), check, 10);
  });
});

it('an absolute request target names the place that a URL parser sees, and keeps its path as sent', () => {
  const check = (text: string) => {
    const { target, url: path } = readHead({ url: text, headers: {} }, {}) ?? {};
    // Without brackets it is no URL, but has only one reading.
    if (!target || (target.host.includes(':') && !text.includes('['))) return;
    expect(target).toEqual(placeOf(text));
    expect(path).toMatch(/^\//);
    expect(text.endsWith(path.slice(1))).toBe(true);
  };
  fuzz(mutated(absolute, ...HOST_WORDS), check, 10);
});

/** The real proxy, on streams in memory. Its network takes note of what it is asked, and connects to nothing. */
function proxyInMemory() {
  const policy = proxyPolicy({ allow: ['allowed.test'] });
  const log = scratch();
  let seen = { lookups: [], ports: [], verdicts: [], status: undefined };
  const server = createProxy({
    policy: () => policy,
    stops: () => NO_STOPS,
    limits: LIMITS,
    handouts: new Handouts(),
    connections: new Connections(),
    files: { log, control: join(log, 'control'), leases: join(log, 'leases') },
    record: (attempt, verdict) => seen.verdicts.push({ ...attempt, ...verdict }),
    network: {
      resolve: async (name) => seen.lookups.push(name) && ['203.0.113.7'],
      dial: async (_address, port) => seen.ports.push(port) && Promise.reject(new Error('there is no network')),
    },
  });
  return async (chunks: Buffer[]) => {
    seen = { lookups: [], ports: [], verdicts: [], status: undefined };
    const write = (chunk, _encoding, done) => {
      seen.status ??= Number(/^HTTP\/1\.1 (\d+)/.exec(chunk)?.[1]);
      done();
    };
    const client = new Duplex({ read() {}, write }).on('error', () => {});
    server.emit('connection', client);
    for (const chunk of chunks) client.push(chunk);
    // Nothing waits for I/O or a timer, so a few turns of the loop see everything through.
    for (let turns = 0; turns < 4; turns++) await turn();
    client.destroy();
    return seen;
  };
}

describe('a request line', () => {
  const line = oneOf(joined('CONNECT ', authority), joined(oneOf('GET ', 'POST ', 'OPTIONS '), absolute));
  const ended = (text: string) => Buffer.from(`${text} HTTP/1.0\r\n\r\n`);

  it('leads to a lookup when it names an allowed place', async () => {
    const send = proxyInMemory();
    for (const text of ['CONNECT A.Allowed.Test.:443', 'GET http://a.allowed.test/'])
      expect(await send([ended(text)])).toMatchObject({ lookups: ['a.allowed.test'], status: 502 });
  });

  it('leads to no other lookup or port than it names and the rules allow, however it is cut', async () => {
    const send = proxyInMemory();
    const input = fc.tuple(mutated(line, ...HOST_WORDS), chunkSizes);
    const check = async ([text, sizes]) => {
      const seen = await send([ended(text)]);
      expect(await send(cut(ended(text), sizes))).toEqual(seen);
      if (seen.lookups.length === 0)
        return expect([seen.ports, seen.status ?? 400]).toEqual([[], expect.toSatisfy((status) => status >= 400)]);
      const [, target] = text.trim().split(/\s+/);
      const { host, port } = placeOf(/^http:/i.test(target) ? target : `http://${target}`);
      expect(seen).toMatchObject({ lookups: [host], ports: [port], verdicts: [{ host, port, allowed: true }] });
      expect(`.${host}:${port}`).toMatch(/\.allowed\.test:(80|443)$/);
    };
    await fuzzAsync(input, check, 2);
  });

  it("leads to the same place whether lea reads a CONNECT itself or Node's parser does", async () => {
    const [send, reach] = [proxyInMemory(), reaching('lea', 'Node')];
    const header = oneOf('Host: other.test:443', 'User-Agent: curl/8', 'Proxy-Connection: Keep-Alive', 'Route: hook');
    const start = joined('CONNECT ', oneOf('a.allowed.test', 'other.test'), oneOf(':443', ':22'), ' HTTP/1.1\r\n');
    const check = async (text: string) => {
      const bytes = Buffer.from(text);
      reach(readPlainConnect(bytes) === undefined ? 'Node' : 'lea');
      expect(await send([bytes])).toEqual(await send([bytes.subarray(0, 1), bytes.subarray(1)]));
    };
    await fuzzAsync(mutated(joined(start, repeated(joined(header, '\r\n'), 0, 3), '\r\n'), '\r\n'), check, 2);
  });
});

it('the opening of a tunnel gets one verdict, however early it is looked at', async () => {
  const hello = await helloFor('example.test');
  const starts = [hello, ...['SSH-2.0-x\r\n', 'GET / HTTP/1.1\r\n', 'PROPFIND /'].map((text) => Buffer.from(text))];
  fuzz(fc.tuple(mutatedBytes(fc.constantFrom(...starts)), chunkSizes), ([bytes, sizes]) => {
    let length = 0;
    const early = cut(bytes, sizes).map((chunk) => {
      length += chunk.length;
      return readOpening(bytes.subarray(0, length));
    });
    expect(early.find(Boolean)).toEqual(readOpening(bytes));
  });
});

it("the guest's line of JSON is read as JSON.parse reads it, however it is cut", async () => {
  const schema = z.object({ text: z.string() });
  const line = mutated(fc.string({ unit: 'grapheme' }).map((text) => JSON.stringify({ text })));
  await fuzzAsync(fc.tuple(line, chunkSizes), async ([text, sizes]) => {
    const bytes = Buffer.from(`${text.replaceAll('\n', '')}\n`);
    const client = new PassThrough();
    const read = readRequest(client, schema, 600_000).catch((error) => error.message);
    for (const chunk of cut(bytes, sizes)) client.write(chunk);
    const parse = async () => schema.parse(JSON.parse(bytes.toString()));
    expect(await read).toEqual(await parse().catch(() => 'it is malformed.'));
  });
});

describe('a path that gets a key', () => {
  const DETOURS = ['/..', '/../..', '/%2e%2E', '/.%2e/', '%2f', '%252e', '\\..\\', '//', '/.'];
  // Node's HTTP parser lets nothing else through.
  const sent = (valid) => mutated(valid, ...DETOURS).filter((url) => /^\/[!-~]*$/.test(url));
  const resolved = (url: string) => new URL(`https://api.test${url}`).pathname;

  it('stays below the base of a service', () => {
    fuzz(sent(path), (url) => hasNoDotSegment(url) && expect(resolved(`/base${url}`)).toMatch(/^\/base\//), 5);
  });

  it('is where a URL parser takes it, once a rule has resolved it', () => {
    const check = (url: string) => {
      const path = resolvePath(url.split('?')[0]);
      if (path)
        expect([resolvePath(path), decodeURI(resolved(path).replaceAll('%', '%25')).split('/').length]).toEqual([
          path,
          path.split('/').length,
        ]);
    };
    fuzz(sent(path), check, 5);
  });

  it('is the model call that it was taken for', () => {
    const calls = oneOf('/v1/models/m', '/models/a/b?limit=1&key=k', '/v1beta/models/g-1.5?alt=sse', '/api/tags');
    const check = (url: string) => {
      const call = matchCall(SHAPES, 'GET', url);
      if (!call) return;
      expect(resolved(call.url)).toBe(url.split('?')[0]);
      expect(new URL(call.url, 'https://api.test').searchParams.has('key')).toBe(false);
    };
    fuzz(sent(calls), check, 5);
  });

  it('is within the listed repository', () => {
    const access = { signedIn: true, repositories: [{ name: 'me/shop', writable: true }], protectedBranches: [] };
    const urls = joined('/repos/', oneOf('me/shop', 'Me/Shop'), oneOf('', '/pulls', '/issues/1/labels/bug', path));
    const check = ([method, url]) =>
      checkRest(method, url, access) ??
      expect(resolved(url.replace(/%2f/gi, '/'))).toMatch(/^\/repos\/me\/shop(\.git)?(\/|$)|^\/$/i);
    fuzz(fc.tuple(oneOf('GET', 'POST', 'DELETE'), sent(urls)), check, 5);
  });

  it("is git's request, written so that it reads the same again", () => {
    const urls = joined(oneOf('/me/shop', '/Me/a.b.git', '/me/..x'), '/info/refs?service=git-upload-pack');
    const check = (url: string) => {
      const request = parseGitRequest('GET', url);
      if (!request) return;
      expect(parseGitRequest('GET', request.url)).toEqual(request);
      expect(resolved(request.url)).toBe(`/${request.repository}.git/info/refs`);
    };
    fuzz(sent(urls), check, 5);
  });
});

it("a remote's URL is taken for GitHub's only if a URL parser agrees", () => {
  const user = oneOf('', 'me@', 'me:pw@', joined('a.test', oneOf('#', '?', '\\', '/', ':'), '@'));
  const check = (text: string) => {
    const repository = repositoryOfRemote(text);
    if (!repository || !/^https:\/\//.test(text) || !URL.canParse(text)) return;
    expect(new URL(text).href.toLowerCase()).toMatch(new RegExp(`[/@]github\\.com(:\\d+)?/${repository}(\\.git)?/?$`));
    expect(placeOf(text).host).toBe('github.com');
  };
  fuzz(
    mutated(joined('https://', user, 'github.com', oneOf('', ':443'), '/me/shop', oneOf('', '.git', '/'))),
    check,
    5,
  );
});

describe("a model call's body", () => {
  const NAMES = ['tools', 'type', 'model', 'input', 'source', 'environment', 'image_url', 'url', 'toString', 'a":\\'];
  const { members } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      fc
        .constantFrom('1', 'null', '"web_fetch"', '"a:b"', '"\\\\"', '"\\":"')
        .map((text) => ({ text, repeats: false })),
      tie('members'),
      tie('value').map(({ text, repeats }) => ({ text: `[${text}]`, repeats })),
    ),
    members: fc.array(fc.tuple(fc.constantFrom(...NAMES), fc.boolean(), tie('value')), { maxLength: 3 }).map((all) => {
      const spelt = (name, isEscaped) => JSON.stringify(name).replace('t', isEscaped ? '\\u0074' : 't');
      return {
        text: `{${all.map(([name, isEscaped, { text }]) => `${spelt(name, isEscaped)} :${text}`)}}`,
        repeats: new Set(all.map(([name]) => name)).size < all.length || all.some(([, , { repeats }]) => repeats),
      };
    }),
  }));

  it('is refused exactly when it repeats a member, at any depth and in any spelling', () => {
    fuzz(
      members,
      ({ text, repeats }) => expect(parseUnambiguous(text)).toEqual(repeats ? undefined : JSON.parse(text)),
      3,
    );
  });

  it('shows a fetching tool, whatever else it holds', () => {
    const check = ({ text }) => {
      const body = JSON.parse(text);
      const tools = [body.tools ?? [], { type: 'web_fetch' }].flat();
      expect(findWebAccess({ ...body, tools }).map(({ kind }) => kind)).toContain('fetch');
    };
    fuzz(members, check, 5);
  });
});
