import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { resolveCredentials } from '../../../src/config/credentials.ts';
import { findPaths } from '../../../src/config/paths.ts';
import { saveRegistries } from '../../../src/integrations/registries/save.ts';
import { surveyRegistries } from '../../../src/integrations/registries/survey.ts';
import { currentCredentials } from '../../../src/sandbox/keys.ts';
import { describeLaunch } from '../../../src/sandbox/resolve.ts';
import { findTarget } from '../../../src/sandbox/target.ts';
import { SecretStore } from '../../../src/secrets/store.ts';
import { scratch } from '../support/files.ts';
import { settingsFrom } from '../support/settings.ts';

const TOKEN = 'made-up-s3cret-token';
const CONFIG = '.config/lea/config.yaml';
const NPMRC = `@acme:registry=https://npm.example/\n//npm.example/:_authToken=${TOKEN}\n`;
const basic = (pair: string) => `Basic ${btoa(pair)}`;
const reference = (name: string) => `\${${name}}`;

function user(files: Record<string, string | Buffer>, variables = {}) {
  const home = scratch({ [CONFIG]: '', 'shop/': '', 'blog/': '', 'bin/bwrap': '#!', ...files });
  const env = { HOME: home, PATH: join(home, 'bin'), LEA_BACKEND: 'bubblewrap', ...variables };
  const paths = findPaths(env, home);
  const addressesOf = async (host: string) => {
    if (host.startsWith('unknown.')) return [];
    return [host.endsWith('.corp.example') ? '10.0.0.1' : /^[\d.]+$/.test(host) ? host : '203.0.113.1'];
  };

  /** Saves what is offered, and gives the outcome as a launch would see it. */
  async function init(workspace = 'shop') {
    const caller = { env, paths, cwd: join(home, workspace), report: { note() {}, warn() {} } };
    const launch = () => describeLaunch(caller, findTarget(caller, {}));
    const { additions, warnings } = await surveyRegistries(caller, launch(), addressesOf);
    await saveRegistries(caller, {}, additions);
    const text = readFileSync(paths.configFile, 'utf8');
    expect(text + warnings.join()).not.toContain('s3cret');
    const { resolved } = launch();
    const { routes, secrets } = currentCredentials(paths, resolveCredentials(resolved, env));
    const sent = Object.keys(resolved.settings.services).map((name) => [routes[name].baseUrl, secrets[name]]);
    return { ...resolved.settings, additions, warnings, text, sent: Object.fromEntries(sent) };
  }
  return { home, init, store: new SecretStore(paths.state) };
}

it("saves a scope in the workspace's section and its token in the store, once", async () => {
  const { home, init, store } = user({ '.npmrc': NPMRC.replaceAll('npm.', 'npm.corp.'), [CONFIG]: '# mine\n' });
  const { text } = await init();
  expect(text).toMatch(/^# mine\n/);
  expect(parse(text).workspaces).toEqual({
    [join(home, 'shop')]: {
      egress: { internalHosts: { add: ['npm.corp.example'] }, rules: { add: ['read npm.corp.example'] } },
      services: { 'npm-corp-example': { baseUrl: 'https://npm.corp.example' } },
      registries: { npm: { '@acme': 'https://npm.corp.example/' } },
    },
  });
  expect([...store.read()]).toEqual([['npm-corp-example', TOKEN]]);
  expect(await init()).toMatchObject({ additions: [], warnings: [] });
});

describe('finds', () => {
  const HOST = 'https://r.example';
  const cargoIndex = `[registries.my-corp]\nindex = "sparse+${HOST}/index/"\n`;

  it.each([
    ['a token alone', { '.npmrc': `//r.example/npm/:_authToken="${TOKEN}"\n; mine` }, {}, {}, TOKEN],
    ['_auth', { '.npmrc': `//r.example/:_auth=${btoa(`me:${TOKEN}`)}` }, {}, {}, basic(`me:${TOKEN}`)],
    [
      'username and _password',
      { '.npmrc': `//r.example/:username=me\n//r.example/:_password=${btoa(TOKEN)}` },
      {},
      {},
      basic(`me:${TOKEN}`),
    ],
    [
      'an old general token',
      { '.npmrc': `registry=${HOST}\n_authToken=${TOKEN}` },
      {},
      { npm: { default: HOST } },
      TOKEN,
    ],
    [
      'a file that Windows saved',
      { '.npmrc': Buffer.from(`\ufeff@a.b:registry = ${HOST} \r\n//r.example/:_authToken=${TOKEN}\r\n`, 'utf16le') },
      {},
      { npm: { '@a.b': HOST } },
      TOKEN,
    ],
    [
      "npm's variables",
      { other: `registry=https://hidden.example\n//r.example/:_authToken=${TOKEN}`, '.npmrc': NPMRC },
      { NPM_CONFIG_USERCONFIG: '~/other', NPM_CONFIG_REGISTRY: HOST },
      { npm: { default: HOST } },
      TOKEN,
    ],
    [
      'Yarn 1',
      { '.yarnrc': `# yarn\n"@acme:registry" "${HOST}"\nregistry ${HOST}/a\n` },
      {},
      { npm: { '@acme': HOST, default: `${HOST}/a` } },
      undefined,
    ],
    [
      "a Yarn scope with its registry's login",
      {
        '.yarnrc.yml': `npmScopes: { acme: { npmRegistryServer: "${HOST}" } }\nnpmRegistries: { //r.example/: { npmAuthIdent: "me:${TOKEN}" } }`,
      },
      {},
      { yarn: { '@acme': HOST } },
      basic(`me:${TOKEN}`),
    ],
    [
      "Yarn's general login",
      { '.yarnrc.yml': `npmRegistryServer: ${HOST}\nnpmAuthToken: "${reference(`UNSET:-${TOKEN}`)}"` },
      {},
      { yarn: { default: HOST } },
      TOKEN,
    ],
    [
      'a Yarn registry that only projects name',
      { '.yarnrc.yml': `npmRegistries: { "${HOST}/npm": { npmAuthToken: ${TOKEN} } }` },
      {},
      { yarn: { 'r-example-1': `${HOST}/npm` } },
      TOKEN,
    ],
    [
      "pip's indexes, over several lines",
      {
        '.pip/pip.conf': `[global]\nindex_url: https://me%40x:${TOKEN}%2F@r.example/simple\nextra-index-url =\n  ${HOST}/a\n# no\n  ${HOST}/b\ntimeout = 1`,
      },
      {},
      { pip: { default: `${HOST}/simple`, 'extra-1': `${HOST}/a`, 'extra-2': `${HOST}/b` } },
      basic(`me@x:${TOKEN}/`),
    ],
    [
      'PIP_INDEX_URL before the file, with a token as the name',
      { '.config/pip/pip.conf': '[global]\nindex-url = https://hidden.example' },
      { PIP_INDEX_URL: `https://${TOKEN}@r.example/simple` },
      { pip: { default: `${HOST}/simple` } },
      basic(`${TOKEN}:`),
    ],
    [
      "an index's own entry in .netrc, and no other",
      {
        '.netrc': `machine other.example login a password b\nmachine r.example\n login default\n password "${TOKEN} x"\ndefault login c password d`,
      },
      { PIP_INDEX_URL: HOST },
      { pip: { default: HOST } },
      basic(`default:${TOKEN} x`),
    ],
    [
      "uv's indexes",
      {
        '.config/uv/uv.toml': `[[index]]\nname = "b"\nurl = "https://me:${TOKEN}@r.example/b"\n[[index]]\nurl = "${HOST}/c"\nexplicit = true`,
      },
      { UV_DEFAULT_INDEX: `${HOST}/a` },
      { uv: { default: `${HOST}/a`, b: `${HOST}/b` } },
      basic(`me:${TOKEN}`),
    ],
    [
      "cargo's registry and mirror",
      {
        '.cargo/config.toml': `${cargoIndex}[source]\ncrates-io.replace-with = "m"\nm.registry = "sparse+${HOST}/m/"`,
        '.cargo/credentials.toml': `[registry]\ntoken = "for-publishing"\n[registries.my-corp]\ntoken = "${TOKEN}"`,
      },
      {},
      { cargo: { 'my-corp': `sparse+${HOST}/index/`, default: `sparse+${HOST}/m/` } },
      TOKEN,
    ],
  ])('%s', async (_name, files, variables, registries, secret) => {
    const found = await user(files, variables).init();
    expect(found.warnings).toEqual([]);
    expect(found.registries).toEqual({ npm: {}, yarn: {}, pip: {}, uv: {}, cargo: {}, ...registries });
    expect(found.sent).toEqual(secret ? { [HOST]: secret } : {});
    expect(found.egress.rules).toEqual(['read r.example']);
  });

  it.each([
    [{ '.npmrc': `//r.example/:_authToken=${reference('T')}` }, { secret: '$T' }, TOKEN],
    [{ '.npmrc': `//r.example/:_auth=${reference('T?')}` }, { secret: 'Basic $T' }, `Basic ${TOKEN}`],
    [
      { '.yarnrc.yml': `npmRegistryServer: ${HOST}\nnpmAuthIdent: "m$e:${reference('T')}"` },
      { secret: '$T', username: 'm$$e' },
      basic(`m$e:${TOKEN}`),
    ],
    [{ '.cargo/config.toml': cargoIndex }, { secret: '$CARGO_REGISTRIES_MY_CORP_TOKEN', bearer: false }, TOKEN],
  ])('a reference in %j, and keeps it one', async (files, service, secret) => {
    const { init, store } = user(files, {
      T: TOKEN,
      ...(service.bearer === false && { [service.secret.slice(1)]: TOKEN }),
    });
    expect(await init()).toMatchObject({ services: { 'r-example': service }, sent: { [HOST]: secret } });
    expect(store.list()).toEqual([]);
  });
});

describe('a token goes', () => {
  it('only to its own path where the host has several', async () => {
    const files = { '.npmrc': '//r.example/a/:_authToken=one\n//r.example/:_authToken=two' };
    const { sent } = await user(files, { PIP_INDEX_URL: 'https://me:three@r.example/simple/' }).init();
    expect(sent).toEqual({
      'https://r.example/a': 'one',
      'https://r.example': 'two',
      'https://r.example/simple': basic('me:three'),
    });
  });

  it("not to the rest of GitLab's API", async () => {
    const { sent } = await user(
      {},
      { PIP_INDEX_URL: 'https://me:x@git.example/api/v4/projects/7/packages/pypi/simple' },
    ).init();
    expect(Object.keys(sent)).toEqual(['https://git.example/api/v4/projects/7/packages/pypi']);
  });

  it('over plain HTTP to an internal host, on its port', async () => {
    const npmrc = 'registry=http://npm.corp.example:4873\n//npm.corp.example:4873/:_authToken=x';
    expect(await user({ '.npmrc': npmrc }).init()).toMatchObject({
      sent: { 'http://npm.corp.example:4873': 'x' },
      egress: { internalHosts: ['npm.corp.example:4873'], rules: ['read npm.corp.example:4873'] },
    });
  });
});

describe('the workspace chooses nothing', () => {
  it.each([
    ['by its own settings', {}, {}, []],
    ['through a link', { '.npmrc': '-> shop/.npmrc' }, {}, [expect.stringContaining('a sandbox can write')]],
    ['through a variable', {}, { NPM_CONFIG_USERCONFIG: '.npmrc' }, [expect.stringContaining('a sandbox can write')]],
    ['through npx', {}, { npm_execpath: '/npm', npm_config_registry: 'https://npm.example' }, []],
    [
      "as the only one to name a cargo token's index",
      { '.cargo/credentials.toml': `[registries.corp]\ntoken = "${TOKEN}"` },
      {},
      [expect.stringContaining('the token for corp is left out')],
    ],
  ])('%s', async (_name, files, variables, warnings) => {
    const project = {
      'shop/.npmrc': NPMRC,
      'shop/.cargo/config.toml': 'registries.corp.index = "sparse+https://a.example/"',
    };
    expect(await user({ ...project, ...files }, variables).init()).toMatchObject({ additions: [], warnings });
  });
});

it.each([
  [{ '.npmrc': `//r.example/:_authToken=${reference('T')}` }, 'it needs T; export that'],
  [{ '.npmrc': `//r.example/:_authToken=${TOKEN}é` }, 'not ASCII'],
  [{ '.npmrc': `registry=https://r.example/?key=${TOKEN}` }, 'seems to hold a token'],
  [{ '.npmrc': 'registry=https://r.example/aBs3cretXyZ01qRsTuv/npm' }, 'seems to hold a token'],
  [{ '.npmrc': `registry=https://me:12/${TOKEN}@r.example` }, 'is not https://'],
  [{ '.npmrc': `registry=r.example/${TOKEN}` }, 'is not https://'],
  [{ '.npmrc': 'registry=http://localhost:4873' }, '--host-port 4873'],
  [{ '.npmrc': 'registry=http://203.0.113.5' }, 'by name'],
  [{ '.npmrc': NPMRC, [CONFIG]: 'egress: { deny: [npm.example] }' }, 'egress.deny has npm.example'],
  [{ '.npmrc/': '' }, 'cannot be read (EISDIR)'],
  [{ '.yarnrc.yml': `a: b\nnpmAuthToken: ${TOKEN}: [` }, '~/.yarnrc.yml is left out: it cannot be parsed at line 2'],
  [{ '.yarnrc.yml': `npmAuthToken: ${TOKEN}` }, 'no registry is named for it'],
  [{ '.cargo/credentials.toml': `\ntoken = ${TOKEN}` }, 'cannot be parsed at line 2'],
])('leaves %j out, and says why without the secret', async (files, why) => {
  expect(await user(files).init()).toMatchObject({ additions: [], warnings: [expect.stringContaining(why)] });
});

it.each([
  [{ '.npmrc': `registry=http://r.example\n_authToken=${TOKEN}` }, 'plain HTTP'],
  [{ '.cargo/config': `[registries.a]\nindex = "https://git.example/index"\ntoken = "${TOKEN}"` }, 'a git repository'],
])('saves no token for %j', async (files, why) => {
  const { sent, warnings } = await user(files).init();
  expect([sent, warnings]).toEqual([{}, [expect.stringContaining(why)]]);
});

it('saves a host that cannot be looked up, and says what may be missing', async () => {
  const { registries, warnings } = await user({ '.npmrc': 'registry=https://unknown.example' }).init();
  expect([registries.npm, warnings]).toEqual([
    { default: 'https://unknown.example' },
    [expect.stringContaining('private network')],
  ]);
});

it("offers nothing for a tool's public registry", async () => {
  expect(await user({}, { PIP_INDEX_URL: 'https://pypi.org/simple' }).init()).toMatchObject({
    additions: [],
    warnings: [],
  });
});

it("keeps the user's own service, address and lifted rule", async () => {
  const mine =
    'services: { mine: { baseUrl: https://npm.example/a, secret: x } }\nregistries: { npm: { "@acme": https://b.example } }';
  expect(await user({ '.npmrc': NPMRC, [CONFIG]: mine }).init()).toMatchObject({
    additions: [],
    warnings: [expect.stringContaining('lea keeps https://b.example')],
  });
});

it('shares a stored token between workspaces, and replaces it only once it is removed', async () => {
  const { home, init, store } = user({ '.npmrc': NPMRC });
  await init();
  expect(Object.keys((await init('blog')).services)).toEqual(['npm-example']);
  writeFileSync(join(home, '.npmrc'), NPMRC.replace(TOKEN, 'newer'));
  expect(await init()).toMatchObject({ additions: [], warnings: [expect.stringContaining('lea key rm npm-example')] });
  await store.remove('npm-example');
  expect((await init()).sent).toEqual({ 'https://npm.example': 'newer' });
});

it("never takes the name of a provider, or of another workspace's service", async () => {
  const other = 'workspaces: { ~/blog: { services: { npm-example: { baseUrl: https://other.example } } } }';
  const { services } = await user({ '.npmrc': `${NPMRC}//zai.openai/:_authToken=x`, [CONFIG]: other }).init();
  expect(Object.keys(services)).toEqual(['npm-example-2', 'zai-openai-2']);
});

it.each([
  [`{ pip: { default: "https://me:${TOKEN}@r.example" } }`, /registries.pip.default: expected https.*no login/],
  ['{ npm: { acme: https://r.example } }', /expected default, or a scope/],
])('refuses the setting %s', (registries, message) => {
  expect(() => settingsFrom({ yaml: `registries: ${registries}` })).toThrow(message);
});
