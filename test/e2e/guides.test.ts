import { join } from 'node:path';
import { expect, test } from 'vitest';
import { addDesktop } from './support/desktop.ts';
import { messagesModel, startProvider } from './support/provider.ts';
import { openHostShell } from './support/terminal.ts';
import { mentionsOf, type Step, stepsOf, Transcript } from './support/transcript.ts';
import { World } from './support/world.ts';

const GUIDES = ['first-day', 'walking-away', 'parallel-tasks', 'reviewing'].map((name) => `docs/guides/${name}.md`);

/** The commands that are not typed, each with its reason. */
const NOT_RUN = {
  'npm install --global --ignore-scripts "./$(npm pack --silent)"': "package.test.ts installs a clone's tarball",
  'npm test': 'package.test.ts runs it in a fresh clone',
};
/** That builds a clone, so lea is typed in its place. package.test.ts shows that it passes everything on. */
const NPM_START = /^npm start --silent -- /;

/** The commands that only a sentence names, each with the test that runs it. */
const ONLY_NAMED = {
  'lea codex': 'conformance/agents.test.ts',
  'lea key set anthropic': 'conformance/keys.test.ts',
  'lea reject': 'conformance/approvals.test.ts',
  'lea usage': 'conformance/usage.test.ts',
  'lea watch': 'bubblewrap/watch.test.ts',
  'lea accept --discard': 'conformance/checkout.test.ts',
  'lea undo --git': 'conformance/undo.test.ts',
  'lea diff --risky --exit-code': 'conformance/undo.test.ts',
};

/** The commands that fail or are interrupted, with their exit codes. */
const EXIT_CODES = { 'lea run ls ~/.ssh': 2, 'lea apply rounding': 1, 'lea web': 130 };

const PROJECT = {
  'package.json': '{\n  "name": "shop",\n  "type": "module",\n  "scripts": {\n    "test": "node test.js"\n  }\n}\n',
  'src/price.js': 'export const price = (item) => item.cost;\n',
  'test.js': `import { price } from './src/price.js';\nif (!(price({ cost: 10 }) > 0)) process.exit(1);\nconsole.log('1 test passed');\n`,
  '.gitignore': '.env\n',
  '.env': 'STRIPE_KEY=made-up\n',
};

const setPrice = (value: string) => `echo 'export const price = (item) => ${value};' >src/price.js`;
/** What the model has Claude Code run for each prompt of the pages. */
const WORK = {
  'Take 10% off every price': setPrice('item.cost * 0.9'),
  'Write a README': 'echo "# Shop" >README.md',
  'Look up the VAT rates': 'curl -s https://europa.eu',
  'Add 20% tax': setPrice('item.cost * 1.2'),
  'Round the prices': setPrice('Math.round(item.cost)'),
  'Resolve the conflict marks': setPrice('Math.round(item.cost * 1.2)'),
  'Set up a formatter': `mkdir .vscode && echo '{ "editor.formatOnSave": true }' >.vscode/settings.json &&
    echo '{ "singleQuote": true }' >.prettierrc && sed -i '/"test"/i\\    "postinstall": "node setup.js",' package.json`,
  'Add a changelog and commit it':
    'echo "# Changes" >CHANGELOG.md && git add CHANGELOG.md && git commit -qm "Add a changelog"',
};

/** A user with a project in ~/code/shop, a desktop, a terminal, and a model that does the `WORK`. */
async function newReader() {
  const model = { isHeld: false, waiting: [] };
  const provider = await startProvider((call, response) => {
    const command = Object.entries(WORK).find(([prompt]) => call.body.includes(prompt))?.[1] ?? 'false';
    const answer = () => messagesModel({ name: 'Bash', input: { command } })(call, response);
    if (model.isHeld) model.waiting.push(answer);
    else answer();
  });
  const env = { ...provider.env, ANTHROPIC_API_KEY: undefined, LANG: 'C.UTF-8', GIT_PAGER: 'cat' };
  const world = new World({ backend: 'bubblewrap', agents: true, env });
  const shop = join(world.home, 'code/shop');
  for (const [path, content] of Object.entries(PROJECT)) world.write(join(shop, path), content);
  world.write(join(world.home, '.ssh/id_ed25519'), 'made-up\n');
  world.write(join(world.home, '.gitconfig'), '[user]\nname = You\nemail = you@example.org\n');
  const made = await world.onHost('git init -qb main && git add . && git commit -qm "Open the shop"', { cwd: shop });
  expect(made.code, made.stderr).toBe(0);
  world.env.EDITOR = world.write(join(world.root, 'editor'), '#!/bin/sh\ncat "$0.keys" >>"$1"\n', 0o755);
  const notifications = addDesktop(world);

  const terminal = await openHostShell(world);
  await terminal.resize(200, 50);
  await terminal.enter(`PS1='[exit $?] '`);
  await terminal.sees('[exit 0]');
  const release = () => {
    model.isHeld = false;
    for (const answer of model.waiting.splice(0)) answer();
  };
  const hold = () => {
    model.isHeld = true;
  };
  const json = async (...args: string[]) => JSON.parse((await world.lea([...args, '--json'], { cwd: shop })).stdout);
  return { world, terminal, hold, release, json, notifications, transcript: new Transcript() };
}

type Reader = Awaited<ReturnType<typeof newReader>>;
type Action = (reader: Reader, step: Step) => unknown;

/** What must have happened before the reader types a command. */
const BEFORE: Record<string, Action> = {
  // The run must still be there for `lea ps` to list.
  'lea --detach claude -p "Write a README"': ({ hold }) => hold(),
  async 'lea wait 80bf'({ release, notifications }) {
    release();
    await expect.poll(notifications, { timeout: 60_000 }).toContain('lea logs');
  },
  'lea approvals': ({ json }) => expect.poll(() => json('approvals'), { timeout: 60_000 }).toHaveLength(1),
  'lea config edit': ({ world }, { settings }) => world.write(join(world.root, 'editor.keys'), settings),
  'lea tasks': ({ json }) =>
    expect
      .poll(async () => (await json('tasks')).every(({ state }) => state === 'done'), { timeout: 60_000 })
      .toBe(true),
};

/** The commands that take the whole screen, and what the reader does there. */
const FULL_SCREEN: Record<string, Action> = {
  async lea({ terminal }, { request }) {
    await terminal.sees('bypass permissions on');
    if (request) {
      await terminal.type(request);
      await terminal.sees(request);
      await terminal.press('Enter');
      await terminal.sees('All done.');
    }
    await terminal.type('/exit');
    await terminal.sees('/exit');
    await terminal.press('Enter');
  },
  async 'lea attach'({ terminal }) {
    await terminal.sees(/Look up the VAT rates.*All done\./s);
    await terminal.press('C-]', 'd');
  },
};

const PROMPT = /\[exit (\d+)\]\s*$/;

/** Types a command, does what the page says meanwhile, and waits for the shell's next prompt. */
async function type(reader: Reader, step: Step) {
  const { terminal, world, transcript } = reader;
  const { command, shown } = step;
  await terminal.tmux('send-keys', '-R', ';', 'clear-history');
  await terminal.enter(transcript.typed(command.replace(NPM_START, 'lea ')));
  await FULL_SCREEN[command]?.(reader, step);
  if (shown.includes('[y/N] y')) await terminal.sees('[y/N]').then(() => terminal.enter('y'));
  if (shown.includes('Ctrl-C stops')) await terminal.sees('Ctrl-C stops').then(() => terminal.press('C-c'));
  await terminal.sees(PROMPT);
  const screen = await terminal.screen();
  const printed = screen
    .replace(PROMPT, '')
    .replace(/^.*\n/, '')
    .replace('^C', '')
    .replaceAll(world.home, '/home/you')
    .replaceAll(world.leaHome, '/home/you/.config/lea');
  return { printed, code: Number(PROMPT.exec(screen)[1]) };
}

async function follow(reader: Reader, page: string) {
  const steps = stepsOf(page).filter(({ command }) => !(command in NOT_RUN));
  expect(steps, page).not.toEqual([]);
  for (const step of steps) {
    const { command, shown } = step;
    await BEFORE[command]?.(reader, step);
    const { printed, code } = await type(reader, step);
    const story = `${page}\n$ ${command}\n${printed}\nThe page shows:\n${shown}`;
    expect(code, story).toBe(EXIT_CODES[command] ?? 0);
    expect(reader.transcript.matches(command in FULL_SCREEN ? '' : printed, shown), story).toBe(true);
  }
}

test('the guides, followed in order, print what they show', { timeout: 300_000 }, async () => {
  const reader = await newReader();
  for (const page of GUIDES) await follow(reader, page);
});

test('the README prints what it shows', async () => {
  await follow(await newReader(), 'README.md');
});

test('a command that a sentence names is run here, or listed with its own test', () => {
  const typed = GUIDES.flatMap(stepsOf).map(({ command }) => `${command} `);
  const named = [...GUIDES, 'README.md'].flatMap(mentionsOf);
  const others = named.filter((words) => !typed.some((command) => command.startsWith(`${words} `)));
  expect(new Set(others)).toEqual(new Set(Object.keys(ONLY_NAMED)));
});
