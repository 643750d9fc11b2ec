import { readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { withTrust } from '../../../../src/backends/docker/build-archive.ts';
import { explainFailure } from '../../../../src/backends/docker/build-failure.ts';
import { builtFor, recipesFor } from '../../../../src/backends/docker/recipes.ts';
import { keptOfImage, withDirectories } from '../../../../src/policy/image-environment.ts';
import { planFrom } from '../../support/plan.ts';

it('adds the authorities to each stage, and to nothing that only looks like one', () => {
  const dockerfile = 'FROM a AS one\nRUN <<SQL cat\nFROM table\nSQL\nRUN echo \\\n  FROM here\nfrom b\n';
  const lines = withTrust(dockerfile).split('\n');
  expect(lines.filter((_, at) => lines[at + 1]?.startsWith('COPY .lea.trust'))).toEqual(['FROM a AS one', 'from b']);
});

it('gives another base the same pnpm, and clears setuid bits after features and packages', () => {
  const plan = planFrom('image: { base: fedora, packages: [mod_ssl], features: { "ghcr.io/a/b:1": } }');
  const dockerfile = String(recipesFor(plan).agent.files.Dockerfile);
  expect(dockerfile).toContain(/pnpm@[\d.]+/.exec(readFileSync('image/agent/Dockerfile', 'utf8'))[0]);
  expect(dockerfile).toMatch(/--from=lea-runtime:\w+ .*install\.cjs.*\$PACKAGES.*-perm \/6000/s);
  expect(dockerfile).not.toContain('apt-get');
});

it.each([
  'packages: [-y]',
  'packages: ["a b"]',
  'packages: ["a*"]',
  'features: { go: }',
  'features: { "http://a.b/c": }',
])('refuses the setting %s', (setting) => expect(() => planFrom(`image: { ${setting} }`)).toThrow('expected'));

it('never counts the plain image as one that a workspace has left behind', () => {
  const plan = planFrom('');
  const [one, other] = ['a', 'b'].map((name) => builtFor({ ...plan, image: { ...plan.image, packages: [name] } }));
  expect(builtFor(plan)).toBeUndefined();
  expect(one).toBeDefined();
  expect(one).toBe(other);
});

it('names a package that dnf lacks', () => {
  const plan = planFrom('image: { base: fedora, packages: [tree, typo] }');
  const failure = { recent: ['No match for argument: typo'], last: '' };
  expect(explainFailure(recipesFor(plan).agent, plan.image, failure).message).toContain('dnf cannot find typo');
});

it("keeps an image's variables, but for the proxy's, lea's and the directories that tools write", () => {
  const image = {
    JAVA_HOME: '/j',
    ALL_PROXY: 'x',
    pip_cert: 'x',
    GOPATH: '/go',
    GEM_HOME: '/gems',
    GOCACHE: '/tmp/go',
  };
  expect(keptOfImage(image, { PIP_CERT: 'own' })).toEqual({
    JAVA_HOME: '/j',
    GOBIN: '/lea/home/.local/bin',
    GOCACHE: '/tmp/go',
    GEM_HOME: '/lea/home/.local',
    GEM_PATH: '/gems:',
  });
});

it("puts an image's directories below lea's, and leaves a PATH of the user's alone", () => {
  expect(withDirectories('/own:/lea:/usr/bin:/bin', '/lea', ['/go', '', '.', '/bin'])).toBe(
    '/own:/lea:/go:/bin:/usr/bin',
  );
  expect(withDirectories('/mine', '/lea', ['/go'])).toBe('/mine');
});
