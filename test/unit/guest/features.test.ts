import { createHash } from 'node:crypto';
import { afterEach, expect, it, vi } from 'vitest';
import { download } from '../../../src/guest/features/download.ts';
import { containerVariables, leftOut, optionVariables } from '../../../src/guest/features/manifest.ts';
import { installationOrder } from '../../../src/guest/features/order.ts';
import { parseReference } from '../../../src/policy/features.ts';

afterEach(() => void vi.unstubAllGlobals());

const feature = (name: string, manifest = {}, needs = []) => ({
  reference: `r.example/f/${name}:1`,
  options: {},
  directory: '',
  manifest,
  needs,
});

it('installs in rounds, and waits only for features that are there', () => {
  const needed = feature('z', { legacyIds: ['old'] });
  const features = [
    feature('a', {}, [needed]),
    feature('b', { installsAfter: ['r.example/f/old'] }),
    feature('c', { installsAfter: ['r.example/f/absent'] }),
    needed,
  ];
  expect(installationOrder(features).map(({ reference }) => reference.at(-3))).toEqual(['c', 'z', 'a', 'b']);
  const circle = [
    feature('a', { installsAfter: ['r.example/f/b'] }),
    feature('b', { installsAfter: ['r.example/f/a'] }),
  ];
  expect(() => installationOrder(circle)).toThrow('wait for each other');
});

it('gives options and containerEnv as the specification has them', () => {
  const options = { version: { default: 'latest' }, '2-fast': { default: true } };
  expect(optionVariables({ options }, { version: '1' })).toEqual({ VERSION: '1', _FAST: 'true' });
  const containerEnv = { ROOT: '/go', PATH: `$ROOT/bin:\${PATH}`, MODE: `\${MODE:-plain}` };
  expect(containerVariables({ containerEnv }, { PATH: '/bin' })).toEqual({
    ROOT: '/go',
    PATH: '/go/bin:/bin',
    MODE: 'plain',
  });
  expect(leftOut({ privileged: false, capAdd: ['SYS_PTRACE'], mounts: [], postStartCommand: 'x' })).toEqual([
    'capAdd',
    'postStartCommand',
  ]);
});

it("takes a registry's token for anybody, and only the archive that its manifest names", async () => {
  const digest = `sha256:${createHash('sha256').update('archive').digest('hex')}`;
  const manifest = JSON.stringify({ layers: [{ mediaType: 'application/vnd.devcontainers.layer.v1+tar', digest }] });
  const challenge = { 'www-authenticate': 'Bearer realm="https://r.example/token",service="r.example"' };
  let blob = 'archive';
  const answer = (url: string, authorization?: string) => {
    if (url === 'https://r.example/token?service=r.example&scope=repository%3Af%2Fgo%3Apull')
      return Response.json({ token: 't' });
    if (authorization !== 'Bearer t') return new Response('', { status: 401, headers: challenge });
    return new Response(url.includes('/manifests/') ? manifest : blob);
  };
  vi.stubGlobal('fetch', async (url, { headers }) =>
    Object.defineProperty(answer(url, headers.authorization), 'url', { value: url }),
  );

  expect(String(await download(parseReference('r.example/f/go:1')))).toBe('archive');
  await expect(download(parseReference(`r.example/f/go@${digest}`))).rejects.toThrow(`is not ${digest}`);
  blob = 'another';
  await expect(download(parseReference('r.example/f/go:1'))).rejects.toThrow(`is not ${digest}`);
});
