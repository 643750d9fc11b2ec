import { execFileSync } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Browser, Page } from 'playwright-core';
import { beforeAll, expect, test } from 'vitest';
import { AGENTS } from '../../../src/agents/catalogue.ts';
import { PROVIDERS } from '../../../src/config/providers.ts';
import { launchBrowser, openPage } from '../support/browser.ts';
import { taskWorld } from '../support/kubernetes.ts';
import { scriptedModel } from '../support/models.ts';
import { messagesModel, startProvider } from '../support/provider.ts';
import { CACHE, exec, INSTALLED } from '../support/testbed.ts';
import { FULL } from '../support/tiers.ts';
import { World } from '../support/world.ts';

let browser: Browser;
beforeAll(async () => {
  browser = await launchBrowser();
  return () => browser.close();
});

const rowOf = (page: Page, name: string) => page.getByRole('listitem', { name, exact: true });
const shows = (page: Page, name: string, text: string | RegExp, timeout = 40_000) =>
  rowOf(page, name).getByText(text).first().waitFor({ timeout });

async function detach(world: World, name: string, script: string, ...flags: string[]) {
  const result = await world.lea(['run', ...flags, '--task', name, '--detach', 'sh', '-c', script]);
  expect(result, result.stderr).toMatchObject({ code: 0 });
  return result.stdout.trim();
}

test('the front page follows tasks, holds their order under the pointer, and ends a run', async () => {
  const world = new World({ backend: 'bubblewrap', config: { tasks: { parallel: 1 } } });
  world.write('a.txt', 'one\n');
  const { page, button, sees, overflow } = await openPage(browser, world);
  const order = () => page.locator('.task h3').allTextContents();
  await sees('No tasks yet');
  await sees('lea knows no workspace yet');

  const run = await detach(world, 'first', String.raw`echo two >a.txt; printf '\033[31m<img src=x>\n'; sleep 600`);
  await detach(world, 'second', 'exit 3');
  await shows(page, 'second', /^queued$/);
  await shows(page, 'first', /^<img src=x>$/);
  expect(await page.getByRole('link', { name: 'Terminal of first' }).getAttribute('href')).toBe(`#terminal?run=${run}`);
  expect(await order()).toEqual(['first', 'second']);

  await button('End the run of first').click({ delay: 600 });
  await sees('Ended the run of first.');
  await shows(page, 'second', 'failed (3)');
  await shows(page, 'first', '1 file +1 −1');
  expect(await order()).toEqual(['first', 'second']);
  await page.mouse.move(0, 0);
  await expect.poll(order).toEqual(['second', 'first']);

  world.write('a.txt', 'mine\n');
  await shows(page, 'first', 'Conflicts with your edits in a.txt');
  expect(await order()).toEqual(['first', 'second']);

  await page.getByLabel('Prompt').fill('Do it again');
  await page.getByLabel('Task name').fill('first');
  await button('Start task').click();
  await page.locator('form').getByText('already has a task named first').waitFor();
  expect(await page.getByLabel('Prompt').inputValue()).toBe('Do it again');
  await page.setViewportSize({ width: 360, height: 700 });
  expect(await overflow()).toBe(0);
}, 120_000);

test(
  "the form starts Claude Code with the workspace's settings file, and the page answers its hook",
  FULL,
  async () => {
    const provider = await startProvider(messagesModel({ name: 'Bash', input: { command: 'touch .mcp.json made' } }));
    const world = new World({ backend: 'docker', agents: true, env: provider.env });
    const config = { autonomy: 'supervised', commands: { allow: ['default', 'touch'] } };
    const file = world.configureIn(join(world.home, 'other.yaml'), config);
    expect(await world.lea(['run', '--config', file, 'ls'])).toMatchObject({ code: 0 });
    const { page, button, sees } = await openPage(browser, world);

    await page.getByLabel('Prompt').fill('--version of the file');
    expect(await page.getByLabel('Task name').inputValue()).toBe('version-file');
    await button('Start task').click();
    await page.getByRole('log').getByText('autonomy: supervised').waitFor({ timeout: 90_000 });
    await shows(page, 'version-file', /Asks to .*touch \.mcp\.json made/, 90_000);
    await button('Approve').click({ delay: 600 });
    await sees('Approved: touch');

    await shows(page, 'version-file', 'At its prompt');
    await shows(page, 'version-file', '2 files');
    await shows(page, 'version-file', /[1-9]\d* tokens/);
    expect(provider.calls.some(({ body }) => body.includes('--version of the file'))).toBe(true);
    await world.lea(['apply', 'version-file', '--yes']);
    await shows(page, 'version-file', 'Held until you accept: .mcp.json');
  },
  300_000,
);

test(
  'a task on a cluster is followed, and one that is out of reach delays no other',
  FULL,
  async () => {
    const world = await taskWorld({ relayed: true });
    await detach(world, 'far', 'echo there >far.txt; echo from the pod; sleep 600');
    const { page, button } = await openPage(browser, world);
    await shows(page, 'far', 'on the cluster');
    await shows(page, 'far', 'from the pod');
    await shows(page, 'far', '1 file +1', 60_000);
    expect(await page.getByLabel('Runs on').locator('option').allTextContents()).toEqual([
      'The cluster',
      'This machine',
    ]);

    world.link.cut();
    await shows(page, 'far', 'Not reached', 90_000);
    await detach(world, 'near', 'echo here >near.txt', '--backend', 'bubblewrap');
    await shows(page, 'near', '1 file +1');
    expect(await rowOf(page, 'near').innerText()).not.toContain('Not reached');

    world.link.restore();
    await rowOf(page, 'far').getByText('Not reached').waitFor({ state: 'detached', timeout: 90_000 });
    await button('End the run of far').click({ delay: 600 });
    await shows(page, 'far', 'failed');
  },
  480_000,
);

/** The suite's own store has four agents, and more-agents.test.ts shares this one for the others. */
async function storeOf(agent: string): Promise<string> {
  if (['claude', 'codex', 'gemini', 'opencode'].includes(agent)) return join(CACHE, 'agents');
  const store = join(CACHE, 'more-agents');
  const [cwd, file] = [join(store, 'home/app'), join(store, `${agent}.yaml`)];
  mkdirSync(cwd, { recursive: true });
  writeFileSync(file, `agent: ${agent}`);
  const env = { PATH: process.env.PATH, HOME: join(store, 'home'), LEA_HOME: store, LEA_BACKEND: 'bubblewrap' };
  await exec(join(INSTALLED, 'dist/lea.cjs'), ['build', '--config', file], { env, cwd });
  return store;
}

test.each(Object.keys(AGENTS))(
  'a prompt that looks like an option reaches the model of %s',
  FULL,
  async (agent) => {
    const provider = await startProvider(scriptedModel({ name: 'none', input: {} }));
    const { keyVariable, baseUrlVariable } = PROVIDERS[AGENTS[agent].providers[0]];
    const env = {
      [keyVariable]: provider.key,
      [baseUrlVariable]: provider.url,
      LEA_INTERNAL_HOSTS: 'llm.corp.example',
    };
    const world = new World({ backend: agent === 'pi' ? 'docker' : 'bubblewrap', env });
    execFileSync('cp', ['-al', join(await storeOf(agent), 'state/agents'), world.state]);
    expect(await world.lea(['run', 'true'])).toMatchObject({ code: 0 });
    const { page, button } = await openPage(browser, world);

    await page.getByLabel('Prompt').fill('--help=with-the-form');
    await page.getByLabel('Agent', { exact: true }).selectOption(agent);
    await page.getByLabel('Model').fill('made-up');
    await button('Start task').click();

    const hasReached = () => provider.calls.some(({ body }) => body.includes('--help=with-the-form'));
    await expect.poll(hasReached, { timeout: 90_000 }).toBe(true);
  },
  400_000,
);
