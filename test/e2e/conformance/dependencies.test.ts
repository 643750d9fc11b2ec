import { join } from 'node:path';
import { expect, test } from 'vitest';
import { worldWith } from '../support/both-sides.ts';
import { installed, PNPM } from '../support/package-managers.ts';
import { npmRegistry, SYSTEM_CERTIFICATES } from '../support/registries.ts';
import { describeEach, FULL, testEach } from '../support/tiers.ts';
import { BACKENDS } from '../support/world.ts';

const OLD_PNPM = 'pnpm@10.28.0';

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
    ].map((order) => ({ backend, ...manager, ...order })),
  ),
);

testEach(CASES, ({ backend, name, first }) => backend === 'docker' && name === 'pnpm' && first === 'host')(
  '$name installs by turns in $shape on $backend, $first first',
  { timeout: 300_000 },
  async (one) => {
    const { world, host, inside, task } = worldWith(one.backend, one.spec && (await installed(one.spec)));
    const member = one.shape === 'a monorepo' ? 'packages/app' : '.';
    world.write(`${member}/package.json`, '{ "name": "app", "version": "1.0.0" }');
    if (member !== '.' && one.add === 'pnpm add') {
      world.write('package.json', '{}');
      world.write('pnpm-workspace.yaml', 'packages: [packages/*]\n');
    } else if (member !== '.') world.write('package.json', '{ "private": true, "workspaces": ["packages/*"] }');
    // With an empty cache, Yarn 1 looks for an archive from the member, by its path from the root.
    if (one.name === 'Yarn 1' && member !== '.') await host(`ln -s ../../packs ${member}`);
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
  },
);

describeEach(BACKENDS, ['bubblewrap'])('on %s', (backend) => {
  test("a run neither sees the host's pnpm store, nor changes it through node_modules", async () => {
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

  test('what the host installs during a run is parted from its store, wherever that is', async () => {
    const { world, host, inside } = worldWith(backend, await installed(PNPM));
    for (const project of ['a/b/c/d/web', '../other']) world.write(`${project}/package.json`, '{}');
    world.write('tools/any-name/pyvenv.cfg', '');
    world.write('vendor/one-1.0.dist-info/RECORD', '');
    world.write('../cached.py', 'cached\n');
    const files =
      'a/b/c/d/web/node_modules/one/index.js tools/any-name/lib/python3.9/site-packages/one/one.py vendor/one.py';
    const running = inside(`touch started; until [ -e installed ]; do sleep 0.05; done
      for i in $(seq 200); do [ "$(stat -c %h ${files} | sort -u)" = 1 ] && break; sleep 0.05; done
      for file in ${files}; do echo 'throw 1' >>$file; done`);

    await host(`until [ -e started ]; do sleep 0.05; done
      for d in ../other a/b/c/d/web; do (cd $d; pnpm add $P/one.tgz); done
      d=tools/any-name/lib/python3.9/site-packages/one; mkdir -p $d; ln ../cached.py $d/one.py
      ln ../cached.py vendor/one.py; touch installed`);
    await running;

    expect(await host('cd ../other; node -r one -e 0; cat ../cached.py')).toBe('one\ncached\n');
  });

  test('a private directory stays private when the host makes it anew during a run', async () => {
    const { world, host, inside } = worldWith(backend);
    world.configure({ workspace: { private: ['api/.venv'] } });
    world.write('api/.venv/old', '');
    const running = inside(`touch api/.venv/own started; until [ -e made ]; do sleep 0.05; done
      for i in $(seq 200); do [ -e api/.venv/own ] && break; sleep 0.05; done; touch api/.venv/more; ls api/.venv`);

    await host(`until [ -e started ]; do sleep 0.05; done
      rm -r api/.venv; mkdir api/.venv; touch api/.venv/new made`);

    expect(await running).toBe('more\nown\n');
    expect(await host('ls api/.venv')).toBe('new\n');
    expect(await inside('ls api/.venv')).toBe('more\nown\n');
  });
});

test.each(['host', 'inside'])("the sandbox gets the host's old pnpm, %s first", FULL, async (side) => {
  const [npm, bin] = [await npmRegistry(), await installed(OLD_PNPM)];
  const { world, host, inside } = worldWith('docker');
  const caCertificates = [world.write(join(world.root, 'system.pem'), SYSTEM_CERTIFICATES)];
  world.configure({ caCertificates, egress: { allow: [npm.host] }, registries: { npm: { default: npm.url } } });
  world.write('package.json', '{}');
  await host(`mkdir -p "$(${bin}/pnpm store path)"`);

  if (side === 'host') await host(`${bin}/pnpm add $P/one.tgz`);
  else await inside('pnpm add $P/one.tgz');
  await inside('pnpm add $P/two.tgz');

  expect(await host(`${bin}/pnpm add $P/three.tgz >&2; node -r one -r two -r three -e 0`)).toBe('one\ntwo\nthree\n');
});
