import { createServer } from 'node:net';
import { text } from 'node:stream/consumers';
import { expect, it } from 'vitest';
import { startProxy } from '../support/proxy.ts';

const policy = {
  secrets: { github: 'made-up' },
  github: {
    repositories: [
      { name: 'ann/shop', writable: true },
      { name: 'ann/docs', writable: false },
    ],
    protectedBranches: ['main'],
  },
};

const route = (name: string) => `CONNECT lea-proxy:8415 HTTP/1.1\r\nRoute: ${name}\r\n\r\n`;
const http = (line: string, host: string, body = '') =>
  `${line} HTTP/1.1\r\nHost: ${host}\r\nConnection: close\r\nContent-Length: ${body.length}\r\n\r\n${body}`;
const git = (method: string, path: string, body?: string) =>
  http(`${method} http://github.com/${path}`, 'github.com', body);
const gh = (line: string, body?: string, host = 'api.github.com') => route('gh') + http(line, host, body);

function pushTo(branch: string): string {
  const command = `${'1'.repeat(40)} ${'2'.repeat(40)} refs/heads/${branch}\0report-status`;
  return `${(command.length + 4).toString(16).padStart(4, '0')}${command}0000`;
}

async function verdictsOn(request: string, parts = {}): Promise<string[]> {
  const proxy = await startProxy({ policy: { ...policy, ...parts }, upstream: createServer((far) => far.destroy()) });
  await text(proxy.send(request));
  return proxy.verdicts.map((verdict) => `${verdict.type} ${verdict.allowed ? verdict.rule : verdict.code}`);
}

it.each([
  ['a fetch', git('GET', 'ann/docs/info/refs?service=git-upload-pack'), 'github ann/docs'],
  ['a fetch from elsewhere', git('GET', 'bob/x/info/refs?service=git-upload-pack'), 'egress not-listed'],
  ['a push', git('POST', 'ann/shop/git-receive-pack', pushTo('topic')), 'github ann/shop'],
  ['a push to main', git('POST', 'ann/shop/git-receive-pack', pushTo('main')), 'github protected-branch'],
  ['a read-only push', git('POST', 'ann/docs/git-receive-pack', pushTo('topic')), 'github repository'],
  [
    'an upload',
    git('POST', 'ann/docs/info/lfs/objects/batch', '{"operation":"upload","objects":[]}'),
    'github repository',
  ],
  ['a broken batch', git('POST', 'ann/shop/info/lfs/objects/batch', '{'), 'github bad-request'],
  ['a read', gh('GET /repos/ann/shop'), 'github rest'],
  ['a read elsewhere', gh('GET /repos/bob/x'), 'egress not-listed'],
  ['a deletion', gh('DELETE /repos/ann/shop'), 'github github-api'],
  ['another port', gh('GET /', '', 'api.github.com:80'), 'egress bad-host'],
])('gives %s one verdict', async (_name, request, verdict) => {
  expect(await verdictsOn(request)).toEqual([verdict]);
});

it('sends the token nowhere under --model-only', async () => {
  expect(await verdictsOn(gh('GET /repos/ann/shop'), { modelOnly: true })).toEqual(['github model-only']);
});

it('sends nothing without the token to a host that takes only SSH', async () => {
  expect(await verdictsOn(gh('GET /', '', 'forge.test'), { gitSsh: ['forge.test:443'] })).toEqual([
    'egress forge.test:443',
    'egress protocol',
  ]);
});

it('answers a route that it does not have with 404', async () => {
  const proxy = await startProxy({ policy, upstream: createServer() });
  expect(await text(proxy.send(route('ghost')))).toMatch(/^HTTP\/1.1 404 /);
});
