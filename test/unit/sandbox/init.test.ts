import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { parse } from 'yaml';
import { loadSettings } from '../../../src/config/load.ts';
import { findPaths } from '../../../src/config/paths.ts';
import { saveNeeds } from '../../../src/sandbox/init.ts';
import { unmetNeeds } from '../../../src/sandbox/needs.ts';
import { findTarget } from '../../../src/sandbox/target.ts';
import { scratch } from '../support/files.ts';

function project(yaml: string, variables = {}) {
  const home = scratch({
    '.config/lea/config.yaml': yaml,
    'shop/Cargo.lock': '',
    'shop/compose.yaml': 'services: { db: { ports: ["5432:5432"] } }',
  });
  const env = { HOME: home, ...variables };
  const paths = findPaths(env, home);
  const caller = { env, paths, cwd: join(home, 'shop'), report: { note() {}, warn() {} } };
  const { place, overrides } = findTarget(caller, {});
  const unmet = (name = 'docker') =>
    unmetNeeds(paths, {
      place,
      overrides,
      resolved: loadSettings(paths, overrides, place),
      choice: { name, endpoint: '' },
    });
  return { unmet, save: () => saveNeeds(caller, {}, unmet()), text: () => readFileSync(paths.configFile, 'utf8') };
}

it("adds to the workspace's section, keeping comments and copying nothing, once", async () => {
  const { unmet, save, text } = project(
    'image: { toolchains: [go] } # mine\nworkspaces:\n  ~/shop:\n    agent: codex # too\n',
  );
  await save();
  expect(parse(text()).workspaces).toEqual({
    '~/shop': {
      agent: 'codex',
      image: { toolchains: { add: ['rust'] } },
      workspace: { private: { add: ['target'] } },
      egress: { allow: { add: ['rust'] }, hostPorts: { add: [5432] } },
    },
  });
  expect(text()).toMatch(/^image: \{ toolchains: \[go\] \} # mine\n.*# too\n/s);
  expect(unmet()).toEqual([]);
});

it('is done after one save where a variable hides the list', async () => {
  const { unmet, save } = project('', { LEA_EGRESS_ALLOW: 'example.com' });
  await save();
  expect(unmet()).toEqual([]);
});

it('proposes no private directory on Firejail, which would refuse to start', () => {
  const proposed = project('').unmet('firejail');
  expect(proposed.map(({ setting }) => setting)).toEqual(['egress.allow', 'egress.hostPorts']);
});

it.each([
  ['', 'bubblewrap', 'image.toolchains'],
  ['egress: { deny: [rust] }', 'docker', 'egress.allow'],
  ['egress: { allow: ["*"] }', 'docker', 'egress.allow'],
  ['nested: true', 'docker', 'egress.hostPorts'],
])('with "%s" on %s proposes all but %s', (yaml, backend, setting) => {
  const settings = project(yaml)
    .unmet(backend)
    .map((need) => need.setting);
  expect(settings).toHaveLength(3);
  expect(settings).not.toContain(setting);
});
