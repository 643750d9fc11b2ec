import fc from 'fast-check';
import { expect, test } from 'vitest';
import { press } from '../../../../src/cli/watch/keys.ts';
import { changesBetween } from '../../../../src/cli/watch/plain.ts';
import { render } from '../../../../src/cli/watch/render.ts';
import { plainText } from '../../../../src/policy/text.ts';
import { seeded } from '../../fuzz/support.ts';
import { attempt, NOW, opened, overviewOf, question, SIZE } from './support.ts';

const textOf = (state, size = SIZE) => render(state, size).lines.map(({ text }) => text);
const started = new Date(NOW - 300_000).toISOString();
const shop = {
  id: 'shop-1',
  workspace: '/code/shop',
  state: 'running',
  runs: [{ id: 'r', program: 'claude', started }],
};
const risky = (path: string, live = true) => ({
  sandbox: 'shop-1',
  run: 'r',
  started,
  live,
  risks: [{ path, what: 'hook' }],
});

test('an empty view says how to begin', () => {
  expect(textOf(opened()).join('\n')).toMatch(/start one in a project with: lea[\s\S]*nothing waits[\s\S]*q quit$/);
});

test('it shows stops, runs, questions, risky changes and merged traffic', () => {
  const parts = {
    stops: { domains: ['bad.example'] },
    sandboxes: [shop],
    approvals: [question('q', 'github.io')],
    risks: [risky('.git/hooks/pre-push')],
  };
  const events = [attempt('no.example'), attempt('yes.example', 'allowed'), attempt('no.example')];
  expect(textOf(opened(parts, events)).filter(Boolean)).toEqual([
    'EMERGENCY STOP: domain bad.example. Lift it with: lea resume',
    'SANDBOXES',
    '  shop-1  running  claude (5m)  /code/shop',
    'WAITING',
    '> 42s left  shop-1  host     github.io',
    'RISKY CHANGES',
    '      live  shop-1  .git/hooks/pre-push: hook',
    'TRAFFIC',
    expect.stringMatching(/^ {2}\d\d:\d\d:00 {2}shop-1 {2}refused +2x {2}no.example:443$/),
    expect.stringMatching(/allowed +yes.example:443$/),
    'shop-1 asks to reach:',
    'github.io',
    'Always saves github.io for /code/shop',
    expect.stringContaining('Warning: github.io is a public suffix'),
    expect.stringContaining('exact host instead'),
    'y allow for now   a always   n reject   up/down choose   q quit',
  ]);
});

test('a long list scrolls to the choice, and leaves room for the others', () => {
  const events = Array.from({ length: 100 }, (_, n) => attempt(`h${n}.example`));
  const { state } = press(opened({ sandboxes: [shop] }, events), '\x1b[B'.repeat(100));
  expect(textOf(state).join('\n')).toMatch(/claude[\s\S]*TRAFFIC {2}\d+ of 100[\s\S]*\n> .* h0.example:443\n/);
});

test('a command that does not fit says so, and offers no key to approve it', () => {
  const lines = textOf(opened({ approvals: [question('1234abcd', 'x'.repeat(1_000_000), 'command')] }));
  expect(lines).toContain('Not shown whole. See lea approvals, then: lea approve 1234abcd');
  expect(lines.at(-1)).toBe('n reject   up/down choose   q quit');
});

test('at any size, hostile text stays plain and inside the window, and whole means whole', () => {
  const unit = fc.constantFrom('a', ' ', '漢', '😀', '\x1b[2J', '\n', '\u202e', '\x9b', 'x'.repeat(40));
  const size = fc.record({ columns: fc.integer({ min: 1, max: 120 }), rows: fc.integer({ min: 1, max: 40 }) });
  const property = fc.property(fc.string({ unit, maxLength: 120, size: 'max' }), size, (text, { columns, rows }) => {
    const parts = { approvals: [question('q', text, 'command')], risks: [risky(text)] };
    const state = { ...opened(parts, [attempt(text)]), notice: { text } };
    const lines = textOf(state, { columns, rows });
    expect(lines).toHaveLength(rows);
    expect(lines.join('')).not.toMatch(/[\p{Cc}\p{Cf}]/u);
    expect(Math.max(...lines.map((line) => line.replace(/漢|😀/gu, '..').length))).toBeLessThanOrEqual(columns);
    if (render(state, { columns, rows }).extent === 'whole') {
      expect(lines.join('')).toContain(`asks to run:${plainText(text)}Always saves git commit for /code/shop`);
    }
  });
  fc.assert(property, seeded(0.5));
});

test('without a terminal, each change is told once', () => {
  const first = overviewOf({ sandboxes: [shop], approvals: [question('q')], risks: [risky('old', false)] });
  const second = overviewOf({ stops: { network: true }, risks: [risky('new', false), risky('old', false)] });
  expect(changesBetween(undefined, first)).toEqual([
    'shop-1  up for /code/shop',
    'shop-1  runs claude',
    'shop-1  waits as q: host q.example',
  ]);
  expect(changesBetween(first, first)).toEqual([]);
  expect(changesBetween(first, second)).toEqual([
    'shop-1  stopped',
    'shop-1  ended claude',
    'shop-1  no longer waits as q',
    '-  emergency stop: network',
    'shop-1  risky change new: hook',
  ]);
});

test('tasks and queued runs are shown, on the screen and in lines', () => {
  const task = { name: 'login', workspace: '/code/shop', sandbox: 'shop-2', run: 'r', exitCode: null };
  const runs = [{ id: 'r', program: 'claude', started, detached: true, queued: true }];
  const sandboxes = [{ id: 'shop-2', workspace: '/code/shop', state: 'stopped', runs }];
  const queued = { sandboxes, tasks: [{ ...task, state: 'queued' }] };
  const failed = overviewOf({ tasks: [{ ...task, state: 'failed', exitCode: 3 }] });
  const far = { ...task, name: 'cache', state: 'waiting', isOnCluster: true };

  expect(textOf(opened({ sandboxes, tasks: [...queued.tasks, far] })).slice(1, 6)).toEqual([
    'TASKS',
    '  cache  waiting for you  cluster  /code/shop',
    '  login  queued           here     /code/shop',
    'SANDBOXES',
    '  shop-2  stopped  claude (5m, queued)  /code/shop',
  ]);
  expect(changesBetween(undefined, overviewOf(queued))).toEqual([
    'shop-2  queued claude',
    'shop-2  task login: queued',
  ]);
  expect(changesBetween(overviewOf(queued), failed)).toEqual(['shop-2  task login: failed (3)']);
  expect(changesBetween(failed, overviewOf())).toEqual(['shop-2  task login: dropped']);
});
