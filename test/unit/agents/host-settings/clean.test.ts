import { expect, it } from 'vitest';
import { forProjects, settingsRule } from '../../../../src/agents/host-settings/claude.ts';
import { CREDENTIALS, clean, SECRET, SET_BY_LEA } from '../../../../src/agents/host-settings/clean.ts';
import { configRule } from '../../../../src/agents/host-settings/codex.ts';
import { redact, redactArguments, LEFT_OUT as X } from '../../../../src/agents/host-settings/redact.ts';

const nest = (path: string, value: unknown) => path.split('.').reduceRight((inner, name) => ({ [name]: inner }), value);

it.each([
  ['postgres://ann:hunter2@db/shop', 'postgres://db/shop'],
  ['https://mcp.example/sse?team=a&api_key=hunter2&b=1', `https://mcp.example/sse?team=a&api_key=${X}&b=1`],
  ['https://mcp.example/s/a1b2c3d4e5f6a7b8c9d0e1f2/mcp', `https://mcp.example/s/${X}/mcp`],
  ['curl -H "Authorization: Bearer hunter2" x', `curl -H "Authorization: Bearer ${X}" x`],
  ['X-Api-Key: hunter2', `X-Api-Key: ${X}`],
  ['SHOP_TOKEN="hunter 2" notify --password hunter2 -v', `SHOP_TOKEN=${X} notify --password ${X} -v`],
  ['--env=DB_PASS=hunter2', `--env=DB_PASS=${X}`],
  ['{"apiKey":"hunter2"}', `{"apiKey":${X}}`],
  ['notify ghp_madeUpMadeUpMadeUp', `notify ${X}`],
  ['postgres://app:Zx/9kQpw@db.test/app', 'postgres://db.test/app'],
  ['curl -u me:hunter22 -s', `curl -u me:${X} -s`],
  ['a1b2c3d4e5f6a7b8c9d0e1f2', X],
])('redacts %s', (text, redacted) => expect(redact(text)).toBe(redacted));

it.each([
  '/home/ann/.claude/plugins/cache/shop/tea/a1b2c3d4e5f6a7b8c9d0e1f2',
  'ssh://git@github.com/shop/plugins.git',
  'claude-sonnet-4-5-20250929',
  'Bash(gh auth:*)',
  'http://localhost:4873/@shop/lib',
  'docker run -u 1000:1000 image',
  'notify --token $TOKEN --key-file /keys/a --author ann',
  '@modelcontextprotocol/server-filesystem',
])('leaves %s alone', (text) => expect(redact(text)).toBe(text));

it("redacts the argument after a secret's flag", () => {
  expect(redactArguments(['--api-key', 'hunter2', '--no-auth', '-p', '80'])).toEqual([
    '--api-key',
    X,
    '--no-auth',
    '-p',
    '80',
  ]);
});

it.each([
  ['apiKeyHelper', 'pass show', CREDENTIALS, settingsRule],
  ['awsAuthRefresh', 'aws sso login', CREDENTIALS, settingsRule],
  ['otelHeadersHelper', 'headers.sh', CREDENTIALS, settingsRule],
  ['env.ANTHROPIC_BASE_URL', 'https://gateway.example', CREDENTIALS, settingsRule],
  ['env.CLAUDE_CODE_USE_BEDROCK', '1', CREDENTIALS, settingsRule],
  ['env.ANTHROPIC_API_KEY', 'hunter2', SECRET, settingsRule],
  ['env.DATABASE_URL', 'postgres://ann:hunter2@db', SECRET, settingsRule],
  ['env.https_proxy', 'http://proxy.example', SET_BY_LEA, settingsRule],
  ['mcpServers.a.env.WHATEVER', 'hunter2', SECRET, undefined],
  ['mcpServers.a.headers.X-Team', 'hunter2', SECRET, undefined],
  ['mcpServers.a.oauth.clientSecret', 'hunter2', SECRET, undefined],
  ['mcp_servers.a.http_headers.X-Team', 'hunter2', SECRET, configRule],
  ['mcp_servers.a.bearer_token', 'hunter2', SECRET, configRule],
  ['shell_environment_policy.set.NPM_TOKEN', 'hunter2', SECRET, configRule],
  ['profiles.work.model_provider', 'azure', CREDENTIALS, configRule],
  ['chatgpt_base_url', 'https://gateway.example', CREDENTIALS, configRule],
])('leaves out %s', (what, value, why, rule) => {
  const cleaned = clean(nest(what, value), rule);
  expect(cleaned.omissions).toEqual([{ what, why }]);
  expect(JSON.stringify(cleaned.value)).not.toContain(value);
});

it.each([
  ['env.MAX_THINKING_TOKENS', '8000'],
  ['env.EDITOR', 'vim'],
  ['mcpServers.a.env.LOG_LEVEL', 'debug'],
  ['mcpServers.a.env.SHOP_TOKEN', '$SHOP_TOKEN'],
  ['mcpServers.a.headers.Authorization', 'Bearer $SHOP_TOKEN'],
  ['mcp_servers.a.bearer_token_env_var', 'SHOP_TOKEN'],
  ['mcp_servers.a.env_http_headers.X-Api-Key', 'SHOP_TOKEN'],
])('keeps %s', (path, value) => expect(clean(nest(path, value))).toEqual({ value: nest(path, value), omissions: [] }));

it("drops other projects' plugins", () => {
  const plugins = { a: [{ scope: 'user' }], b: [{ projectPath: '/shop' }], c: [{ projectPath: '/other' }] };
  expect(forProjects({ plugins }, ['/shop'])).toEqual({ plugins: { a: plugins.a, b: plugins.b } });
});
