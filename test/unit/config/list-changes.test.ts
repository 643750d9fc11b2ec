import { expect, test } from 'vitest';
import { breadthWarning } from '../../../src/config/breadth.ts';
import { PRESET_NAMES } from '../../../src/config/entries.ts';
import { decideAllow, decideDeny } from '../../../src/config/list-changes.ts';

const here = { workspace: '/code/shop' };
const section = (directory: string, lists: object) => ({ key: directory, directory, lists });
const running = (view: object) => [{ place: here, start: 's', ...view }];

function run(decide, entry: string, { general = {}, sections = [], conf = {}, extras = [], list = 'allow', ...reach }) {
  const lists = { allow: ['default'], deny: [], internalHosts: [], gitSsh: [], hostPorts: [], ...general };
  const items = entry.split(' ').map((each) => ({ list, entry: each }));
  const before = { general: lists, sections, conf, extras };
  const { saved, outcomes } = decide(before, items, { running: [], variables: {}, ...reach });
  return { saved, outcomes, outcome: outcomes[0] };
}

test('a change for all workspaces reaches each copy of the list, and makes none', () => {
  const { saved } = run(decideAllow, 'a.test', { sections: [section('/x', { allow: [] }), section('/y', {})] });
  expect(saved.general.allow).toEqual(['default', 'a.test']);
  expect(saved.sections.map(({ lists }) => lists)).toEqual([{ allow: ['a.test'] }, {}]);
});

test('a change for all workspaces takes out of a section only what would hide it', () => {
  const sections = [section('/x', { allow: { add: ['a.test'], remove: ['b.test'] }, deny: [] })];
  const after = (decide, entry: string) => run(decide, entry, { sections }).saved.sections[0].lists;
  expect(after(decideAllow, 'b.test c.test')).toEqual({ allow: { add: ['a.test'], remove: [] }, deny: [] });
  expect(after(decideDeny, 'a.test github.com')).toEqual({ allow: { add: [], remove: ['b.test'] }, deny: [] });
});

test.each([
  [decideAllow, 'a.test b.test', undefined, { add: ['a.test'], remove: [] }],
  [decideAllow, 'b.test', { add: [], remove: ['b.test'] }, { add: [], remove: [] }],
  [decideAllow, 'a.test', ['c.test'], ['c.test', 'a.test']],
  [decideDeny, 'a.test b.test', { add: ['a.test', 'b.test'], remove: [] }, { add: [], remove: ['b.test'] }],
])('--here stores the difference from what is inherited (%#)', (decide, entries, own, stored) => {
  const sections = [section('/code', { allow: ['b.test'] }), section('/code/shop', own ? { allow: own } : {})];
  expect(run(decide, entries, { here, sections }).saved.sections[1].lists.allow).toEqual(stored);
});

test('each entry of one command has its own outcome', () => {
  const { outcomes } = run(decideDeny, 'a.test b.test github.com', { general: { allow: ['default', 'a.test'] } });
  expect(outcomes).toMatchObject([
    { changed: true, denials: [] },
    { changed: false, denials: [] },
    { changed: true, denials: ['github.com'] },
  ]);
});

test.each([
  ['a timed entry', { expires: 9 }, { expires: 9 }],
  ['--here under lea.conf', { here, conf: { allow: [] } }, here],
  [
    'an entry for a sandbox with a list of its own',
    { running: running({ fixed: { allow: [] } }) },
    { ...here, start: 's' },
  ],
])('%s is an extra', (_name, given, extra) => {
  expect(run(decideAllow, 'a.test', given).saved.extras).toEqual([{ list: 'allow', entry: 'a.test', ...extra }]);
});

test.each([
  [{ general: { deny: ['x.a.test'] } }, ['x.a.test'], []],
  [{ general: { deny: ['x.a.test', 'a.test'] } }, ['x.a.test'], ['a.test']],
  [{ general: { deny: ['x.a.test'] }, expires: 9 }, [], ['x.a.test']],
  [{ general: { deny: ['a.test:22', 'y.x.a.test'] } }, [], []],
  [{ running: running({ fixed: { deny: ['x.a.test'] } }) }, ['x.a.test'], []],
  [{ here, general: { deny: ['x.a.test'] }, running: running({}) }, [], ['x.a.test']],
  [{ here, running: running({ fixed: { deny: ['x.a.test'] } }) }, [], ['x.a.test']],
  [{ here, sections: [section('/code', { deny: ['x.a.test'] })] }, ['x.a.test'], []],
  [{ general: { deny: ['*'] } }, [], ['*']],
])('allow x.a.test with %j lifts %j and is beaten by %j', (given, denials, beatenBy) => {
  expect(run(decideAllow, 'x.a.test', given).outcome).toMatchObject({ denials, beatenBy });
});

test.each([
  ['a.test', { general: { allow: ['a.test'] } }, []],
  ['a.test', { general: { internalHosts: ['a.test'], gitSsh: ['a.test'] } }, []],
  ['a.test', { extras: [{ list: 'allow', entry: 'a.test', expires: 9 }] }, []],
  ['a.test', { here, general: { allow: ['a.test'] }, sections: [section('/other', { allow: ['*'] })] }, []],
  ['*', { general: { allow: ['default', '*'] } }, []],
  ['5432', { list: 'hostPorts', general: { hostPorts: ['5432'], allow: ['*'] } }, []],
  ['github.com', { list: 'gitSsh', general: { gitSsh: ['github.com'] } }, []],
  ['gist.github.com', {}, ['gist.github.com']],
  ['claude.ai', {}, ['claude.ai']],
  ['a.test', { general: { allow: ['a.test', 'x.a.test:81'] } }, ['a.test']],
  ['a.test', { sections: [section('/other', { allow: ['*'] })] }, ['a.test']],
  ['a.test', { running: running({ added: ['a.test'] }) }, ['a.test']],
  ['a.test', { running: running({ fixed: { allow: ['a.test'] } }) }, ['a.test']],
  ['a.test', { variables: { allow: ['a.test'] } }, ['a.test']],
  ['a.test', { here, conf: { allow: ['a.test'] } }, ['a.test']],
  ['x.a.test', { extras: [{ list: 'allow', entry: 'a.test', expires: 9, ...here }] }, ['x.a.test']],
  ['github.com', { list: 'gitSsh', variables: { gitSsh: ['github.com'] } }, ['github.com:22']],
])('deny %s with %j adds %j to egress.deny', (entry, given, denials) => {
  expect(run(decideDeny, entry, given).outcome).toMatchObject({ denials, changed: true });
});

test('deny --here does not claim to undo a timed * of all workspaces', () => {
  const extras = [{ list: 'allow', entry: '*', expires: 9 }];
  expect(() => run(decideDeny, '*', { here, extras })).toThrow('more than this workspace');
});

test('deny * reaches a sandbox that was launched with it', () => {
  const { saved } = run(decideDeny, '*', { running: running({ added: ['*'] }) });
  expect(saved.extras).toEqual([{ list: 'allow', entry: '*', withdrawn: true, start: 's', ...here }]);
});

test.each([
  ['*', /every public name/],
  ['.com', /public suffix/],
  ['co.uk', /public suffix/],
  ['*.github.io', /public suffix/],
  ['compute.amazonaws.com', /public suffix/],
  ['storage.googleapis.com', /shared host/],
  ['windows.net', /shared host/],
])('%s warns', (entry, warning) => {
  expect(breadthWarning(entry)).toMatch(warning);
});

test.each(['example.org', 'me.github.io', 'mine.s3.amazonaws.com', ...PRESET_NAMES])('%s does not warn', (entry) => {
  expect(breadthWarning(entry)).toBeUndefined();
});
