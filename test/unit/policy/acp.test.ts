import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { AcpFilter } from '../../../src/policy/acp/filter.ts';

const SECRET = 'made-up-secret';
const _meta = { key: SECRET };

function setUp(isTask = false) {
  const locate = (path: string) => (/^\/(app|alias)(\/|$)/.test(path) ? path.replace('/alias', '/app') : undefined);
  const filter = new AcpFilter({ agent: 'claude', workspace: '/app', isTask, locate });
  const editor = (message: object) => filter.fromEditor(JSON.stringify(message));
  const agent = (message: object) => filter.fromAgent(JSON.stringify(message));
  const update = (content: object, sessionId = 's') =>
    agent({ method: 'session/update', params: { sessionId, update: content } }).toEditor?.params.update;
  const tool = (more: object) => update({ sessionUpdate: 'tool_call', toolCallId: 't', ...more });
  const chunk = (content: object, sessionId?: string) =>
    update({ sessionUpdate: 'agent_message_chunk', content }, sessionId)?.content;
  return { filter, editor, agent, update, tool, chunk };
}

const PERMISSION = {
  method: 'session/request_permission',
  params: { sessionId: 's', toolCall: { toolCallId: 't' }, options: [] },
};

describe('from the agent', () => {
  const schemas = ['v1', 'v2'].map((version) =>
    readFileSync(`node_modules/@agentclientprotocol/sdk/schema/${version}/schema.unstable.json`, 'utf8'),
  );
  const methods = new Set([...schemas.join().matchAll(/"x-method": "(.*?)"/g)].map(([, name]) => name));

  test("of all the protocol's methods, only the two questions are requests that pass", () => {
    const params = { ...PERMISSION.params, mode: 'form', message: 'Which?', requestedSchema: {}, path: '/app/a' };
    const { agent } = setUp();
    const all = [...methods, '_zed/run', 'constructor', '__proto__'];

    expect(all).toEqual(expect.arrayContaining(['fs/write_text_file', 'terminal/create', 'mcp/message']));
    const passed = all.filter((method, id) => agent({ id, method, params }).toEditor);
    expect(passed.sort()).toEqual(['elicitation/create', 'session/request_permission']);
    expect(all.filter((method) => agent({ method, params }).toEditor)).toEqual([]);
  });

  test('a refusal is answered and reported', () => {
    const params = { mode: 'url', sessionId: 's', message: 'Go', url: 'https://site.example', requestedSchema: {} };
    expect(setUp().agent({ id: 7, method: 'elicitation/create', params })).toEqual({
      toAgent: { jsonrpc: '2.0', id: 7, error: { code: -32602, message: expect.stringContaining('lea') } },
      warning: expect.stringContaining('elicitation/create'),
    });
  });

  test('an extension is answered, and not reported', () => {
    expect(Object.keys(setUp().agent({ id: 7, method: '_own/queue' }))).toEqual(['toAgent']);
  });

  test('of two members with one name, only the one that was judged crosses', () => {
    const line = `{"method":"terminal/create","Method":"terminal/create",${JSON.stringify({ id: 1, ...PERMISSION }).slice(1)}`;
    expect(setUp().filter.fromAgent(line)).toEqual({ toEditor: { jsonrpc: '2.0', id: 1, ...PERMISSION } });
  });

  test.each([JSON.stringify([{ id: 1, ...PERMISSION }]), 'null', '{', '{"id":1,"result":{}}'])(
    '%s is dropped',
    (line) => {
      expect(setUp().filter.fromAgent(line).toEditor).toBeUndefined();
    },
  );

  test('what is nested too deeply to copy is refused', () => {
    const line = JSON.stringify({ id: 1, ...PERMISSION }).replace(
      '"t"',
      `"t","rawInput":${'['.repeat(1e5)}${']'.repeat(1e5)}`,
    );
    expect(setUp().filter.fromAgent(line)).toMatchObject({ toAgent: { error: { code: -32602 } } });
  });

  test('only so many questions may be open, each under its own id', () => {
    const { agent, editor } = setUp();
    const passes = (id: number) => 'toEditor' in agent({ id, ...PERMISSION });

    expect([passes(0), passes(0)]).toEqual([true, false]);
    expect(Array.from({ length: 99 }, (_, id) => passes(id + 1)).filter(Boolean)).toHaveLength(63);
    editor({ id: 0, result: { outcome: { outcome: 'cancelled' } } });
    expect(passes(100)).toBe(true);
  });

  test('an answer passes once, in the shape of its request, and in version 1 alone', () => {
    const { agent, editor } = setUp();
    editor({ id: 1, method: 'session/list' });
    editor({ id: 2, method: 'initialize', params: { protocolVersion: 2 } });
    const sessions = ['/app', '/etc'].map((cwd) => ({ sessionId: 's', cwd, _meta }));

    expect(agent({ id: 1, result: { sessions } }).toEditor.result).toEqual({
      sessions: [{ sessionId: 's', cwd: '/app' }],
    });
    expect(agent({ id: 1, result: { sessions } })).toEqual({});
    expect(agent({ id: 2, result: { protocolVersion: 2 } }).toEditor).toHaveProperty('error');
  });

  test('a call for a login says how to make one', () => {
    const { agent, editor } = setUp();
    editor({ id: 1, method: 'session/new', params: { cwd: '/app' } });

    const { error } = agent({ id: 1, error: { code: -32000, message: 'Log in.', data: _meta } }).toEditor;
    expect(error).toEqual({ code: -32603, message: expect.stringMatching(/Log in.*lea key set.*lea claude/s) });
  });

  test.each([
    ['/app/a.ts', '/dev/null/app/a.ts'],
    ['../../etc/passwd', '/dev/null/etc/passwd'],
    ['/app\\..\\..\\..\\a', '/dev/null/a'],
  ])('a diff of %s is of %s', (path, shown) => {
    const diff = { type: 'diff', oldText: '![a]', newText: '![b]' };
    expect(setUp().tool({ content: [{ ...diff, path, _meta }] }).content).toEqual([{ ...diff, path: shown }]);
  });

  test("a location passes if it is in the workspace, and never a task's", () => {
    const locations = [{ path: '/app/a.ts', line: 3 }, { path: '/etc/passwd' }];
    expect(setUp().tool({ locations }).locations).toEqual([locations[0]]);
    expect(setUp(true).tool({ locations }).locations).toEqual([]);
  });

  test('links and resources become words, and an image is its bytes alone', () => {
    const { chunk } = setUp();
    const uri = 'file:///etc/passwd';
    const image = { type: 'image', mimeType: 'image/png', data: 'AA==' };

    expect(chunk({ type: 'resource_link', name: 'a', uri })).toEqual({ type: 'text', text: uri });
    expect(chunk({ type: 'resource', resource: { uri, text: 'a' } })).toEqual({ type: 'text', text: 'a' });
    expect(chunk({ ...image, uri })).toEqual(image);
    expect(chunk({ ...image, mimeType: 'image/svg+xml' })).toBeUndefined();
  });

  test('no Markdown image crosses, whole or in pieces', () => {
    const { chunk, tool } = setUp();
    const say = (text: string, session?: string) => chunk({ type: 'text', text }, session).text;
    const image = '![a](https://site.example/a.png)';

    expect(JSON.stringify(tool({ title: image, rawInput: { [image]: [image] } }))).not.toContain('![');
    expect([say(image), say('a'), say('[0]')]).toEqual([image.replace('!', '! '), 'a', '[0]']);
    expect([say('!'), say('b', 'other'), say(''), say('[a](b)')]).toEqual(['!', 'b', '', ' [a](b)']);
  });

  test('no HTML that loads something crosses, however it is cut', () => {
    const { chunk, tool } = setUp();
    const say = (text: string) => chunk({ type: 'text', text }).text;
    for (const html of ['<IMG src="//a.example">', '<iframe\nsrc=//a.example>', '<video/poster=//a.example>']) {
      expect(JSON.stringify(tool({ title: html, rawInput: html }))).not.toMatch(/<[iv]/i);
      const cuts = [...html].map((_, at) => [html.slice(0, at), html.slice(at)]);
      for (const pieces of [[...html], ...cuts]) expect(pieces.map(say).join('')).not.toMatch(/<(img|iframe|video)/i);
    }
    expect(say('Vec<Image> <div class="a">')).toBe('Vec<Image> <div class="a">');
  });

  test("a command's output keeps its colours and no other escape sequence, and `_meta` nothing else", () => {
    const terminal_output = { terminal_id: 't', data: '\x1b[31ma\n\x1b]52;c;?\x07\x9b[1m' };
    expect(setUp().tool({ _meta: { ..._meta, terminal_output } })._meta).toEqual({
      terminal_output: { terminal_id: 't', data: '\x1b[31ma\n]52;c;?[1m' },
    });
  });
});

describe('from the editor', () => {
  test('the agent is offered no files, terminals, logins or URLs', () => {
    const clientCapabilities = {
      fs: { readTextFile: true, writeTextFile: true },
      terminal: true,
      auth: { terminal: true },
      elicitation: { form: {}, url: {} },
      _meta,
    };
    const { toAgent } = setUp().editor({
      id: 1,
      method: 'initialize',
      params: { protocolVersion: 2, clientCapabilities },
    });

    expect(toAgent.params).toEqual({
      protocolVersion: 1,
      clientCapabilities: {
        fs: { readTextFile: false, writeTextFile: false },
        terminal: false,
        elicitation: { form: {} },
        _meta: {},
      },
    });
  });

  test.each(['session/new', 'session/load', 'session/resume'])(
    '%s brings no server and no other directory',
    (method) => {
      const mcpServers = [
        { type: 'http', name: 'a', url: 'https://site.example', headers: [{ name: 'a', value: SECRET }] },
      ];
      const params = { sessionId: 's', cwd: '/alias/web', mcpServers, additionalDirectories: [SECRET], _meta };
      const { editor } = setUp();

      const crossing = editor({ id: 1, method, params });
      expect(crossing).toMatchObject({
        toAgent: { params: { cwd: '/app/web', mcpServers: [] } },
        note: expect.any(String),
      });
      expect(JSON.stringify(crossing)).not.toContain(SECRET);
      expect(Object.keys(editor({ id: 2, method, params: { ...params, cwd: '/other' } }))).toEqual(['toEditor']);
    },
  );

  test.each(['authenticate', 'providers/set', 'mcp/message', '_any'])('%s does not pass', (method) => {
    const { editor } = setUp();
    expect(editor({ id: 1, method, params: _meta })).toEqual({
      toEditor: expect.objectContaining({ id: 1, error: expect.anything() }),
    });
    expect(editor({ method, params: _meta })).toEqual({});
  });

  test('a file goes as a link, and what is no file as it is', () => {
    const thread = { type: 'resource', resource: { uri: 'zed:///agent/thread/1', text: 'Earlier.' } };
    const file = { type: 'resource', resource: { uri: 'file:///alias/.env#L1:2', text: SECRET } };
    const { toAgent } = setUp().editor({
      id: 1,
      method: 'session/prompt',
      params: { sessionId: 's', prompt: [thread, file] },
    });

    expect(toAgent.params.prompt).toEqual([
      thread,
      { type: 'resource_link', uri: 'file:///app/.env#L1:2', name: '.env#L1:2' },
    ]);
  });

  test("a cancellation passes, and an error's words do not", () => {
    const { agent, editor } = setUp();
    const cancel = { jsonrpc: '2.0', method: 'session/cancel', params: { sessionId: 's' } };
    agent({ id: 1, ...PERMISSION });

    expect(editor(cancel)).toEqual({ toAgent: cancel });
    const { toAgent } = editor({ id: 1, error: { code: 1, message: SECRET } });
    expect(toAgent).toMatchObject({ id: 1, error: { message: expect.not.stringContaining(SECRET) } });
  });
});
