import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as toml from 'smol-toml';
import { expect, it } from 'vitest';
import * as yaml from 'yaml';
import { REGISTRIES_DEFAULTS } from '../../../src/config/registries.ts';
import { updateHome } from '../../../src/guest/registries/update-home.ts';
import { homeFiles } from '../../../src/integrations/registries/home-files.ts';
import { scratch } from '../support/files.ts';

const [A, B] = ['https://a.example/x', 'http://b.example:81/y'];
const LOGIN = '//a.example/:_authToken=lea-placeholder\n';

function sandboxHome(files = {}) {
  const home = scratch(files);
  const taken = join(home, 'state/taken.json');
  const update = (registries?: object) => {
    const wanted = registries && homeFiles({ ...REGISTRIES_DEFAULTS, ...registries }, ['https://a.example']);
    return updateHome(home, taken, JSON.stringify(wanted) ?? '');
  };
  return { home, taken, update, read: (name: string) => readFileSync(join(home, name), 'utf8') };
}

it("writes each tool's settings, with a placeholder where it needs a token", () => {
  const { update, read } = sandboxHome();
  const named = { default: A, more: B };
  const scoped = { default: A, '@acme': B };
  expect(update({ npm: scoped, yarn: scoped, pip: named, uv: named, cargo: { default: `sparse+${A}` } })).toEqual([]);
  expect(read('.npmrc')).toBe(`registry=${A}\n@acme:registry=${B}\n${LOGIN}`);
  expect(yaml.parse(read('.yarnrc.yml'))).toEqual({
    npmRegistryServer: A,
    npmScopes: { acme: { npmRegistryServer: B } },
    npmRegistries: { [A]: { npmAuthToken: 'lea-placeholder' } },
    unsafeHttpWhitelist: ['b.example'],
  });
  expect(read('.pip/pip.conf')).toBe(`[global]\nindex-url=${A}\nextra-index-url=${B}\ntrusted-host=b.example\n`);
  expect(toml.parse(read('.config/uv/uv.toml')).index).toEqual([
    { url: A, default: true },
    { name: 'more', url: B },
  ]);
  expect(toml.parse(read('.cargo/config.toml'))).toMatchObject({
    registries: { 'lea-default': { index: `sparse+${A}`, token: 'lea-placeholder' } },
    source: { 'crates-io': { 'replace-with': 'lea-default' } },
  });
});

it("follows the settings, and leaves the sandbox's own as they were", () => {
  const { home, taken, update, read } = sandboxHome({ '.cargo/config.toml': '[build]\njobs = 2\n' });
  update({ npm: { '@a': A, '@b': A }, cargo: { default: A }, uv: { default: A } });
  writeFileSync(join(home, '.npmrc'), `fund=false\n@b:registry=${A}\n`);
  update({ npm: { '@a': A, '@c': B }, cargo: { default: A }, uv: { default: A } });
  expect(read('.npmrc')).toBe(`fund=false\n@a:registry=${A}\n@c:registry=${B}\n${LOGIN}`);
  update();
  expect([read('.npmrc'), read('.cargo/config.toml').trim()]).toEqual(['fund=false\n', '[build]\njobs = 2']);
  expect([taken, join(home, '.config/uv/uv.toml')].filter(existsSync)).toEqual([]);
});

it('names a file that it cannot write, does the others, and will try again', () => {
  const { taken, update, read } = sandboxHome({ '.pip': 'a file' });
  expect(update({ pip: { default: A }, npm: { default: A } })).toEqual([
    expect.stringContaining('~/.pip/pip.conf lacks'),
  ]);
  expect([read('.npmrc'), existsSync(taken)]).toEqual([`registry=${A}\n${LOGIN}`, false]);
});
