// What a real cluster does not do on demand. test/e2e/kubernetes/cluster.test.ts has the rest.

import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { stringify } from 'yaml';
import { Cluster, Unreachable } from '../../../../src/backends/kubernetes/cluster.ts';
import { refusalOf } from '../../../../src/backends/kubernetes/refusals.ts';
import { causeAndFix } from '../../../../src/errors.ts';
import { scratch } from '../../support/files.ts';

const NEW_KEY = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost -keyout -';
const PEM = execFileSync('openssl', NEW_KEY.split(' '), { encoding: 'utf8', stdio: 'pipe' });
const CERTIFICATE = { 'client-certificate': 'pem', 'client-key': 'pem' };
const PLUGIN = { exec: { apiVersion: 'v1', command: './plugin' } };
const version = (_, response) => response.end('{"gitVersion":"v1"}');
const printing = (status: object) => `cat <<'END'\n${JSON.stringify({ status })}\nEND`;

/** A server that lets in only the holder of `PEM`. */
async function reach(respond, user: object = CERTIFICATE, { plugin = '', authority = 'pem' } = {}) {
  const server = createServer({ key: PEM, cert: PEM, ca: PEM, requestCert: true }, respond);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const home = scratch({ pem: PEM, plugin: `#!/bin/sh\necho >>"$0.calls"\n${plugin}\n` });
  const url = `https://127.0.0.1:${server.address().port}`;
  const config = {
    contexts: [{ name: 'a', context: { cluster: 'a', user: 'a' } }],
    clusters: [
      { name: 'a', cluster: { server: url, 'tls-server-name': 'localhost', 'certificate-authority': authority } },
    ],
    users: [{ name: 'a', user }],
  };
  writeFileSync(join(home, 'config'), stringify(config));
  const address = { kubeconfig: [join(home, 'config')], context: 'a', namespace: 'team' };
  const cluster = new Cluster(address, { env: { PATH: '/usr/bin:/bin' }, paths: { home } });
  return Object.assign(cluster, { calls: () => readFileSync(join(home, 'plugin.calls')).length });
}

test('a client certificate comes from files or from a plugin, which is asked again once it has expired', async () => {
  expect(await (await reach(version)).version()).toBe('v1');
  const plugin = printing({
    clientCertificateData: PEM,
    clientKeyData: PEM,
    expirationTimestamp: '2020-01-01T00:00:00Z',
  });
  const cluster = await reach(version, PLUGIN, { plugin });
  await cluster.version();
  const before = cluster.calls();
  expect(await cluster.version()).toBe('v1');
  expect(cluster.calls()).toBe(before + 1);
});

test.each([
  [PLUGIN, { plugin: 'echo "not logged in" >&2; exit 1' }, /plugin .* ended with 1: not logged in\. .*Log in/],
  [PLUGIN, { plugin: 'echo secret' }, /printed no credential\. /],
  [{ exec: { apiVersion: 'v1', command: 'absent' } }, {}, /names absent, which is no program/],
  [{ 'auth-provider': { name: 'gcp' } }, {}, /auth-provider "gcp"/],
  [{ tokenFile: 'absent' }, {}, /no token in .*absent/],
  [{ ...CERTIFICATE, 'client-key': 'absent' }, {}, /cannot be used: ENOENT/],
  [CERTIFICATE, { authority: '' }, /cannot be used: self.signed certificate/],
])('a login that cannot work gives its cause, and is not worth trying again (%#)', async (user, options, expected) => {
  const error = await (await reach(version, user, options)).version().catch((error) => error);
  expect(causeAndFix(error)).toMatch(expected);
  expect(error).not.toBeInstanceOf(Unreachable);
});

test('a busy server is asked again, though not for ever', async () => {
  let calls = 0;
  const cluster = await reach((request, response) =>
    ++calls === 3 ? version(request, response) : response.writeHead(429, { 'Retry-After': '0.001' }).end(),
  );
  expect(await cluster.version()).toBe('v1');
  await expect(cluster.version()).rejects.toBeInstanceOf(Unreachable);
  expect(calls).toBe(9);
});

test('a request is sent again if its idle connection has been closed', async () => {
  let calls = 0;
  const cluster = await reach((request, response) => (++calls === 2 ? response.destroy() : version(request, response)));
  expect([await cluster.version(), await cluster.version(), calls]).toEqual(['v1', 'v1', 3]);
});

test('a watch that is cut goes on from a new list', async () => {
  let watches = 0;
  const cluster = await reach(({ url }, response) => {
    if (!url.includes('watch=true')) return response.end('{"items":[],"metadata":{"resourceVersion":"1"}}');
    if (++watches === 1) return response.write('{"type":"ADD', () => response.destroy());
    response.write('{"type":"ADDED","object":{"metadata":{"uid":"a"}}}\n');
  });
  await cluster.watch('Pod', {}, (pods) => pods.length === 1, new AbortController().signal);
  expect(watches).toBe(2);
});

test.each([
  [
    403,
    'pods "a" is forbidden: exceeded quota: q, requested: pods=1',
    /over its quota.*exceeded quota: q.*Drop the tasks/,
  ],
  [403, 'pods "a" is forbidden: pod rejected: RuntimeClass "x" not found', /has no RuntimeClass "x".*`runtime`/],
  [403, 'maximum cpu usage per Container is 1, but limit is 2', /refused: maximum cpu.*LimitRange/],
  [404, 'namespaces "team" not found', /no namespace team.*kubernetes.namespace/],
  [400, 'admission webhook "w" denied the request:\n\x1b[2J', /denied the request: \\u\{1b\}.*administrator/],
])('a refusal gives the cause and the fix (%#)', (status, message, expected) => {
  const refusal = refusalOf(status, JSON.stringify({ message }), { context: 'a', namespace: 'team' });
  expect(causeAndFix(refusal)).toMatch(expected);
});
