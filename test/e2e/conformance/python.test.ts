import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { IMAGE_PYTHON } from '../../../src/sandbox/dependencies/environments.ts';
import { NAMES, worldWith } from '../support/both-sides.ts';
import { pack, ZIP } from '../support/private-registry.ts';
import { TESTBED } from '../support/testbed.ts';
import { FULL, testEach } from '../support/tiers.ts';
import { BACKENDS, World } from '../support/world.ts';

const UV = join(TESTBED, 'clients/bin');

describe.each(BACKENDS)('on %s', (backend) => {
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
  ];

  testEach(pythons, ({ isMonorepo }) => isMonorepo && backend === 'bubblewrap')(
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
      const inTask = await task(`.venv/bin/python -c 'import two'; ${add('four')}; uv run python -c 'import four'`);
      expect(inTask).toBe('two\nfour\n');
    },
  );

  test("a run does not change uv's cache through the environment", FULL, async () => {
    const { host, inside } = pythonWorld(false);
    await host(`uv add ${wheel('one')}; uv venv ../other; uv pip install --python ../other ${wheel('one')}`);
    expect(await host('stat -c %h .venv/lib/*/site-packages/one/__init__.py')).toBe('3\n');

    await inside("find .venv -path '*/one/__init__.py' -exec sh -c 'echo broken >>$0' {} ';'");

    expect(await host("../other/bin/python -c 'import one'")).toBe('one\n');
  });

  test('uv installs inside first, and then on the host', FULL, async () => {
    const { host, inside } = pythonWorld(false);
    await host('uv lock');
    await inside(`uv add ${wheel('one')}`);
    expect(await host(`uv add ${wheel('two')}; .venv/bin/python -c 'import one, two'`)).toBe('one\ntwo\n');
    expect(await inside(".venv/bin/python -c 'import one'; uv run python -c 'import two'")).toBe('one\ntwo\n');
  });

  test("python -m venv and pip leave a nested project's environment working", FULL, async () => {
    const { world, host, inside } = pythonWorld(false);
    world.write('api/requirements.txt', '');
    const install = (name: string) =>
      `cd api; python3 -m venv --without-pip venv; pip --python venv/bin/python install ${wheel(name)} >&2`;
    await host(install('one'));
    expect(await inside(`${install('two')}; venv/bin/python -c 'import two'`)).toBe('two\n');
    expect(await host("api/venv/bin/python -c 'import one'")).toBe('one\n');
  });
});

test('the image has the Python that lea takes it to have', FULL, async () => {
  expect((await new World().inside('/usr/bin/python3 --version')).stdout).toContain(`Python ${IMAGE_PYTHON}.`);
});
