import { join } from 'node:path';
import { Readable } from 'node:stream';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { readBuildOutput } from '../../../src/backends/docker/build-output.ts';
import { RemoteGuest } from '../../../src/backends/kubernetes/guest.ts';
import { SidecarLink } from '../../../src/backends/kubernetes/sidecar-link.ts';
import { parseConfFile } from '../../../src/config/conf-file.ts';
import { editLists } from '../../../src/config/edit-list.ts';
import { expandReferences } from '../../../src/config/references.ts';
import { parseYamlFile } from '../../../src/config/yaml-file.ts';
import { toolCallOf } from '../../../src/guest/tool-calls.ts';
import { repositorySettings } from '../../../src/integrations/github/git-files.ts';
import { Guest } from '../../../src/monitor/guest.ts';
import { findWebAccess } from '../../../src/policy/api/web-access.ts';
import { repositoryOfRemote } from '../../../src/policy/github/git.ts';
import { formatRule, parseRule } from '../../../src/policy/request-rules.ts';
import { keysFor } from '../../../src/policy/ssh/known-hosts.ts';
import { resolvePath } from '../../../src/policy/url-paths.ts';
import { SIDECAR_PROTOCOL, WINDOW_BYTES } from '../../../src/protocol/sidecar.ts';
import { GitFiles } from '../../../src/workspace/git/files.ts';
import { readIndex } from '../../../src/workspace/git/index-file.ts';
import { packRefs, readAllRefs, writeRef } from '../../../src/workspace/git/ref-files.ts';
import { complaint } from '../support/errors.ts';
import { scratch } from '../support/files.ts';
import { connection, message, messagesIn } from './frames.ts';
import { consult } from './support.ts';

it.each([
  ['[user]\nname = " A "\n', [['user.name', ' A ']]],
  ['[user]\nname = A\\\nB\\tC\n', [['user.name', 'AB\tC']]],
  ['[a]\nb = \\\n[remote "origin"] url = x\n', [['a.b', '[remote origin] url = x']]],
])("a repository's settings are read as git reads them: %j", (text, settings) => {
  expect(repositorySettings({ workspace: scratch({ '.git/config': text }) })).toEqual(settings);
});

it("a path of more than 4,095 bytes does not hide the rest of git's index", () => {
  const root = scratch();
  const entries = [`${'a/'.repeat(2100)}x`, 'b/.env'].map((path) => `100644 ${'c'.repeat(40)}\t${path}\n`);
  consult(root, ['git', 'init', '-q', '--template=']);
  consult(root, ['git', 'update-index', '--index-info'], entries.join(''));
  expect(readIndex(join(root, '.git')).startingWith('b/')).toEqual(['b/.env']);
});

it.each(['#', '?', '\\'])("a remote whose host ends at %s is not GitHub's", (mark) => {
  expect(repositoryOfRemote(`https://a.test${mark}@github.com/me/shop`)).toBeUndefined();
});

it.each(['#old.test,a.test', '# old.test,a.test', 'a.test,!a.test', 'a.test,!*.TEST'])(
  'known_hosts has no key for a.test in %s',
  (names) => {
    expect(keysFor('a.test', `${names} ssh-ed25519 AAAA\n!b.test,a.test ssh-ed25519 BBBB\n`)).toMatchObject([
      { key: 'BBBB' },
    ]);
  },
);

it('a model call with a member named toString is judged like any other', () => {
  const odd = { toString: 1 };
  const body = {
    model: odd,
    messages: [{ type: odd, input: 1 }],
    tools: [{ type: odd, environment: { type: odd } }, { type: ['mcp', odd] }],
  };
  expect(findWebAccess(body)).toEqual([{ kind: 'fetch', what: 'the tool mcp' }]);
});

it.each(['"a.test" "b.test"', "'a.test','b.test'"])('lea.conf refuses the two quoted values %s', (value) => {
  expect(complaint(() => parseConfFile('lea.conf', `LEA_EGRESS_ALLOW=${value}`))).toContain('Quote the whole value');
});

it('$constructor is a variable like any other', () => {
  expect(complaint(() => expandReferences('$constructor', {}, 'apiKey'))).toContain('constructor, which is not set');
});

it("a value in a template's braces is not repeated in a warning of Node's", () => {
  const warn = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
  onTestFinished(() => warn.mockRestore());
  const text = 'providers: { anthropic: { apiKey: {{ made-up }} } }\n';
  editLists(parseYamlFile('config.yaml', text), [{ path: ['egress', 'allow'], entries: ['a.test'] }]);
  expect(warn).not.toHaveBeenCalled();
});

it.each([
  ['{"stream":"no space"}\n{"errorDetail":{"message":"code 1"}}\n', [{ line: 'no space' }, { failure: 'code 1' }]],
  ['{"stream":"Step 1\\n"}\n\n{"stream":"St', [{ line: 'Step 1' }]],
])("a build's last words are kept, and half a message is no error: %j", async (json, told) => {
  expect(await Readable.from(readBuildOutput(Readable.from([json]))).toArray()).toEqual(told);
});

it.each(['\r', '\u2028'])('a patch shows a file with %j in its name', (mark) => {
  const command = `*** Add File: a\n+x\n*** Add File: ../b${mark}c\n+x\n`;
  expect(toolCallOf({ tool_name: 'apply_patch', cwd: '/code', tool_input: { command } }).paths).toEqual([
    'a',
    `../b${mark}c`,
  ]);
});

it.each(['%%32e%2e', '%25%32%65%25%32%65', 'a%%32f..', `.%${'25'.repeat(5000)}2e`])(
  'a dot segment is seen in escapes that are made of escapes (%#)',
  (segment) => expect(resolvePath(`/up/${segment}/b`)).toBeUndefined(),
);

it.each([
  ['POST a.test/\u017f\u212a', 'POST a.test/%C5%BF%E2%84%AA'],
  ['POST a.test/.$', 'POST a.test/.%24'],
  ['POST https://a.test?to=/up', undefined],
  ['POST https://a.test#/up', undefined],
])('the rule %s reads the same once saved, or is refused', (text, saved) => {
  const rule = parseRule(text);
  expect([rule && formatRule(rule), parseRule(saved ?? '')]).toEqual([saved, rule]);
});

describe("a sandbox's ref", () => {
  const [A, B] = [...'ab'].map((digit) => digit.repeat(40));

  it.each([
    { 'refs/heads/a': `${A.toUpperCase()}\n` },
    { 'refs/heads/a': `${A} x\n` },
    { 'packed-refs': `# pack-refs with: refs/heads/a\n${A} refs/heads/a\n` },
  ])('can be moved however it is spelled: %j', (files) => {
    expect(writeRef(new GitFiles(scratch(files)), 'refs/heads/a', A, B)).toBe(true);
  });

  it('keeps a name that is not UTF-8 when others are packed or deleted', () => {
    const own = new GitFiles(scratch({ 'packed-refs': Buffer.from(`${A} refs/heads/\xe9\n`, 'latin1') }));
    expect([packRefs(own, new Map([['refs/heads/é', B]])), writeRef(own, 'refs/heads/é', B, undefined)]).toEqual([
      true,
      true,
    ]);
    expect([...readAllRefs(own, [], false)]).toEqual([['refs/heads/\udce9', A]]);
  });
});

it('a sidecar that floods an unread run is cut off, and its next connection is given no new window', async () => {
  const remote = new RemoteGuest([], async () => {});
  new Guest({ stream: remote.stream }).start({ id: 'a' }, () => {});
  const connect = async () => {
    const link = connection();
    new SidecarLink(link.stream, (each, from) => remote.hear(each, from));
    link.stream.push(message({ type: 'hello', protocol: SIDECAR_PROTOCOL, runs: [], stock: [] }));
    await nextTurn();
    return link;
  };
  const { stream } = await connect();
  const size = WINDOW_BYTES / 2;
  const bytes = Buffer.alloc(size).toString('base64');
  for (let at = 0; at < 6 * WINDOW_BYTES; at += size)
    stream.push(message({ type: 'output', run: 'a', at, stream: 'stdout', bytes }));
  await nextTurn();
  expect(stream.destroyed).toBe(true);
  const [follow, got] = messagesIn((await connect()).sent).slice(-2);
  expect([follow.type, got.type]).toEqual(['follow', 'got']);
  expect(follow.from - got.upTo).toBeGreaterThan(WINDOW_BYTES);
});
