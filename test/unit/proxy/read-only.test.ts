import { gzipSync } from 'node:zlib';
import { describe, expect, it } from 'vitest';
import { fingerprintsOf } from '../../../src/policy/requests/credentials.ts';
import { type PolicyParts, route } from '../support/policy.ts';
import { farSide, startProxy } from '../support/proxy.ts';

const STRANGER = 'ghp_aStrangersToken0123456789abcdefghijkl';
const FILE = 'DATABASE_URL=postgres://ann:secret@db\n';
const packet = (line: string) => `${(line.length + 4).toString(16).padStart(4, '0')}${line}`;
const FETCH = `${packet('command=fetch')}${packet('agent=git/2.47')}0001${packet('thin-pack')}${packet(`want ${'a'.repeat(40)}\n`)}${packet('done\n')}0000`;
const AUDIT = 'https://own.npmjs.org/-/npm/v1/security/advisories/bulk';
const basic = (login: string) => ({ authorization: `Basic ${btoa(login)}` });

async function start(policy: PolicyParts = {}, respond?) {
  const far = farSide(respond);
  const proxy = await startProxy({ policy: { presets: ['default'], ...policy }, upstream: far.upstream });
  const outcome = async (url: string, options?) => {
    await proxy.fetch(url, options);
    const last = proxy.verdicts.at(-1);
    return last.allowed ? 'passed' : last.code;
  };
  return { far, proxy, outcome };
}

describe('a host that fetches for its callers', () => {
  const KNOWN = '/cached-only/go.example/!known/@v/v1.0.0.info';
  const answer = ({ line }, response) =>
    line.includes('/cached-only/') &&
    response.end(decodeURI(line).endsWith(KNOWN) ? '{"Version":"v1.0.0"}' : 'not found');

  it.each([
    ['/stranger.example/secret/@v/list', true],
    ['/github.com.stranger.example/secret/@latest', true],
    ['/raw.githubusercontent.com/stranger/page/@v/secret.info', true],
    ['/cached-only/stranger.example/secret/@v/list', false],
    ['/github.com/acme/new/@v/list', false],
    ['/gitlab.com/denied/@v/list', true],
    ['/own.example/new/@v/list', false],
    ['/sumdb/sum.golang.org/supported', false],
  ])("Go's proxy, asked for %s, is kept to its cache: %s", async (path, isKept) => {
    const { far, proxy } = await start({ allow: ['own.example'], deny: ['gitlab.com'] });
    await proxy.fetch(`https://proxy.golang.org${path}`);
    expect(far.lines()).toEqual([`GET proxy.golang.org${isKept ? '/cached-only' : ''}${path}`]);
  });

  it.each([
    'sum.golang.org/lookup/go.example/!known@v1.0.0',
    'sum.golang.org/lookup/github.com/acme/new@v1.0.0',
    'sum.golang.org/tile/8/0/x001/002.p/3',
  ])('passes %s', async (url) => {
    const { far, outcome } = await start({}, answer);
    expect([await outcome(`https://${url}`), far.lines().at(-1)]).toEqual(['passed', `GET ${url}`]);
  });

  it.each([
    'sum.golang.org/lookup/stranger.example/secret@v1.0.0',
    'sum.golang.org/%6cookup/stranger.example/secret@v1.0.0',
    'sum.golang.org/lookup/go.example/!known@v1.0.0-secret',
    'proxy.golang.org/sumdb/sum.golang.org/lookup/stranger.example/secret@v1.0.0',
    'proxy.golang.org/github.com/../stranger.example/secret/@v/list',
    'camo.githubusercontent.com/0123/4567',
    'play.golang.org/compile?body=secret',
  ])('refuses %s', async (url) => {
    const { far, outcome } = await start({}, answer);
    expect(await outcome(`https://${url}`)).toBe('read-only');
    expect(far.lines().filter((line) => !line.startsWith('GET proxy.golang.org/cached-only/'))).toEqual([]);
  });

  it("names the module's host as the cure for a refused lookup", async () => {
    const { proxy } = await start({}, answer);
    const { text } = await proxy.fetch('https://sum.golang.org/lookup/stranger.example/new@v1.0.0');
    expect(text).toContain('lea egress allow stranger.example --read-only');
  });
});

describe("a preset's host", () => {
  it.each([
    ['a download', 'https://gitlab.com/a//b?page=2&next_token=x&author=ann', {}],
    ['a fetch', 'https://gitlab.com/a/b.git/git-upload-pack', { body: FETCH }],
    [
      'an LFS download',
      'https://gitlab.com/a/b.git/info/lfs/objects/batch',
      { body: '{"operation":"download","objects":[]}' },
    ],
    ['an audit', AUDIT, { body: '{"@acme/ui":["1.0.0"]}' }],
    ['an anonymous token', 'https://ghcr.io/token', { body: 'service=ghcr.io&scope=repository%3Aa%2Fb%3Apull' }],
  ])('takes %s', async (_name, url, options) => {
    const { far, proxy } = await start();
    expect(await proxy.fetch(url, options)).toMatchObject({ status: 200, text: 'ok' });
    expect(far.seen).toMatchObject([{ line: expect.stringContaining(url.slice(8)), body: options.body ?? '' }]);
  });

  it('gets a zipped body as it was checked, under its own type, with nothing that hid in the wrapping', async () => {
    const { far, proxy } = await start();
    const headers = { 'content-encoding': 'gzip', 'content-type': 'application/x-www-form-urlencoded' };
    await proxy.fetch(AUDIT, { body: gzipSync('{ "ms": ["2.1.3"] }'), headers });
    expect(far.seen[0]).toMatchObject({ body: '{"ms":["2.1.3"]}', headers: { 'content-type': 'application/json' } });
    expect(far.seen[0].headers).not.toHaveProperty('content-encoding');
  });

  const zipped = { body: gzipSync(Buffer.alloc(5 << 20, ' ')), headers: { 'content-encoding': 'gzip' } };
  it.each([
    ['an upload', 'https://gitlab.com/api/v4/snippets', { body: FILE }, 'read-only'],
    ['a publication', 'https://own.npmjs.org/@acme%2fui', { method: 'PUT', body: FILE }, 'read-only'],
    ['a body on a GET', 'https://pypi.org/', { method: 'GET', body: FILE }, 'read-only'],
    ['a long URL', `https://pypi.org/?q=${'x'.repeat(4100)}`, {}, 'read-only'],
    ['large headers', 'https://pypi.org/', { headers: { 'x-note': 'x'.repeat(4100) } }, 'read-only'],
    ['a file as a fetch', 'https://gitlab.com/a/b/git-upload-pack', { body: packet(FILE) }, 'read-only'],
    [
      'a fetch by a way round',
      'https://gitlab.com/a/..%2fgit-upload-pack/../git-upload-pack',
      { body: FETCH },
      'read-only',
    ],
    ['a fetch from no forge', 'https://pypi.org/git-upload-pack', { body: FETCH }, 'read-only'],
    [
      'a fetch that is a file to the API',
      'https://gitlab.com/api/v4/projects/1/repository/files/git-upload-pack',
      { body: FETCH },
      'read-only',
    ],
    [
      'a form in a fetch',
      'https://gitlab.com/a/git-upload-pack',
      { body: packet('agent=&private_token=x') },
      'read-only',
    ],
    ['a long name of a header', 'https://pypi.org/', { headers: { [`${'x'.repeat(5000)}-token`]: '' } }, 'read-only'],
    ['a file as an audit', AUDIT, { body: JSON.stringify({ a: [FILE] }) }, 'read-only'],
    ['an audit that unzips past the limit', AUDIT, zipped, 'read-only'],
    [
      'an LFS upload',
      'https://gitlab.com/a/b/info/lfs/objects/batch',
      { body: '{"operation":"upload","objects":[]}' },
      'read-only',
    ],
    ['a login to a registry', 'https://ghcr.io/token', { body: 'username=eve&password=x' }, 'read-only'],
    ['another Host', 'https://pypi.org/', { headers: { host: 'evil.test' } }, 'wrong-name'],
    ['a token', 'https://gitlab.com/', { headers: { authorization: 'Bearer x' } }, 'credential'],
    ['a password', 'https://gitlab.com/', { headers: basic('eve:x') }, 'credential'],
    ['a token in another header', 'https://gitlab.com/', { headers: { 'private-token': 'x' } }, 'credential'],
    ['a token under any name', 'https://gitlab.com/', { headers: { 'x-note': STRANGER } }, 'credential'],
    ['a cookie', 'https://gitlab.com/', { headers: { cookie: '_gitlab_session=x' } }, 'credential'],
    ['a token in the query', 'https://gitlab.com/?a=1;Private%5Ftoken[]=x', {}, 'credential'],
    ['a signed URL', 'https://docker.com/?X-Amz-Signature=x', {}, 'credential'],
  ])('takes no request with %s', async (_name, url, options, code) => {
    const { proxy, outcome } = await start();
    expect([await outcome(url, options), proxy.dials]).toEqual([code, []]);
  });

  it('takes no chunked body on a GET, no WebSocket and no upload over plain HTTP', async () => {
    const { proxy } = await start();
    const headers = { host: 'pypi.org' };
    const replies = await Promise.all([
      proxy.call('http://pypi.org/', { headers: { ...headers, 'transfer-encoding': 'chunked' } }, FILE),
      proxy.call('http://pypi.org/', { headers: { ...headers, connection: 'upgrade', upgrade: 'websocket' } }),
      proxy.call('http://pypi.org/', { method: 'POST', headers }, FILE),
    ]);
    expect([replies.map(({ statusCode }) => statusCode), proxy.dials]).toEqual([[403, 426, 403], []]);
  });

  it('has the proxy hold only so much of all the bodies that it is judging', async () => {
    const proxy = await startProxy({
      policy: { presets: ['default'] },
      upstream: farSide().upstream,
      limits: { heldBytes: FETCH.length + 9 },
    });
    const status = async () => (await proxy.fetch('https://gitlab.com/a/git-upload-pack', { body: FETCH })).status;
    const slow = await proxy.secure('gitlab.com');
    slow.write(`POST /a/git-upload-pack HTTP/1.1\r\nHost: gitlab.com\r\nContent-Length: 999\r\n\r\n${FETCH}`);
    await expect.poll(status).toBe(503);
    slow.destroy();
    await expect.poll(status).toBe(200);
  });

  it('is logged as refused, and only so, if its address is', async () => {
    const proxy = await startProxy({
      policy: { presets: ['default'] },
      upstream: farSide().upstream,
      resolve: async () => ['10.0.0.5'],
    });
    await proxy.fetch('https://pypi.org/');
    expect([proxy.verdicts.map(({ code }) => code), proxy.dials]).toEqual([['private-address'], []]);
  });

  it('gets no placeholder, and no header that would change the request', async () => {
    const { far, proxy } = await start();
    const headers = {
      authorization: 'token lea-placeholder',
      'x-http-method-override': 'POST',
      'x-forwarded-host': 'a',
    };
    await proxy.fetch('https://gitlab.com/', { headers });
    expect(Object.keys(far.seen[0].headers).sort()).toEqual(['connection', 'host']);
  });

  it('names the request and the narrowest rule, and logs no query', async () => {
    const { proxy } = await start();
    const { text } = await proxy.fetch("https://gitlab.com/api/x/../*/it's?note=hidden", { body: FILE });
    expect(text).toBe(
      'lea refused POST gitlab.com/api/x/../%2A/it%27s: the host is read-only. To allow it, run on the host: lea egress allow gitlab.com --method POST --path /api/%2A/it%27s\n',
    );
    expect(proxy.verdicts).toMatchObject([{ method: 'POST', path: '/api/x/../%2A/it%27s' }]);
    expect(JSON.stringify(proxy.verdicts)).not.toContain('hidden');
  });
});

describe('a rule', () => {
  const rules = ['POST gitlab.com/api/*/issues', 'PUT own.test/@acme%2fui'];

  it.each([
    ['https://gitlab.com/api/v4/p/1/issues?x=1', 'POST gitlab.com/api/v4/p/1/issues?x=1'],
    ['https://gitlab.com//%61pi/v4/./issues', 'POST gitlab.com/%61pi/v4/issues'],
    ['https://gitlab.com/snippets/../api/v4/issues', 'POST gitlab.com/api/v4/issues'],
    ['https://gitlab.com/api/../snippets/issues', undefined],
    ['https://gitlab.com/api/%2e%2E/snippets/issues', undefined],
    ['https://gitlab.com/api/..%2fsnippets/issues', undefined],
    ['https://gitlab.com/api/..;/snippets/issues', undefined],
    ['https://gitlab.com/api/snippets#/issues', undefined],
    ['https://gitlab.com/api/snippets?/issues', undefined],
  ])('judges %s where it leads, and sends that', async (url, line) => {
    const { far, proxy } = await start({ rules });
    await proxy.fetch(url, { body: FILE });
    expect(far.lines()).toEqual(line ? [line] : []);
  });

  it("opens no other method, no stranger's token, and on an unlisted host no read", async () => {
    const { outcome } = await start({ rules });
    const issues = 'https://gitlab.com/api/v4/issues';
    expect(await outcome(issues, { method: 'PUT', body: FILE })).toBe('read-only');
    expect(await outcome(issues, { body: FILE, headers: { 'private-token': 'x' } })).toBe('credential');
    expect(await outcome('https://own.test/@acme%2Fui', { method: 'PUT', body: FILE })).toBe('passed');
    expect(await outcome('https://own.test/')).toBe('read-only');
  });
});

describe("a credential of the user's own", () => {
  it('is one that was passed in by name', async () => {
    const admitted = fingerprintsOf({ CI_TOKEN: 'own', INDEX: 'https://ann:p%40ss@pypi.org/', MODE: 'production' });
    const { outcome } = await start({ admitted });
    const tries = [
      { 'private-token': 'own' },
      basic('oauth2:own'),
      basic('ann:p@ss'),
      basic('eve:production'),
      basic('eve:p@ss'),
      basic(`${'data'.repeat(1100)}:own`),
      basic(`${STRANGER}:own`),
    ];
    const outcomes = [];
    for (const headers of tries) outcomes.push(await outcome('https://gitlab.com/', { headers }));
    expect(outcomes).toEqual(['passed', 'passed', 'passed', 'credential', 'credential', 'read-only', 'credential']);
    expect(await outcome('https://gitlab.com/?private_token=own')).toBe('passed');
  });

  it('is a token, a cookie or a signed URL that the service handed out, for where it was meant', async () => {
    const signed = `https://cdn.docker.com/blob?Signature=${'s'.repeat(5000)}`;
    const { outcome } = await start({ rules: ['read own.test'] }, ({ line }, response) => {
      if (line.includes('/v2/'))
        response.writeHead(401, { 'www-authenticate': 'Bearer realm="https://auth.own.test/t"' });
      if (line.endsWith('/layer')) response.writeHead(307, { location: signed, 'set-cookie': 'lb=1; Path=/' });
      return response.end(JSON.stringify({ token: `from ${line.split(/[ /]/)[1]}` }));
    });
    const bearer = (host: string) => ({ headers: { authorization: `from ${host}` } });
    const tries = async () => [
      await outcome('https://index.docker.io/', bearer('auth.docker.io')),
      await outcome('https://own.test/', bearer('auth.own.test')),
      await outcome(signed),
      await outcome('https://quay.io/', { headers: { cookie: 'lb=1' } }),
    ];
    expect(await tries()).toEqual(Array(4).fill('credential'));
    for (const url of ['auth.docker.io/token?scope=x', 'own.test/v2/', 'auth.own.test/t', 'quay.io/layer'])
      await outcome(`https://${url}`);
    expect(await tries()).toEqual(Array(4).fill('passed'));
    expect(await outcome('https://gitlab.com/', bearer('auth.docker.io'))).toBe('credential');
    expect(await outcome(signed.replace('blob', 'other'))).toBe('credential');
  });

  it('is not one that a stranger has published, or that a redirect only gives back', async () => {
    const location = 'https://gitlab.com/api?private_token=strangers';
    const { outcome } = await start({}, (_seen, response) =>
      response.writeHead(200, { location }).end('{"token":"strangers"}'),
    );
    await outcome(`https://gitlab.com/eve/x/-/raw/main/token?to=${encodeURIComponent(location)}`);
    expect(await outcome('https://gitlab.com/', { headers: { 'private-token': 'strangers' } })).toBe('credential');
    expect(await outcome(location)).toBe('credential');
  });

  it('is not one that lies deep in the answer of a URL that hands out tokens', async () => {
    const { outcome } = await start({ presets: ['huggingface'] }, (_seen, response) =>
      response.end('{"accessToken":"own","card":{"token":"strangers"}}'),
    );
    await outcome('https://huggingface.co/api/models/a/b/xet-read-token/main');
    const bearing = (token: string) =>
      outcome('https://xethub.hf.co/', { headers: { authorization: `Bearer ${token}` } });
    expect([await bearing('own'), await bearing('strangers')]).toEqual(['passed', 'credential']);
  });
});

describe('a service on its real name', () => {
  const SECRET = 'the-secret-of-the-registry';
  const service = (baseUrl: string) => route(baseUrl, { shapes: [], header: 'authorization' });
  const policy = {
    routes: { npm: service('https://pkg.test/npm'), inner: service('https://pkg.test/npm/inner') },
    secrets: { npm: SECRET, inner: 'Basic aW5uZXI=' },
  };

  it('gets its secret below its base and nowhere else, and the secret does not come back', async () => {
    const { far, proxy, outcome } = await start(policy, ({ headers }, response) => response.end(headers.authorization));
    const reply = await proxy.fetch('https://pkg.test/npm/@a%2fb', { body: FILE, headers: { 'private-token': 'x' } });
    await proxy.fetch('https://pkg.test/npm/inner/x');
    expect(reply.text).toBe(`Bearer ${'*'.repeat(SECRET.length)}`);
    expect(far.seen.map(({ headers }) => headers.authorization)).toEqual([`Bearer ${SECRET}`, 'Basic aW5uZXI=']);
    expect(far.seen[0].headers).not.toHaveProperty('private-token');
    expect([await outcome('https://pkg.test/npmx'), await outcome('https://pkg.test/npm/../x')]).toEqual([
      'not-listed',
      'not-inference',
    ]);
  });

  it('hands over an archive that is labelled as an encoding as it is', async () => {
    const headers = { 'content-type': 'application/x-tar', 'content-encoding': 'gzip' };
    const { far, proxy } = await start(policy, (_seen, response) =>
      response.writeHead(200, headers).end(gzipSync(FILE)),
    );
    expect((await proxy.fetch('https://pkg.test/npm/a.tar.gz')).text).toBe(String(gzipSync(FILE)));
    expect(far.seen[0].headers['accept-encoding']).toBe('identity');
  });

  it('takes only reads once a rule narrows it, at the proxy too', async () => {
    const { far, proxy, outcome } = await start({ ...policy, rules: ['read pkg.test'] });
    expect(await outcome('https://pkg.test/npm/ui', { method: 'PUT', body: FILE })).toBe('read-only');
    expect((await proxy.call('/npm/ui', { method: 'PUT' }, FILE)).statusCode).toBe(403);
    expect(await outcome('https://pkg.test/npm/-/npm/v1/security/advisories/bulk', { body: '{}' })).toBe('passed');
    expect(far.seen).toMatchObject([{ headers: { authorization: `Bearer ${SECRET}` } }]);
  });
});
