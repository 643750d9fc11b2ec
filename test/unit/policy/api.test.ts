import fc from 'fast-check';
import { expect, it } from 'vitest';
import { decideInference } from '../../../src/policy/api/inference.ts';
import { parseUnambiguous } from '../../../src/policy/api/json.ts';
import { Meter } from '../../../src/policy/api/meter.ts';
import { matchCall, SHAPES } from '../../../src/policy/api/shapes.ts';
import { hasNoDotSegment } from '../../../src/policy/url-paths.ts';
import { seeded } from '../fuzz/support.ts';

const SEEDED = seeded();

it.each([
  ['POST', '/v1/messages?beta=true', { shape: 'messages', metered: true, url: '/v1/messages?beta=true' }],
  ['POST', '/v1/messages/count_tokens', { metered: false }],
  ['GET', '/models/vendor/model-1', { shape: 'chat' }],
  [
    'POST',
    '/v1beta/models/g-1.5:streamGenerateContent?key=own&alt=sse&$httpMethod=DELETE',
    { url: '/v1beta/models/g-1.5:streamGenerateContent?alt=sse' },
  ],
  ['POST', '/api/chat', { shape: 'ollama' }],
])('%s %s is inference', (method, url, call) => expect(matchCall(SHAPES, method, url)).toMatchObject(call));

it.each([
  'POST /v1/files',
  'POST /v1/messages/batches',
  'GET /v1/messages',
  'TRACE /v1/messages',
  'GET /v1/organizations/api_keys',
  'POST /v1/messages/../files',
  'POST /v1/messages/%2e%2e/files',
  'POST //v1/messages',
  'POST /V1/Messages',
  'POST /v1/messages;/../files',
  'GET /v1/models/../files',
  'GET /models/a%2f..%2f..%2ffiles',
  'DELETE /models/m',
  'GET /responses/resp_1',
  'POST /v1beta/models/m:batchGenerateContent',
  'POST /api/pull',
])('%s is not', (line) => expect(matchCall(SHAPES, ...line.split(' '))).toBeUndefined());

it.each([
  ['/@corp%2flib', true],
  ['/a/..b/c?x=../y', true],
  ...['/..', '/a/../b', '/%2E%2e/b', '/a%2f..%2fb', '/a\\..\\b', '/..;/b', '/%252e%252e/b'].map((url) => [url, false]),
])('a service path %s stays below its base: %s', (url, stays) => expect(hasNoDotSegment(url)).toBe(stays));

const judge = (body, rules = {}, shape = 'messages') => {
  const bytes = Buffer.from(typeof body === 'string' ? body : JSON.stringify(body));
  return decideInference({ shape, metered: true, url: '/' }, bytes, {
    provider: 'p',
    allowRemoteFetch: false,
    modelOnly: false,
    ...rules,
  });
};
const inMessage = (part) => ({ messages: [{ content: [part] }] });
const URL = 'https://elsewhere.test/data';

it.each([
  { tools: [{ type: 'web_search_20250305' }, { type: 'web_fetch_20250910', name: 'web_fetch' }] },
  { tools: [{ type: 'code_execution_20250825' }] },
  { mcp_servers: [{ url: URL }] },
  inMessage({ type: 'tool_result', content: [{ type: 'document', source: { type: 'url', url: URL } }] }),
  inMessage({ type: 'image_url', image_url: { url: URL } }),
  inMessage({ type: 'image_url', Image_URL: { URL } }),
  { plugins: [{ id: 'file-parser' }] },
  { tools: [{ type: 'mcp', server_url: URL }] },
  { tools: [{ type: 'shell', environment: { type: 'container_auto' } }] },
  { input: [{ content: [{ type: 'input_file', file_url: URL }] }] },
  { type: 'tool_use', input: [{ content: [{ type: 'input_file', file_url: URL }] }] },
  { input: [{ type: 'additional_tools', tools: [{ type: 'code_interpreter' }] }] },
  { compound_custom: { tools: { enabled_tools: ['visit_website'] } } },
  { prompt: { variables: { metadata: { type: 'input_image', image_url: URL } } } },
  { tools: [{ url_context: {} }] },
  { tools: [{ type: 'function', urlContext: {} }] },
  { tools: [{ functionDeclarations: [], notInventedYet: {} }] },
  { tools: [{ type: 'not_invented_yet', name: 'harmless' }] },
  { tools: [{ type: 'openrouter:browser_use' }] },
  { tools: [{ type: 'openrouter:shell' }] },
  { tools: [{ type: 'openrouter:subagent', parameters: { tools: [{ type: 'openrouter:web_fetch' }] } }] },
  { tools: [{ type: 'file_search', vector_store_ids: ['vs_1'] }] },
  { compound_custom: { tools: { enabled_tools: ['web_search', 'browser_automation'] } } },
  { model: 'groq/compound-mini' },
  { model: 'm', models: ['n', 'openrouter/fusion'] },
  { contents: [{ parts: [{ fileData: { fileUri: URL } }] }] },
])('%j sends the provider elsewhere', (body) => {
  expect(judge(body)).toMatchObject({
    code: 'remote-fetch',
    reason: expect.stringContaining('providers.p.allowRemoteFetch'),
  });
  expect(judge(body, { allowRemoteFetch: true }).allowed).toBe(true);
  expect(judge(body, { allowRemoteFetch: true, modelOnly: true }).allowed).toBe(false);
});

it.each([
  { tools: [{ type: 'web_search' }] },
  { tools: [{ googleSearch: {} }] },
  { web_search_options: {} },
  { model: 'm:online' },
  { models: ['m:online', 'n'] },
  { tools: [{ type: 'builtin_function', function: { name: '$web_search' } }] },
])('%j is a search, which only --model-only refuses', (body) =>
  expect([judge(body).allowed, judge(body, { modelOnly: true }).code]).toEqual([true, 'remote-fetch']),
);

it.each([
  { tools: [{ name: 'mcp__local__web_fetch', input_schema: { properties: { image_url: { url: URL } } } }] },
  { tools: [{ type: 'function', function: { name: 'web_search' } }], mcp_servers: [] },
  { tools: [{ type: null, name: 'a', some_new_option: true, input_examples: [{ tools: ['hammer'] }] }] },
  { tools: ['bash_20250124', 'text_editor_20250728', 'tool_search_tool_bm25_20251119'].map((type) => ({ type })) },
  { tools: [{ type: 'namespace', tools: [{ type: 'custom' }] }, { type: 'local_shell' }, { type: 'tool_search' }] },
  { tools: [{ functionDeclarations: [{ name: 'a' }], urlContext: null }] },
  { toolConfig: { tools: [{ toolSpec: { name: 'a' } }, { cachePoint: { type: 'default' } }] } },
  { model: 'org/compound-chemistry', format: { properties: { tools: { type: 'array' } } } },
  inMessage({ type: 'tool_use', input: { source: { type: 'url' } } }),
  inMessage({ type: 'image_url', image_url: { url: 'data:image/png;base64,AA==' } }),
  inMessage({ type: 'text', text: `{"mcp_servers": ["${URL}"]}` }),
])('%j is harmless, and goes on byte for byte', (body) => {
  const text = JSON.stringify(body, null, 1);
  expect(String(judge(text, { modelOnly: true }).body)).toBe(text);
});

it.each(['', '[]', '{"a":', '{"mcp_servers":[{}],"mcp_\\u0073ervers":[]}'])('%j is not a request', (text) => {
  expect(judge(text).code).toBe('bad-request');
});

it('takes any JSON object that repeats no member', () => {
  const objects = fc.dictionary(fc.string(), fc.jsonValue());
  fc.assert(
    fc.property(objects, (value) => parseUnambiguous(JSON.stringify(value)) !== undefined),
    SEEDED,
  );
});

it('asks a streamed chat completion for its usage', () => {
  const { body } = judge({ stream: true, stream_options: { include_usage: false } }, {}, 'chat');
  expect(JSON.parse(body)).toEqual({ stream: true, stream_options: { include_usage: true } });
});

const sse = (...events) => [
  'text/event-stream',
  events.map((event) => `event: e\r\ndata: ${JSON.stringify(event)}\r\n\r\n`).join(''),
];
const json = (value) => ['application/json', JSON.stringify(value, null, 2)];
const CACHED = { input_tokens: 10, output_tokens: 1, cache_read_input_tokens: 3, cache_creation_input_tokens: 2 };
const WRITTEN = { cached_tokens: 3, cache_write_tokens: 5 };
const reasoned = (usage, reasoning_tokens) =>
  json({ usage: { prompt_tokens: 32, ...usage, completion_tokens_details: { reasoning_tokens } } });

it.each([
  ['messages', json({ usage: CACHED }), [10, 1, 3, 2]],
  [
    'messages',
    sse({ message: { usage: CACHED } }, { text: 'é "usage"' }, { usage: { output_tokens: 7 } }),
    [10, 7, 3, 2],
  ],
  ['messages', json({ usage: { ...CACHED, iterations: [CACHED, CACHED] } }), [20, 2, 6, 4]],
  [
    'chat',
    json({ usage: { prompt_tokens: 10, completion_tokens: 7, prompt_tokens_details: { cached_tokens: 3 } } }),
    [7, 7, 3, 0],
  ],
  ['chat', reasoned({ completion_tokens: 9, total_tokens: 135 }, 94), [32, 103, 0, 0]],
  ['chat', reasoned({ completion_tokens: 94, total_tokens: 135 }, 9), [32, 103, 0, 0]],
  ['chat', reasoned({ completion_tokens: 9 }, 94), [32, 103, 0, 0]],
  ['chat', reasoned({ completion_tokens: 103, total_tokens: 135 }, 94), [32, 103, 0, 0]],
  ['responses', json({ usage: { input_tokens: 10, input_tokens_details: WRITTEN } }), [2, 0, 3, 5]],
  ['chat', json({ usage: { prompt_tokens: 10, prompt_tokens_details: WRITTEN } }), [2, 0, 3, 5]],
  ['chat', json({ usage: { prompt_tokens: 4, prompt_tokens_details: WRITTEN } }), [0, 0, 3, 1]],
  ['chat', sse({ usage: null }, { x_groq: { usage: { prompt_tokens: 10, completion_tokens: 7 } } }), [10, 7, 0, 0]],
  [
    'responses',
    sse({ response: { usage: null } }, { response: { usage: { input_tokens: 10, output_tokens: 7 } } }),
    [10, 7, 0, 0],
  ],
  [
    'gemini',
    sse(
      { usageMetadata: { promptTokenCount: 10 } },
      { usageMetadata: { promptTokenCount: 10, candidatesTokenCount: 5, thoughtsTokenCount: 2 } },
    ),
    [10, 7, 0, 0],
  ],
  ['gemini', json([{}, { usageMetadata: { promptTokenCount: 10, cachedContentTokenCount: 3 } }]), [7, 0, 3, 0]],
  [
    'ollama',
    ['application/x-ndjson', '{"done":false}\n{"done":true,"prompt_eval_count":10,"eval_count":7}'],
    [10, 7, 0, 0],
  ],
])('counts a %s answer however it is cut (%#)', (shape, [type, text], figures) => {
  const bytes = Buffer.from(text);
  fc.assert(
    fc.property(fc.integer({ min: 1, max: bytes.length }), (size) => {
      const meter = new Meter(shape, 4000);
      meter.begin(type);
      for (let at = 0; at < bytes.length; at += size) meter.feed(bytes.subarray(at, at + size));
      const { input, output, cacheRead, cacheWrite } = meter.finish(true);
      expect([input, output, cacheRead, cacheWrite]).toEqual(figures);
    }),
    SEEDED,
  );
});

it.each([
  ['responses', sse({ delta: 'a' }, { delta: 'b' }, { delta: 'c' }), { input: 1000, output: 3 }],
  ['messages', sse({ message: { usage: { input_tokens: 9, output_tokens: 2 } } }, {}, {}, {}), { input: 9, output: 4 }],
  ['gemini', ['application/json', '[{"text": "abcdefghi'], { input: 1000, output: 5 }],
])('estimates a %s stream that the client left before the usage came', (shape, [type, text], tokens) => {
  const meter = new Meter(shape, 4000);
  meter.begin(type);
  meter.feed(Buffer.from(text));
  expect(meter.soFar()).toMatchObject(tokens);
  expect(meter.finish(false)).toMatchObject(tokens);
});

const OPENING = { message: { usage: { input_tokens: 9, output_tokens: 1 } } };

it.each([
  ['messages', 'fails in good order', sse(OPENING, {}, {}, { type: 'error' }), true, 4],
  ['messages', 'is left after its usage', sse(OPENING, {}, {}, { usage: { output_tokens: 2 } }, {}), false, 2],
  ['chat', 'is left after its usage', sse({}, {}, { usage: { prompt_tokens: 9, completion_tokens: 2 } }), false, 2],
  ['chat', 'goes on after its usage', sse({ usage: { prompt_tokens: 9, completion_tokens: 1 } }, {}, {}), false, 3],
  ['gemini', 'reports only its input', sse(...Array(3).fill({ usageMetadata: { promptTokenCount: 9 } })), false, 3],
])('counts the output of a %s stream that %s', (shape, _how, [type, text], complete, output) => {
  const meter = new Meter(shape, 4000);
  meter.begin(type);
  meter.feed(Buffer.from(text));
  expect(meter.finish(complete)).toMatchObject({ input: 9, output });
});

it('refuses a response that would be made in the background', () => {
  expect(judge({ background: true }, {}, 'responses').reason).toContain('cannot be counted');
});
