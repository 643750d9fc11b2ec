import { execFileSync } from 'node:child_process';
import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { claimedOrigin } from '../../../src/integrations/github/origin.ts';
import { githubVariables } from '../../../src/integrations/github/variables.ts';
import { scratch } from '../support/files.ts';
import { proxyPolicy } from '../support/policy.ts';

const REMOTE = '[remote "origin"]\n\turl = git@github.com:acme/shop.git # ours\n';

function repository(make: (config: string) => void = () => {}) {
  const workspace = scratch();
  mkdirSync(join(workspace, '.git'));
  make(join(workspace, '.git/config'));
  return { workspace };
}

function linked(config: string) {
  writeFileSync(`${config}.real`, REMOTE);
  symlinkSync(`${config}.real`, config);
}

test.each([
  ['a file', (config) => writeFileSync(config, REMOTE), 'acme/shop'],
  ['a huge file', (config) => writeFileSync(config, REMOTE + '\n'.repeat(300_000)), undefined],
  ['a pipe', (config) => execFileSync('mkfifo', [config]), undefined],
  ['a link', linked, undefined],
])('the origin in %s', (_name, make, origin) => {
  expect(claimedOrigin(repository(make))).toBe(origin);
});

function variables({ policy = {}, admitted = {} }) {
  return githubVariables(proxyPolicy(policy), admitted);
}

test('git@ remotes stay on SSH when that is open', () => {
  expect(Object.values(variables({}))).toContain('git@github.com:');
  expect(Object.values(variables({ policy: { gitSsh: ['github.com'] } }))).not.toContain('git@github.com:');
});

test('what the user passes in is kept', () => {
  expect(variables({ admitted: { GH_TOKEN: 'own' } })).not.toHaveProperty('GH_CONFIG_DIR');
  const after = variables({ admitted: { GIT_CONFIG_COUNT: '1' } });
  expect(after.GIT_CONFIG_COUNT).toBe('3');
  expect(after).not.toHaveProperty('GIT_CONFIG_KEY_0');
});
