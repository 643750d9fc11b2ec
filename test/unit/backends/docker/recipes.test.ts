import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { recipesFor } from '../../../../src/backends/docker/recipes.ts';
import { fixForMissing } from '../../../../src/backends/image.ts';
import { refuseEngineFeatures } from '../../../../src/backends/native/backend.ts';
import { findPaths } from '../../../../src/config/paths.ts';
import { checkDockerfile } from '../../../../src/sandbox/dockerfile.ts';
import { sandboxFiles } from '../../../../src/sandbox/identity.ts';
import { writeWithSpare } from '../../../../src/system/files.ts';
import { scratch } from '../../support/files.ts';
import { planFrom } from '../../support/plan.ts';

const planWith = (path: string, inputs = {}) => planFrom(`image: { dockerfile: ${path} }`, inputs);

it('adds toolchains before setuid bits are cleared, in one image for any order', () => {
  const [one, other, plain] = ['rust, go', 'go, rust, go', ''].map(
    (names) => recipesFor(planFrom(`image: { toolchains: [${names}] }`)).agent,
  );
  expect(String(one.files.Dockerfile)).toMatch(/pnpm.* rustc .*golang-go.*-perm \/6000/s);
  expect(one.tag).toBe(other.tag);
  expect(one.series).not.toBe(plain.series);
});

it("builds on the user's Dockerfile, and replaces both images when a file beside it changes", () => {
  const root = scratch({ Dockerfile: 'FROM x\nCOPY bin /', 'bin/tool': '#!/bin/sh', '.git/HEAD': '' });
  const plan = planWith(join(root, 'Dockerfile'));
  const before = recipesFor(plan);
  expect(Object.keys(before.base.files)).toEqual(['bin/tool', '.lea.Dockerfile']);
  expect(before.base.programs).toEqual(['bin/tool']);
  expect(before.agent.args.BASE).toBe(before.base.tag);
  expect(String(before.agent.files.Dockerfile)).toMatch(/USER 0:0.*-perm \/6000.*COPY guest/s);

  writeFileSync(join(root, 'bin/tool'), 'changed');
  const after = recipesFor(plan);
  for (const role of ['base', 'agent']) {
    expect(after[role].tag).not.toBe(before[role].tag);
    expect(after[role].series).toBe(before[role].series);
  }
});

it.each([
  ['shop/Dockerfile', 'a sandbox can write'],
  ['Dockerfile', 'a sandbox can write'],
  ['links/inward', 'a sandbox can write'],
  ['shop/outward', 'a sandbox can write'],
  ['mounted/Dockerfile', 'a sandbox can write'],
  ['sound/absent', 'is not a file'],
  ['linking/Dockerfile', 'a link or a special file'],
])('refuses the Dockerfile %s', (path, cause) => {
  const directories = ['.', 'shop', 'mounted', 'sound', 'linking'];
  const root = scratch({
    ...Object.fromEntries(directories.map((name) => [`${name}/Dockerfile`, 'FROM x\nCOPY . /'])),
    'links/inward': '-> ../shop/Dockerfile',
    'shop/outward': '-> ../sound/Dockerfile',
    'linking/script': '-> ../shop/Dockerfile',
  });
  const plan = planWith(join(root, path), { workspace: join(root, 'shop') });
  plan.mounts.push({ source: join(root, 'mounted'), target: '/mounted', writable: true });
  expect(() => recipesFor(plan)).toThrow(cause);
});

it("refuses a Dockerfile in another sandbox's workspace, or beside the settings", () => {
  const home = scratch({ 'other/Dockerfile': '', '.config/lea/Dockerfile': '', '.config/lea/image/Dockerfile': '' });
  const paths = findPaths({ HOME: home }, home);
  const files = sandboxFiles(paths, 'other');
  mkdirSync(files.directory, { recursive: true });
  writeWithSpare(files.record, {
    version: 1,
    place: { workspace: join(home, 'other') },
    backend: { name: 'docker', endpoint: '' },
    overrides: { variables: {}, flags: {} },
  });
  const check = (directory: string) => () => checkDockerfile(paths, planWith(join(home, directory, 'Dockerfile')));
  expect(check('other')).toThrow('a sandbox can write');
  expect(check('.config/lea')).toThrow('can hold keys');
  expect(check('.config/lea/image')).not.toThrow();
});

it('is refused by name where there is no image', () => {
  const plan = planFrom('image: { toolchains: [go], dockerfile: ~/image/Dockerfile }');
  expect(() => refuseEngineFeatures(plan, 'bubblewrap')).toThrow('image.toolchains, image.dockerfile');
});

it('names the toolchain of a missing command', () => {
  expect(fixForMissing('cargo')).toContain('Add rust to image.toolchains');
  expect(fixForMissing('psql')).toContain('lea install');
});
