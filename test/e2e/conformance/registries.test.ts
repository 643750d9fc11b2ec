import { execFileSync, spawnSync } from 'node:child_process';
import { readFileSync, realpathSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { authority } from '../support/certificates.ts';
import { startRegistries } from '../support/private-registry.ts';
import { npmRegistry, SYSTEM_CERTIFICATES } from '../support/registries.ts';
import { FULL, testEach } from '../support/tiers.ts';
import { DOCKER, EVERYWHERE, ROOT, World, type WorldOptions } from '../support/world.ts';

/** A user of the company's registries. No test gives a client an option for a registry, a login or a certificate. */
async function employee(options: WorldOptions = {}) {
  const company = await startRegistries();
  const world = new World(options);
  const certificates = world.write(join(world.root, 'company.pem'), authority() + SYSTEM_CERTIFICATES);
  world.configure({ caCertificates: [certificates] });
  const atHome = (name: string, text: string) => world.write(join(world.home, name), text);

  async function init() {
    const { code, stdout, stderr } = await world.lea(['init', '--yes']);
    expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
    const written = stdout + readFileSync(join(world.leaHome, 'config.yaml'), 'utf8');
    for (const secret of company.secrets) expect(written).not.toContain(secret);
    return stdout;
  }

  /** Runs a script, and then looks for the token in its output, in every environment and in all that it can write. */
  async function inside(script: string, flags: string[] = []) {
    const whole = `(set -e; ${script}); code=$?; cat /proc/[0-9]*/environ >environ 2>/dev/null; cp -a /tmp tmp; exit $code`;
    const result = await world.lea(['run', '--quiet', ...flags, 'bash', '-c', whole]);
    expect(result.code, result.stdout + result.stderr).toBe(0);
    expect(readFileSync(join(world.workspace, 'environ'), 'utf8')).toContain('LEA_RUN_ID');
    const patterns = company.secrets.flatMap((secret) => ['-e', secret]);
    const found = spawnSync('grep', ['-rlF', '-Dskip', ...patterns, world.workspace, world.state], {
      encoding: 'utf8',
    });
    expect(found).toMatchObject({ status: 1, stdout: '' });
    for (const secret of company.secrets) expect(result.stdout + result.stderr).not.toContain(secret);
    return result.stdout;
  }
  return { ...company, world, atHome, init, inside };
}

/** A program of this machine's that the suite does not install. */
function installed(program: string): string | undefined {
  const path = spawnSync('sh', ['-c', 'command -v "$0"', program], { encoding: 'utf8' }).stdout.trim();
  return path ? realpathSync(path) : undefined;
}

testEach(EVERYWHERE, [DOCKER])(
  'npm ci takes a scope from a private registry on $backend, as $who',
  async ({ backend, user }) => {
    const { world, atHome, init, inside, npm, token, dist, served } = await employee({ backend, user });
    const { url } = await npmRegistry();
    atHome('.npmrc', `registry=${url}\n@acme:registry=https://${npm}/npm/\n//${npm}/npm/:_authToken=${token}\n`);
    const manifest = { name: '@acme/app', version: '1.0.0', dependencies: { '@acme/lib': '1.0.0', ms: '2.1.3' } };
    const packages = {
      '': manifest,
      'node_modules/@acme/lib': { version: '1.0.0', resolved: dist.tarball, integrity: dist.integrity },
      'node_modules/ms': { version: '2.1.3', resolved: new URL('ms/-/ms-2.1.3.tgz', url) },
    };
    world.write('package.json', JSON.stringify(manifest));
    world.write('package-lock.json', JSON.stringify({ lockfileVersion: 3, packages }));

    expect(await init()).toMatch(/registries.npm.@acme +https:.* +~\/.npmrc/);
    const stdout = await inside(`npm ci --no-audit >&2; node -p 'require("@acme/lib"), require("ms")("1s")'
    npm view @acme/lib version
    curl -s -o /dev/null -w '%{http_code}' -X PUT -d {} https://${npm}/npm/@acme%2fapp`);

    expect(stdout).toBe('private code\n1000\n1.0.0\n403');
    expect(served).toEqual(['GET npm /files/lib-1.0.0.tgz', 'GET npm /npm/@acme/lib']);
  },
);

test("a project's own .npmrc wins, publishing needs --write, and a registry that is removed is gone", async () => {
  const { world, atHome, init, inside, npm, token, served } = await employee({ backend: 'bubblewrap' });
  world.env.NPM_TOKEN = token;
  const login = `//${npm}/:_authToken=\${NPM_TOKEN}\n`;
  atHome('.npmrc', `@acme:registry=https://${npm}/old/\n@other:registry=https://${npm}/npm/\n${login}`);
  world.write('.npmrc', `@acme:registry=https://${npm}/npm/\n${login}`);
  world.write('package.json', JSON.stringify({ name: '@acme/app', version: '1.0.0', files: [] }));
  await init();
  expect((await world.lea(['key', 'ls', '--json'])).stdout).toBe('[]\n');

  const script = 'npm config set fund=false; npm view @acme/lib version; npm publish 2>&1 || true';
  expect(await inside(script)).toMatch(/^1\.0\.0\n.*403/s);
  expect(served.join()).not.toContain('PUT');

  expect((await world.lea(['egress', 'allow', npm, '--write', '--here'])).code).toBe(0);
  expect(await init()).toContain('Nothing to add');
  await inside('npm publish');
  expect(served).toContain('PUT npm /npm/@acme/app');

  world.configure({});
  expect(await inside('cat ~/.npmrc')).toBe('fund=false\n');
});

test('pnpm, Yarn 1 and Yarn 4 install from a private scope', FULL, async () => {
  const { world, atHome, init, inside, npm, token } = await employee();
  const { url } = await npmRegistry();
  atHome('.npmrc', `registry=${url}\n@acme:registry=https://${npm}/npm/\n//${npm}/npm/:_authToken=${token}\n`);
  atHome('.yarnrc.yml', `npmScopes:\n  acme:\n    npmRegistryServer: https://${npm}/npm\n    npmAuthToken: ${token}\n`);
  for (const name of ['pnpm', 'classic', 'berry']) world.write(`${name}/package.json`, '{"license":"MIT"}');
  world.write('berry/.yarnrc.yml', `npmScopes: { acme: { npmAlwaysAuth: true } }\nenableTelemetry: false\n`);
  await init();

  const stdout =
    await inside(`npm install --prefix ~/yarns --no-audit --no-bin-links yarn@1.22.22 @yarnpkg/cli-dist@4.19.0 >&2
    classic() { node ~/yarns/node_modules/yarn/bin/yarn.js "$@"; }
    berry() { YARN_HTTPS_PROXY=$HTTPS_PROXY node ~/yarns/node_modules/@yarnpkg/cli-dist/bin/yarn.js "$@"; }
    (cd pnpm; pnpm add @acme/lib >&2; node -e 'require("@acme/lib")')
    (cd classic; classic add @acme/lib >&2; node -e 'require("@acme/lib")')
    (cd berry; berry add @acme/lib >&2; berry node -e 'require("@acme/lib")')`);

  expect(stdout).toBe('private code\n'.repeat(3));
});

test('pip installs from an index whose login is in its URL', async () => {
  const { atHome, init, inside, pypi, token } = await employee();
  atHome('.config/pip/pip.conf', `[global]\nindex-url = https://me:${token}@${pypi}/repo/simple\n`);
  await init();
  expect(await inside('pip install --target site acme >&2; cd site; python3 -c "import acme"')).toBe('private code\n');
});

test('uv installs from an index whose password is in a variable', async ({ skip }) => {
  const uv = installed('uv');
  skip(!uv, 'put uv on PATH to run it');
  const { world, atHome, init, inside, pypi, token } = await employee({ backend: 'bubblewrap' });
  Object.assign(world.env, { UV_INDEX_CORP_USERNAME: 'me', UV_INDEX_CORP_PASSWORD: token });
  atHome('.config/uv/uv.toml', `[[index]]\nname = "corp"\nurl = "https://${pypi}/repo/simple"\ndefault = true\n`);
  world.write('uv', readFileSync(uv), 0o755);
  world.write('pyproject.toml', '[project]\nname = "app"\nversion = "1"\ndependencies = ["acme"]\n');
  await init();
  expect(await inside('./uv run python -c "import acme"')).toBe('private code\n');
});

test('cargo builds with a private registry, and with a mirror of the public one', async ({ skip }) => {
  skip(!installed('rustc'), 'put rustc and cargo on PATH to run it');
  const rust = execFileSync('rustc', ['--print', 'sysroot'], { encoding: 'utf8' }).trim();
  const { world, atHome, init, inside, crates, token } = await employee({ backend: 'bubblewrap', user: ROOT });
  const index = `[registries.corp]\nindex = "sparse+https://${crates}/index/"\n`;
  atHome('.cargo/config.toml', `${index}[source.crates-io]\nreplace-with = "corp"\n`);
  atHome('.cargo/credentials.toml', `[registries.corp]\ntoken = "${token}"\n`);
  for (const [name, dependency] of [
    ['named', '{ version = "1", registry = "corp" }'],
    ['mirrored', '"1"'],
  ]) {
    const head = `[package]\nname = "${name}"\nversion = "1.0.0"\nedition = "2021"\n`;
    world.write(`${name}/Cargo.toml`, `${head}[dependencies]\nacme = ${dependency}\n`);
    world.write(`${name}/src/main.rs`, 'fn main() { println!("{}", acme::WORDS); }');
  }
  await init();

  const script = `PATH=${rust}/bin:$PATH; for name in named mirrored; do (cd $name; cargo run); done`;
  expect(await inside(script, rust === '/usr' ? [] : ['--mount', rust])).toBe('private code\n'.repeat(2));
});
