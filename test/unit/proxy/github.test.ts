import { text } from 'node:stream/consumers';
import { expect, it } from 'vitest';
import { fingerprintsOf } from '../../../src/policy/requests/credentials.ts';
import { farSide, startProxy } from '../support/proxy.ts';

const TOKEN = 'made-up-token-of-the-user';
const policy = {
  secrets: { github: TOKEN },
  github: {
    repositories: [
      { name: 'ann/shop', writable: true },
      { name: 'ann/docs', writable: false },
    ],
    protectedBranches: ['main'],
  },
};
const [WEB, API] = ['https://github.com', 'https://api.github.com'];
const OBJECT = { oid: 'a'.repeat(64), size: 4 };
const batch = (operation: string) => ({ body: JSON.stringify({ operation, objects: [OBJECT] }) });

function pushTo(branch: string) {
  const command = `${'1'.repeat(40)} ${'2'.repeat(40)} refs/heads/${branch}\0report-status`;
  return { body: `${(command.length + 4).toString(16).padStart(4, '0')}${command}0000PACK` };
}

async function start(parts = {}, respond?) {
  const far = farSide(respond);
  const proxy = await startProxy({ policy: { ...policy, ...parts }, upstream: far.upstream });
  const verdicts = () => proxy.verdicts.map((one) => `${one.type} ${one.allowed ? one.rule : one.code}`);
  return { far, proxy, verdicts };
}

it.each([
  ['a fetch', `${WEB}/ann/docs/info/refs?service=git-upload-pack`, {}, 'github ann/docs'],
  ['a fetch from elsewhere', `${WEB}/bob/x/info/refs?service=git-upload-pack`, {}, 'github not-listed'],
  ['a page', `${WEB}/ann/shop`, {}, 'egress not-listed'],
  ['a push', `${WEB}/ann/shop/git-receive-pack`, pushTo('topic'), 'github ann/shop'],
  ['a push to main', `${WEB}/ann/shop/git-receive-pack`, pushTo('main'), 'github protected-branch'],
  ['a read-only push', `${WEB}/ann/docs/git-receive-pack`, pushTo('topic'), 'github repository'],
  ['an upload', `${WEB}/ann/docs/info/lfs/objects/batch`, batch('upload'), 'github repository'],
  ['a broken batch', `${WEB}/ann/shop/info/lfs/objects/batch`, { body: '{' }, 'github bad-request'],
  ['a read', `${API}/repos/ann/shop`, {}, 'github rest'],
  ['a read with a token in its query', `${API}/repos/ann/shop?access_token=x`, {}, 'github credential'],
  ['a read elsewhere', `${API}/repos/bob/x`, {}, 'github not-listed'],
  ['a deletion', `${API}/repos/ann/shop`, { method: 'DELETE' }, 'github github-api'],
  ['a withdrawn review', `${API}/repos/ann/shop/pulls/7/requested_reviewers`, { method: 'DELETE' }, 'github rest'],
])('gives %s one verdict, and the token only if it passes', async (_name, url, options, verdict) => {
  const { far, proxy, verdicts } = await start();
  await proxy.fetch(url, options);
  expect(verdicts()).toEqual([verdict]);
  expect(far.seen.map(({ headers }) => 'authorization' in headers)).toEqual(proxy.verdicts[0].allowed ? [true] : []);
});

it('adds no token to plain HTTP', async () => {
  const { proxy, verdicts } = await start();
  await proxy.call('http://github.com/ann/shop/info/refs?service=git-upload-pack', { headers: { host: 'github.com' } });
  expect([verdicts(), proxy.dials]).toEqual([['egress not-listed'], []]);
});

it('sends the token nowhere under --model-only', async () => {
  const { proxy, verdicts } = await start({ modelOnly: true });
  await proxy.fetch(`${API}/repos/ann/shop`);
  expect([verdicts(), proxy.dials]).toEqual([['github model-only'], []]);
});

it('keeps the branch rules where the user has opened the host, and lets other requests go as they are', async () => {
  const { far, proxy } = await start({ allow: ['github.com'] });
  expect((await proxy.fetch(`${WEB}/ann/shop/git-receive-pack`, pushTo('main'))).text).toContain('ng refs/heads/main');
  const query = '{"query":"mutation { deleteRef(input: {}) { clientMutationId } }"}';
  await proxy.fetch(`${API}/graphql`, { body: query, headers: { authorization: 'token other' } });
  expect(far.seen).toMatchObject([{ body: query, headers: { authorization: 'token other' } }]);
});

it("lets git answer a 401 with a token that the user passed in, and otherwise says why lea's was not added", async () => {
  const challenge = (_seen, response) => response.writeHead(401).end();
  const url = `${WEB}/bob/x/info/refs?service=git-upload-pack`;
  const { proxy } = await start({ presets: ['default'] }, challenge);
  expect(await proxy.fetch(url)).toMatchObject({
    status: 403,
    text: expect.stringContaining('lea github allow bob/x'),
  });
  proxy.change({ ...policy, presets: ['default'], admitted: fingerprintsOf({ GH_TOKEN: 'own' }) });
  expect((await proxy.fetch(url)).status).toBe(401);
});

it('passes the exact URLs that GitHub gives for a listed repository, though their hosts are closed', async () => {
  const [upload, artifact] = ['https://bucket.test/o?X-Amz-Signature=abc', 'https://blobs.test/a.zip?sig=a%2Bb'];
  const actions = { upload: { href: upload, header: { Authorization: 'AWS4 Credential=x, Signature=y' } } };
  const { far, proxy } = await start({ presets: ['default'] }, ({ line }, response) => {
    if (line.includes('/batch')) return response.end(JSON.stringify({ objects: [{ ...OBJECT, actions }] }));
    const location = line.includes('/ann/') ? artifact : 'https://elsewhere.test/a.zip';
    return line.endsWith('/zip') && response.writeHead(302, { location }).end();
  });
  const put = { method: 'PUT', body: 'data', headers: actions.upload.header };
  const statuses = (...calls) => Promise.all(calls.map(async (call) => (await proxy.fetch(...call)).status));
  expect(await statuses([upload, put], [artifact])).toEqual([403, 403]);

  await proxy.fetch(`${WEB}/ann/shop.git/info/lfs/objects/batch`, batch('upload'));
  for (const owner of ['ann/shop', 'bob/x']) await proxy.fetch(`${API}/repos/${owner}/actions/artifacts/1/zip`);
  expect(await statuses([upload, put], [artifact])).toEqual([200, 200]);
  expect(far.seen.find(({ line }) => line.startsWith('PUT'))).toMatchObject({ body: 'data' });

  const others = [[`${upload}d`, put], [artifact, put], ['https://blobs.test/b.zip'], ['https://elsewhere.test/a.zip']];
  expect(await statuses(...others, [upload, { ...put, headers: { authorization: 'other' } }])).toEqual(
    Array(5).fill(403),
  );
  proxy.change({ ...policy, deny: ['blobs.test'] });
  expect(await statuses([artifact])).toEqual([403]);
});

it('answers a route that it does not have with 404', async () => {
  const { proxy } = await start();
  expect(await text(proxy.send('CONNECT lea-proxy:8415 HTTP/1.1\r\nRoute: ghost\r\n\r\n'))).toMatch(/^HTTP\/1.1 404 /);
});
