import { expect } from 'vitest';
import { PROVIDERS } from '../../../src/config/providers.ts';
import { scriptedModel } from '../support/models.ts';
import { startProvider } from '../support/provider.ts';
import { testEach } from '../support/tiers.ts';
import { World } from '../support/world.ts';

const SECRET = 'made-up-collector-secret-0123456789';
const LOOK = 'env > seen.txt';

testEach(
  [
    { agent: 'claude', provider: 'anthropic', tool: { name: 'Bash', input: { command: LOOK } }, args: ['-p'] },
    { agent: 'codex', provider: 'openai', tool: { name: 'exec_command', input: { cmd: LOOK } }, args: ['exec'] },
    {
      agent: 'gemini',
      provider: 'gemini',
      tool: { name: 'run_shell_command', input: { command: LOOK } },
      args: ['-p'],
      backend: 'docker',
    },
    {
      agent: 'opencode',
      provider: 'openai',
      tool: { name: 'bash', input: { command: LOOK, description: 'Look' } },
      args: ['run'],
      backend: 'docker',
    },
  ],
  ({ backend }) => backend !== 'docker',
)("$agent's telemetry reaches the collector with a secret that it never holds", async (row) => {
  const [model, collector] = await Promise.all([
    startProvider(scriptedModel(row.tool)),
    startProvider((_call, response) => response.end()),
  ]);
  const { keyVariable, baseUrlVariable } = PROVIDERS[row.provider];
  const world = new World({
    backend: row.backend ?? 'bubblewrap',
    agents: true,
    env: {
      [keyVariable]: model.key,
      [baseUrlVariable]: model.url,
      LEA_INTERNAL_HOSTS: 'llm.corp.example',
      OTLP: SECRET,
    },
    config: { telemetry: { endpoint: `${collector.url}/otlp`, header: 'x-collector-key', secret: '$OTLP' } },
  });

  const result = await world.lea([row.agent, ...row.args, 'Look around.']);
  const { stdout } = await world.inside('cat seen.txt; curl -s lea-proxy:8415/telemetry/api/query');

  expect(result.code, result.stderr).toBe(0);
  expect(collector.calls.length).toBeGreaterThan(0);
  for (const { url, headers } of collector.calls) {
    expect([url, headers['x-collector-key']]).toEqual([
      expect.stringMatching(/^\/otlp\/v1\/(logs|metrics|traces)$/),
      SECRET,
    ]);
  }
  expect(stdout).toMatch(/LEA_AGENT=.*only OTLP exports/s);
  expect(stdout).not.toContain(SECRET);
});
