import { execFileSync, spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { startGitHub } from '../support/github.ts';
import { sendJson, startInternet } from '../support/internet.ts';
import { FULL } from '../support/tiers.ts';
import { World } from '../support/world.ts';

// Real clients with the default settings. Each name leads to a server of the test's own.

async function output(world: World, script: string, options?) {
  const { code, stdout, stderr } = await world.lea(['run', 'bash', '-ec', script], options);
  expect(code, stdout + stderr).toBe(0);
  expect(stderr).not.toContain('refused');
  return stdout;
}

test.each([0, 2])('git clones, deepens and fetches in version %d of its protocol, with no token', async (version) => {
  const hub = await startGitHub();
  hub.git('other/public', 'config', 'uploadpack.allowFilter', 'true');
  const world = new World({ config: hub.config });
  const script = `git config --global protocol.version ${version}; cd /tmp
    git clone -q --depth 1 --filter=blob:none https://github.com/other/public; cd public
    git fetch -q --shallow-since=2001-01-01; git fetch -q --tags origin main; git log --format=%s`;
  expect(await output(world, script)).toBe('second\nfirst\n');
});

test('npm and pnpm audit, and npm cannot publish', async () => {
  const internet = await startInternet((_call, response) => sendJson(response, {}));
  const world = new World({ config: internet.config });
  const dependencies = { ms: '2.1.3' };
  world.write('package.json', JSON.stringify({ name: 'shop', version: '1.0.0', dependencies }));
  const packages = { '': { dependencies }, 'node_modules/ms': { version: '2.1.3' } };
  world.write('package-lock.json', JSON.stringify({ lockfileVersion: 3, packages }));
  world.write(
    'pnpm-lock.yaml',
    `lockfileVersion: '9.0'\nimporters: { .: { dependencies: { ms: { specifier: 2.1.3, version: 2.1.3 } } } }
packages: { ms@2.1.3: { resolution: { integrity: sha512-AAAA } } }\nsnapshots: { ms@2.1.3: {} }\n`,
  );
  world.write('.npmrc', 'registry=https://own.npmjs.org/\nupdate-notifier=false\n');

  await output(world, 'npm audit; pnpm audit');
  const audits = internet.seen.filter(({ method }) => method === 'POST');
  expect(audits.map(({ body }) => body)).toEqual(Array(2).fill('{"ms":["2.1.3"]}'));

  const { stderr } = await world.inside('npm publish --//own.npmjs.org/:_authToken=made-up');
  expect(stderr).toContain('lea egress allow own.npmjs.org --write');
  expect(internet.lines().join()).not.toContain('PUT');
});

test('Go downloads a module', async ({ skip }) => {
  const root = spawnSync('go', ['env', 'GOROOT'], { encoding: 'utf8' }).stdout?.trim();
  skip(!root, 'put go on PATH to run it');
  const files = new Map();
  const internet = await startInternet(({ url }, response) =>
    response.writeHead(files.has(url) ? 200 : 404).end(files.get(url)),
  );
  const world = new World({ backend: 'bubblewrap', config: internet.config });
  const manifest = 'module example.org/greet\n';
  const source = dirname(world.write(join(world.root, 'example.org/greet@v1.0.0/go.mod'), manifest));
  execFileSync(
    'python3',
    [
      '-c',
      'import sys, zipfile; zipfile.ZipFile("greet.zip", "w").write(sys.argv[1])',
      'example.org/greet@v1.0.0/go.mod',
    ],
    { cwd: join(source, '../..') },
  );
  const served = { info: '{"Version":"v1.0.0"}', mod: manifest, zip: readFileSync(join(world.root, 'greet.zip')) };
  for (const [ending, content] of Object.entries(served))
    files.set(`/cached-only/example.org/greet/@v/v1.0.0.${ending}`, content);
  world.write('go', readFileSync(join(root, 'bin/go')), 0o755);

  const script =
    'GOROOT=/tmp GOPROXY=https://proxy.golang.org GOSUMDB=off ./go mod download -json example.org/greet@v1.0.0';
  expect(JSON.parse(await output(world, script)).Sum).toMatch(/^h1:/);
  expect(internet.seen.at(-1)).toMatchObject({ host: 'proxy.golang.org', httpVersion: '2.0' });
});

test('node-gyp gets its headers, and compiles an addon', FULL, async () => {
  const internet = await startInternet(({ url }, response) =>
    response.end(readFileSync(join(world.workspace, url.split('/').at(-1)))),
  );
  const world = new World({ config: internet.config });
  world.write('binding.gyp', '{ "targets": [{ "target_name": "addon", "sources": ["addon.c"] }] }');
  world.write('addon.c', '#include <node_api.h>\nNAPI_MODULE_INIT() { return exports; }\n');
  world.write('package.json', '{}');
  const script = `name=node-$(node -v)-headers.tar.gz
    tar -czf $name -C "$(node -p 'path.resolve(process.execPath, "../..")')" ./include/node; sha256sum $name >SHASUMS256.txt
    CC=gcc CXX=g++ npm install --silent --offline --no-audit --no-update-notifier; node -p 'require("./build/Release/addon.node")'`;
  expect(await output(world, script)).toMatch(/\{\}\n$/);
  expect(internet.lines()[0]).toMatch(/^GET nodejs\.org\/.*headers\.tar\.gz$/);
});
