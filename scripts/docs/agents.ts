// The generated part of docs/reference/support.md.
import type { Agent } from '../../src/agents/agent.ts';
import { AGENTS } from '../../src/agents/catalogue.ts';
import { abilitiesOf } from '../../src/agents/summary.ts';
import { blocks, code, codes, table } from './markdown.ts';

export function agentRegions(): Record<string, string> {
  const agents = Object.entries(AGENTS);
  const versions = agents.map(([name, { title, package: from, pinned = '', oldestNode, shapes, providers }]) => [
    title === name ? code(name) : `${code(name)}, ${title}`,
    code(from),
    oldestNode ? `${pinned}, on Node ${oldestNode} or later` : pinned,
    codes(shapes),
    codes(providers),
  ]);
  const abilities = agents.map(([name, agent]) => {
    const { hooks, supervised, mcp } = abilitiesOf(agent);
    return [code(name), ...[hooks, supervised, mcp].map((able) => (able ? 'Yes' : 'No')), editorOf(agent)];
  });
  return {
    agents: blocks(
      table(['Agent', 'Package', 'Pinned version', 'APIs that it speaks', 'Provider: the first with a key'], versions),
      table(['Agent', "lea's hook", '`supervised` and `read-only`', "lea's MCP server", '`lea acp`'], abilities),
    ),
  };
}

function editorOf({ acp }: Agent): string {
  if (!acp) return 'No';
  return acp.adapter ? `Through ${code(acp.adapter.package)} ${acp.adapter.pinned}` : 'Yes';
}
