import { existsSync, mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { IMAGE_PYTHON } from '../../../src/sandbox/dependencies/environments.ts';
import { pack, TAR, ZIP } from '../support/private-registry.ts';
import { npmRegistry, SYSTEM_CERTIFICATES } from '../support/registries.ts';
import { CACHE, exec, TESTBED } from '../support/testbed.ts';
import { BACKENDS, IS_FULL_RUN, World } from '../support/world.ts';

const NAMES = ['one', 'two', 'three', 'four'];
const PNPM = /pnpm@[\d.]+/.exec(readFileSync('image/agent/Dockerfile', 'utf8'))?.[0] ?? 'pnpm@12';
const OLD_PNPM = 'pnpm@10.34.10';
const UV = join(TESTBED, 'clients/bin');
const QUIET = 'export YARN_ENABLE_TELEMETRY=0 YARN_ENABLE_IMMUTABLE_INSTALLS=0 UV_OFFLINE=1 PIP_NO_INDEX=1';

/** Installs a package manager once, where every user can read it, and gives its `bin`. */
async function installed(spec: string): Promise<string> {
  const prefix = join(CACHE, 'package-managers', spec.replace(/\W/g, '-'));
  if (!existsSync(prefix)) {
    mkdirSync(join(CACHE, 'package-managers'), { recursive: true });
    const draft = mkdtempSync(`${prefix}.`);
    await exec('npm', ['install', '--global', '--silent', `--prefix=${join(draft, 'it')}`, spec]);
    if (!existsSync(prefix)) renameSync(join(draft, 'it'), prefix);
    rmSync(draft, { recursive: true });
  }
  return join(prefix, 'bin');
}

/** A world with small packages in `packs/`, and the programs in `bin` on both sides. Each side's script must succeed. */
function worldWith(backend: string, bin?: string) {
  const world = new World({ backend, config: { workspace: { mounts: bin ? [join(bin, '..')] : [] } } });
  for (const name of NAMES) {
    const manifest = JSON.stringify({ name, version: '1.0.0' });
    const files = { 'package/package.json': manifest, 'package/index.js': `console.log('${name}')` };
    world.write(`packs/${name}.tgz`, pack(TAR, files));
  }
  const side = (run: (script: string) => ReturnType<World['lea']>) => async (script: string) => {
    const result = await run(`set -e; ${QUIET} PATH=${bin ? `${bin}:` : ''}$PATH P=$PWD/packs; ${script}`);
    expect(result.code, `${script}\n${result.stdout}${result.stderr}`).toBe(0);
    return result.stdout;
  };
  return {
    world,
    host: side((script) => world.onHost(script)),
    inside: side((script) => world.inside(script)),
    task: side((script) => world.lea(['run', '--quiet', '--task', 'try', 'bash', '-c', script])),
  };
}

const MANAGERS = [
  { name: 'npm', add: 'npm install --no-audit' },
  { name: 'pnpm', spec: PNPM, add: 'pnpm add' },
  { name: 'pnpm 10', spec: OLD_PNPM, add: 'pnpm add' },
  { name: 'pnpm 9', spec: 'pnpm@9.15.9', add: 'pnpm add' },
  { name: 'Yarn 1', spec: 'yarn@1.22.22', add: 'yarn add' },
  { name: 'Yarn 4', spec: '@yarnpkg/cli-dist@4.9.2', add: 'yarn add', linker: 'node-modules' },
  { name: 'Yarn 4 with PnP', spec: '@yarnpkg/cli-dist@4.9.2', add: 'yarn add', linker: 'pnp' },
];

const CASES = BACKENDS.flatMap((backend) =>
  MANAGERS.flatMap((manager) =>
    [
      { shape: 'a monorepo', first: 'host' },
      { shape: 'a package', first: 'inside' },
      { shape: 'a package', first: 'host' },
      { shape: 'a monorepo', first: 'inside' },
    ].map((order) => ({ backend, ...manager, ...order })),
  ),
).filter(
  ({ backend, name, shape, first }) =>
    IS_FULL_RUN || `${backend} ${name} ${shape} ${first}` === 'docker pnpm a monorepo host',
);

test.each(CASES)('$name installs by turns in $shape on $backend, $first first', async (one) => {
  const { world, host, inside, task } = worldWith(one.backend, one.spec && (await installed(one.spec)));
  const member = one.shape === 'a monorepo' ? 'packages/app' : '.';
  world.write(`${member}/package.json`, '{ "name": "app", "version": "1.0.0" }');
  if (member !== '.' && one.add === 'pnpm add') {
    world.write('package.json', '{}');
    world.write('pnpm-workspace.yaml', 'packages: [packages/*]\n');
  } else if (member !== '.') world.write('package.json', '{ "private": true, "workspaces": ["packages/*"] }');
  if (one.linker) world.write('.yarnrc.yml', `nodeLinker: ${one.linker}\n`);
  // The sandbox's pnpm learns that it is an old one from the lock file, or from the host's store.
  if (one.name.startsWith('pnpm ')) await host('mkdir -p "$(pnpm store path)"');
  world.write('.gitignore', 'node_modules\n.yarn\n.pnp.*\n');

  const isPnp = one.linker === 'pnp';
  const add = (name: string) => `cd ${member}; ${one.add} ${one.linker ? `${name}@file:` : ''}$P/${name}.tgz >&2`;
  const node = (names: string[]) => `${isPnp ? 'yarn ' : ''}node -e '${names.map((name) => `require("${name}")`)}'`;
  const [first, second] = one.first === 'host' ? [host, inside] : [inside, host];
  // Without node_modules each side has its own downloads, so it fetches what the other has added.
  const fetch = isPnp ? 'yarn install >&2;' : '';

  await first(add('one'));
  expect(await second(`${add('two')}; ${node(['one', 'two'])}`)).toBe('one\ntwo\n');
  expect(await first(`cd ${member}; ${node(['one'])}; ${fetch} ${node(['two'])}`)).toBe('one\ntwo\n');
  await first(add('three'));
  expect(await second(`cd ${member}; ${node(['two'])}; ${fetch} ${node(['three'])}`)).toBe('two\nthree\n');
  if (one.first === 'host')
    expect(await task(`(cd ${member}; ${node(['one'])}); ${add('four')}; ${node(['four'])}`)).toBe('one\nfour\n');
  expect(await host('find . -name .pnpm-store')).toBe('');
});

describe.each(BACKENDS)('on %s', (backend) => {
  const always = test.runIf(IS_FULL_RUN || backend === 'bubblewrap');

  always("a run neither sees the host's pnpm store, nor changes it through node_modules", async () => {
    const { world, host, inside } = worldWith(backend, await installed(PNPM));
    for (const project of ['.', 'web', '../other']) world.write(`${project}/package.json`, '{}');
    const addEverywhere = (name: string) => host(`for d in . web ../other; do (cd $d; pnpm add $P/${name}.tgz); done`);
    const spoil = (name: string) =>
      inside(`for d in . web; do echo 'throw 1' >>$d/node_modules/${name}/index.js; done`);

    await addEverywhere('one');
    expect(await host('stat -c %h node_modules/one/index.js')).toBe('4\n');
    await spoil('one');
    // Now the sandbox is up.
    await addEverywhere('two');
    await spoil('two');

    expect(await host('cd ../other; node -r one -r two -e 0')).toBe('one\ntwo\n');
    expect(await inside(`find ${world.home}/.local/share/pnpm/store -type f`)).toBe('');
  });

  function pythonWorld(isMonorepo: boolean) {
    const made = worldWith(backend, UV);
    const manifest = (name: string) => `[project]\nname = "${name}"\nversion = "1"\nrequires-python = ">=3.9"\n`;
    made.world.write(
      'pyproject.toml',
      manifest('app') + (isMonorepo ? '[tool.uv.workspace]\nmembers = ["lib"]\n' : ''),
    );
    if (isMonorepo) made.world.write('lib/pyproject.toml', manifest('lib'));
    made.world.write('.gitignore', '.venv\n');
    for (const name of NAMES) {
      const files = {
        [`${name}/__init__.py`]: `print("${name}")`,
        [`${name}-1.dist-info/METADATA`]: `Metadata-Version: 2.1\nName: ${name}\nVersion: 1\n`,
        [`${name}-1.dist-info/WHEEL`]: 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n',
        [`${name}-1.dist-info/RECORD`]: '',
      };
      made.world.write(`packs/${name}-1-py3-none-any.whl`, pack(ZIP, files));
    }
    return made;
  }
  const wheel = (name: string) => `$P/${name}-1-py3-none-any.whl`;
  const IN_HOME =
    'mkdir -p ~/python/bin; p=$(realpath /usr/bin/python3); cp $p ~/python/bin; p=~/python/bin/$(basename $p)';

  const pythons = [
    { where: 'in the home', find: IN_HOME, isMonorepo: true },
    { where: 'of the system', find: 'p=/usr/bin/python3', isMonorepo: false },
  ].filter(({ isMonorepo }) => IS_FULL_RUN || isMonorepo === (backend === 'bubblewrap'));

  test.each(pythons)(
    "uv leaves the host's environment, with a Python $where, working",
    async ({ find, isMonorepo }) => {
      const { world, host, inside, task } = pythonWorld(isMonorepo);
      const add = (name: string) => `${isMonorepo ? 'cd lib;' : ''} uv add ${wheel(name)}`;
      await host(`${find}; uv venv --python $p; touch .venv/mine; ${add('one')}`);

      expect(await inside(`${add('two')}; uv run python -c 'import one, two'`)).toBe('one\ntwo\n');

      expect(await host(".venv/bin/python -c 'import one'")).toBe('one\n');
      expect(await host(`${add('three')}; uv run python -c 'import two, three'`)).toBe('two\nthree\n');
      expect(existsSync(join(world.workspace, '.venv/mine'))).toBe(true);
      expect(await inside(".venv/bin/python -c 'import two'")).toBe('two\n');
      if (!IS_FULL_RUN) return;
      const inTask = await task(`.venv/bin/python -c 'import two'; ${add('four')}; uv run python -c 'import four'`);
      expect(inTask).toBe('two\nfour\n');
    },
  );

  always("a run does not change uv's cache through the environment", async () => {
    const { host, inside } = pythonWorld(false);
    await host(`uv add ${wheel('one')}; uv venv ../other; uv pip install --python ../other ${wheel('one')}`);
    expect(await host('stat -c %h .venv/lib/*/site-packages/one/__init__.py')).toBe('3\n');

    await inside("find .venv -path '*/one/__init__.py' -exec sh -c 'echo broken >>$0' {} ';'");

    expect(await host("../other/bin/python -c 'import one'")).toBe('one\n');
  });

  test.runIf(IS_FULL_RUN)('uv installs inside first, and then on the host', async () => {
    const { host, inside } = pythonWorld(false);
    await host('uv lock');
    await inside(`uv add ${wheel('one')}`);
    expect(await host(`uv add ${wheel('two')}; .venv/bin/python -c 'import one, two'`)).toBe('one\ntwo\n');
    expect(await inside(".venv/bin/python -c 'import one'; uv run python -c 'import two'")).toBe('one\ntwo\n');
  });

  test.runIf(IS_FULL_RUN)("python -m venv and pip leave a nested project's environment working", async () => {
    const { world, host, inside } = pythonWorld(false);
    world.write('api/requirements.txt', '');
    const install = (name: string) =>
      `cd api; python3 -m venv --without-pip venv; pip --python venv/bin/python install ${wheel(name)} >&2`;
    await host(install('one'));
    expect(await inside(`${install('two')}; venv/bin/python -c 'import two'`)).toBe('two\n');
    expect(await host("api/venv/bin/python -c 'import one'")).toBe('one\n');
  });
});

test.runIf(IS_FULL_RUN)('the image has the Python that lea takes it to have', async () => {
  expect((await new World().inside('/usr/bin/python3 --version')).stdout).toContain(`Python ${IMAGE_PYTHON}.`);
});

test.runIf(IS_FULL_RUN)("the image's pnpm adds to what an older one made, once the project names that", async () => {
  const [npm, bin] = [await npmRegistry(), await installed(OLD_PNPM)];
  const { world, host, inside } = worldWith('docker');
  world.configure({ egress: { allow: [npm.host] } });
  world.write('package.json', '{}');
  world.write('ca.crt', SYSTEM_CERTIFICATES);
  await host(`${bin}/pnpm add $P/one.tgz`);
  expect((await world.lea(['run', 'true'])).stderr).toContain(`add "packageManager": "${OLD_PNPM}" to package.json`);

  await host(`npm pkg set packageManager=${OLD_PNPM}`);
  await inside(`export NODE_EXTRA_CA_CERTS=$PWD/ca.crt SSL_CERT_FILE=$PWD/ca.crt
    echo registry=${npm.url} >~/.npmrc; pnpm add $P/two.tgz`);

  expect(await host(`${bin}/pnpm add $P/three.tgz >&2; node -r one -r two -r three -e 0`)).toBe('one\ntwo\nthree\n');
});
