import { join } from 'node:path';
import { Readable } from 'node:stream';
import { buffer, text } from 'node:stream/consumers';
import { extract } from 'tar-stream';
import { expect, it } from 'vitest';
import { podArchive } from '../../../../src/backends/kubernetes/image-archive.ts';
import { podRecipes } from '../../../../src/backends/kubernetes/image-recipes.ts';
import { imagesFor, publishImages } from '../../../../src/backends/kubernetes/images.ts';
import { notePush } from '../../../../src/backends/kubernetes/pushes.ts';
import { KUBERNETES_DEFAULTS } from '../../../../src/config/kubernetes.ts';
import { findPaths } from '../../../../src/config/paths.ts';
import { complaint } from '../../support/errors.ts';
import { scratch } from '../../support/files.ts';
import { planFrom } from '../../support/plan.ts';

const DIGEST = `sha256:${'a'.repeat(64)}`;
const planWith = (yaml = '', registry: string | null = 'registry.example/team/') => ({
  ...planFrom(yaml),
  cluster: { ...KUBERNETES_DEFAULTS, registry },
});
const newPaths = (files = {}) => findPaths({ HOME: scratch(), LEA_HOME: scratch({ 'state/': '', ...files }) }, '/');

it("names the images after the settings, whoever asks and whatever the agent's version", () => {
  const plain = imagesFor(planWith(), newPaths());
  expect(plain.agent).toMatch(/^registry\.example\/team\/lea-agent:[0-9a-f]{16}-\w+$/);
  expect(imagesFor(planWith('agents: { claude: { version: 2.0.0 } }'), newPaths())).toEqual(plain);
  const other = imagesFor(planWith('image: { packages: [tree] }'), newPaths());
  expect([other.agent === plain.agent, other.proxy === plain.proxy]).toEqual([false, true]);
});

it('pins the digest that was last pushed for a tag, and goes by the tag when the note is damaged', () => {
  const paths = newPaths({ 'state/pushes.json': '{"version":1,"pus' });
  const { agent, proxy } = imagesFor(planWith(), paths);
  notePush(paths, { name: agent, digest: DIGEST.replace('aa', 'bb'), entries: [] });
  notePush(paths, { name: agent, digest: DIGEST, entries: [] });
  expect(imagesFor(planWith(), paths)).toEqual({ agent: `${agent}@${DIGEST}`, proxy });
});

it('asks for a registry', () => {
  expect(complaint(() => imagesFor(planWith('', null), newPaths()))).toMatch(/kubernetes\.registry.*config edit/s);
});

it.each([
  ['args: { NPM_TOKEN: made-up }', /^NPM_TOKEN in image\.args looks like a secret/],
  ['args: { INDEX: "https://ann:made-up@pypi.example" }', /^INDEX in image\.args/],
  ['features: { registry.example/tool: { apiKey: made-up } }', /^apiKey in image\.features/],
  ['args: { AUTHOR: ann, USE_TOKEN: false }', /^The Docker engine .* does not answer/],
])('pushes no secret, given %s', async (setting, cause) => {
  const dockerfile = join(scratch({ Dockerfile: 'FROM x' }), 'Dockerfile');
  const plan = planWith(`image: { dockerfile: ${dockerfile}, ${setting} }`);
  const host = {
    env: { DOCKER_HOST: `unix://${scratch()}/none` },
    paths: newPaths(),
    report: { note() {}, warn() {} },
  };
  await expect(publishImages(plan, [], host, undefined)).rejects.toThrow(cause);
});

it("sends an entry without npm's lock files, follows no link, and lets anyone read it", async () => {
  const store = scratch({
    'one/package-lock.json': 'made-up-token',
    'one/node_modules/.package-lock.json': 'made-up-token',
    'one/node_modules/run': '#!/bin/sh',
    'one/out': '-> ../two',
    'two/file': 'made-up-token',
  });
  const sent = await buffer(Readable.from(podArchive(podRecipes(planWith()).agent, 'a=b', store, ['one'])));
  expect(sent.includes('made-up-token')).toBe(false);
  const [files, reader] = [{}, extract()];
  reader.end(sent);
  for await (const entry of reader) files[entry.header.name] = { ...entry.header, content: await text(entry) };
  expect(files).toMatchObject({
    'stock-0/lea/stock/one/node_modules/run': { mode: 0o755, uid: 0, content: '#!/bin/sh' },
    'stock-0/lea/stock/one/out': { type: 'symlink', linkname: '../two' },
  });
});
