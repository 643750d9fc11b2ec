import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { AGENTS } from '../agents/catalogue.ts';
import { hookScript, mcpScript } from '../agents/guest-programs.ts';
import { instructions, type SandboxFacts } from '../agents/instructions.ts';
import { GH_FILES } from '../policy/github/access.ts';
import { INSIDE } from '../policy/inside.ts';
import { shellWord } from '../policy/text.ts';
import { TRUST } from '../policy/trust.ts';
import { realPath } from '../system/links.ts';
import type { Mount } from '../workspace/mounts/arrange.ts';
import type { SandboxPlan } from './backend.ts';
import { javaKeystore } from './keystore.ts';
import { writeShared } from './shared-file.ts';

const sshConfig = (node: string) => `Host * !localhost !127.0.0.1 !::1
  ProxyCommand ${shellWord(node).replaceAll('%', '%%')} ${INSIDE.guest}/guest.cjs ssh %h %p
  GlobalKnownHostsFile ${INSIDE.knownHosts}
  StrictHostKeyChecking yes
`;

/** Debian's /etc/profile sets PATH afresh for a login shell. */
const PROFILE = '[ -z "$LEA_VERSIONS_PATH" ] || PATH=$LEA_VERSIONS_PATH:$PATH\n';

/** What programs inside read: the agents' instructions, hook and MCP server, ssh's and gh's settings, and authorities. */
export function systemFiles(plan: SandboxPlan, facts: SandboxFacts): Record<string, Buffer> {
  const files = trustFiles(plan.authorities);
  const node = facts.system === 'host' ? process.execPath : INSIDE.node;
  files['/etc/ssh/ssh_config'] = Buffer.from(sshConfig(node));
  if (facts.system === 'image') files['/etc/profile.d/lea-versions.sh'] = Buffer.from(PROFILE);
  for (const [target, text] of Object.entries(GH_FILES)) files[target] = Buffer.from(text);
  files[INSIDE.hook] = Buffer.from(hookScript(node));
  files[INSIDE.mcp] = Buffer.from(mcpScript(node));
  const { hidden, readOnly, autonomy, isTask } = plan;
  const told = instructions({ ...facts, hidden, readOnly, autonomy, isTask });
  for (const agent of Object.values(AGENTS)) {
    for (const [path, text] of Object.entries(agent.systemFiles(told, plan.autonomy))) files[path] = Buffer.from(text);
  }
  return files;
}

export function writeSystemFiles(directory: string, plan: SandboxPlan, facts: SandboxFacts): Mount[] {
  const mounts = Object.entries(systemFiles(plan, facts)).map(([target, content]) => {
    const source = join(directory, target.slice(1).replaceAll('/', '-'));
    writeShared(source, content);
    return { source, target, writable: false };
  });
  // For the programs that read no variable, or have been started without any.
  const usual = facts.system === 'image' ? HOST_BUNDLES[0] : hostBundle();
  const bundle = mounts.find(({ target }) => target === TRUST.bundle);
  return usual && bundle
    ? [...mounts, { ...bundle, target: facts.system === 'image' ? usual : realPath(usual) }]
    : mounts;
}

const HOST_BUNDLES = ['/etc/ssl/certs/ca-certificates.crt', '/etc/pki/tls/certs/ca-bundle.crt', '/etc/ssl/cert.pem'];

/** The files that make clients trust these authorities beside the usual ones, by their paths inside. */
export function trustFiles(authorities: string[]): Record<string, Buffer> {
  if (authorities.length === 0) return {};
  const extra = authorities.join('\n');
  const bundle = `${usualAuthorities()}\n${extra}`;
  return {
    [TRUST.extra]: Buffer.from(extra),
    [TRUST.bundle]: Buffer.from(bundle),
    [TRUST.keystore]: javaKeystore(bundle),
    [TRUST.apt]: Buffer.from(`Acquire::https::CaInfo "${TRUST.bundle}";\n`),
  };
}

function hostBundle(): string | undefined {
  return HOST_BUNDLES.find((candidate) => existsSync(candidate));
}

/** The host's own bundle, or Node's where it has none. */
export function usualAuthorities(): string {
  const path = hostBundle();
  if (path) return readFileSync(path, 'utf8');
  return process.getBuiltinModule('node:tls').rootCertificates.join('\n');
}
