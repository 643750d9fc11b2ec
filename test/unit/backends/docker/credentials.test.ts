import { join } from 'node:path';
import { expect, it } from 'vitest';
import { findLogin } from '../../../../src/backends/docker/credentials.ts';
import { findPaths } from '../../../../src/config/paths.ts';
import { scratch } from '../../support/files.ts';

const auth = Buffer.from('ann:made:up').toString('base64');
const HELPERS = {
  'bin/docker-credential-echo': `#!/bin/sh\nread -r at; echo '{"Username":"bo","Secret":"'$at'"}'`,
  'bin/docker-credential-token': `#!/bin/sh\necho '{"Username":"<token>","Secret":"made-up"}'`,
  'bin/docker-credential-empty': '#!/bin/sh\necho credentials not found in native keychain; exit 1',
  'bin/docker-credential-locked': '#!/bin/sh\necho the keychain is locked; exit 1',
};

function loginFor(image: string, config: object | string, isHostile = false) {
  const text = typeof config === 'string' ? config : JSON.stringify(config);
  const home = scratch({ '.docker/config.json': text, ...HELPERS });
  const env = { HOME: home, PATH: join(home, 'bin') };
  return findLogin(
    image,
    { env, paths: findPaths(env, '/'), report: { note() {}, warn() {} } },
    isHostile ? [home] : [],
  );
}

it.each([
  [{ auths: { 'r.example': { auth } } }, { username: 'ann', password: 'made:up' }],
  [{ auths: { 'https://r.example/v1/': { auth } } }, { username: 'ann', password: 'made:up' }],
  [{ auths: { 'r.example:444': { auth }, 'r.example.org': { auth } } }, {}],
  [{ credsStore: 'token' }, { identitytoken: 'made-up' }],
  [{ credsStore: 'empty' }, {}],
  [
    { credsStore: 'token', credHelpers: { 'r.example': 'echo' } },
    { username: 'bo', password: 'r.example' },
  ],
])('finds the login that Docker would, with %j', async (config, login) => {
  expect(await loginFor('r.example/team/lea-agent:1', config)).toEqual({ serveraddress: 'r.example', ...login });
});

it("gives Docker Hub's login to a name without a host, and to no other", async () => {
  const config = { auths: { 'https://index.docker.io/v1/': { auth } } };
  expect((await loginFor('team/lea-agent:1', config)).username).toBe('ann');
  expect((await loginFor('localhost/lea-agent:1', config)).username).toBeUndefined();
});

it('says why there is no login, and runs no helper that a sandbox can write', async () => {
  await expect(loginFor('r.example/a:1', '{')).rejects.toThrow('config.json is damaged');
  await expect(loginFor('r.example/a:1', { credsStore: 'locked' })).rejects.toThrow('the keychain is locked');
  await expect(loginFor('r.example/a:1', { credsStore: 'echo' }, true)).rejects.toThrow('was not found');
});
