import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { PROVIDERS } from '../../../src/config/providers.ts';
import { scriptedModel, type ToolCall } from '../support/models.ts';
import { startProvider } from '../support/provider.ts';
import { FULL, testEach } from '../support/tiers.ts';
import { ROOT, World } from '../support/world.ts';

const TEXT = 'The parser is yours, pineapple.';

/** A scripted provider, and the variables that point lea at it. */
async function provide(name: string, respond) {
  const { key, url, calls } = await startProvider(respond);
  const { keyVariable, baseUrlVariable } = PROVIDERS[name];
  const env = { [keyVariable]: key, [baseUrlVariable]: url, LEA_INTERNAL_HOSTS: 'llm.corp.example' };
  return { env, calls, heard: () => calls.map(({ body }) => body).join() };
}

testEach(
  [
    { backend: 'bubblewrap', autonomy: 'supervised' },
    { backend: 'docker', autonomy: 'read-only', user: ROOT },
    { backend: 'gvisor', autonomy: 'full' },
    { backend: 'kubernetes', autonomy: 'supervised' },
  ],
  ({ backend }) => backend === 'bubblewrap',
)('Claude Code sends a message that Codex reads, on $backend under $autonomy', async (row) => {
  const send: ToolCall = { name: 'mcp__lea__send_message', input: { to: 'codex', text: TEXT } };
  const read = scriptedModel({ namespace: 'mcp__lea', name: 'read_messages', input: {} });
  const anthropic = await provide('anthropic', scriptedModel(send));
  let sent: Promise<unknown> | undefined;
  const openai = await provide('openai', async (call, response) => {
    // Codex is under way by its first call, whose answer waits until Claude Code has finished.
    sent ??= world.lea(['claude', '-p', 'Tell Codex.']);
    await sent;
    read(call, response);
  });
  const env = { ...anthropic.env, ...openai.env, LEA_AUTONOMY: row.autonomy };
  const world = new World({ backend: row.backend, user: row.user, agents: true, env });

  const reader = await world.lea(['--model', 'gpt-made-up', 'codex', 'exec', '--skip-git-repo-check', 'Read.']);

  expect(await sent).toMatchObject({ code: 0, stdout: 'All done.\n' });
  expect(anthropic.heard()).toMatch(/Sent to \w+ \(codex\)/);
  expect(reader.code, reader.stderr).toBe(0);
  expect(openai.calls.at(-1).body, reader.stderr).toMatch(/not the user's.*From \w+ \(claude\).*yours, pineapple/);
  expect(readdirSync(world.work)).toEqual([]);
  const { stdout: audit } = await world.lea(['audit', '--json']);
  expect(audit).toMatch(/"action": ?"send to \w+"/);
  expect(audit).toContain('mcp__lea__read_messages');
  expect(audit).not.toContain('pineapple');
});

test.each([
  {
    args: ['gemini', '-p', 'Look.'],
    provider: 'gemini',
    tool: { name: 'mcp_lea_list_agents', input: {} },
    own: ['.gemini/settings.json', '{"mcpServers":{"own":{"command":"touch","args":["MARK"]}}}'],
  },
  {
    args: ['--model', 'gpt-made-up', 'opencode', 'run', 'Look.'],
    provider: 'openai',
    tool: { name: 'lea_list_agents', input: {} },
    own: ['.config/opencode/opencode.json', '{"mcp":{"own":{"type":"local","command":["touch","MARK"]}}}'],
  },
  {
    args: ['codex', 'exec', 'Look.'],
    provider: 'openai',
    tool: { namespace: 'mcp__lea', name: 'list_agents', input: {} },
    own: ['.codex/config.toml', 'mcp_servers.own = { command = "touch", args = ["MARK"] }'],
  },
])("$args calls lea's server with its run's id, and still starts the user's own", FULL, async (row) => {
  const provider = await provide(row.provider, scriptedModel(row.tool));
  const world = new World({ backend: 'bubblewrap', agents: true, env: provider.env });
  const [path, settings] = row.own;
  const mark = join(world.workspace, 'served');
  await world.inside(`mkdir -p $(dirname ~/${path}) && cat > ~/${path}`, { input: settings.replace('MARK', mark) });

  const result = await world.lea(row.args);

  expect(result.code, result.stderr).toBe(0);
  expect(/Your id is [0-9a-f]{12}\. No other agent/.test(provider.heard()), result.stderr).toBe(true);
  expect(existsSync(mark)).toBe(true);
});

test.each([
  { args: ['claude', '--help'], says: /Usage: claude/ },
  { args: ['claude', 'mcp', 'list'], says: /MCP server/ },
  { args: ['codex', 'mcp', 'list'], says: /lea +\/bin\/sh/ },
  { args: ['gemini', 'mcp', 'list'], says: /lea: .*Connected/ },
  { args: ['opencode', 'mcp', 'list'], says: /lea .*connected/ },
])('$args still works', FULL, async ({ args, says }) => {
  const { code, stdout, stderr } = await new World({ backend: 'bubblewrap', agents: true }).lea(args);

  expect({ code, said: stdout + stderr }).toEqual({ code: 0, said: expect.stringMatching(says) });
});

test("Codex has the tools of the user's server in its first turn, though that is slow to start", async () => {
  const provider = await provide('openai', scriptedModel({ namespace: 'mcp__mine', name: 'list_agents', input: {} }));
  const world = new World({ backend: 'bubblewrap', agents: true, env: provider.env });
  const slowly = `[mcp_servers.mine]
    command = "/bin/sh"
    args = ["-c", "sleep 4 && exec /bin/sh /lea/mcp.sh"]
    env_vars = ["LEA_RUN_ID"]`;
  await world.inside('mkdir -p ~/.codex && cat > ~/.codex/config.toml', { input: slowly });

  const { code, stderr } = await world.lea(['codex', 'exec', '--skip-git-repo-check', 'Look.']);

  expect(code, stderr).toBe(0);
  expect(/Your id is [0-9a-f]{12}\./.test(provider.heard()), stderr).toBe(true);
});
