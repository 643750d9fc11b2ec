import { ensureAgent } from '../agents/store.ts';
import { openBackend } from '../backends/select.ts';
import { downloadProxy } from '../config/upstream.ts';
import { describeLaunch } from './resolve.ts';
import { type Caller, findTarget, type SandboxOptions } from './target.ts';

/** Does now what a first launch would: builds the images and installs the configured agent. */
export async function buildAhead(caller: Caller, options: SandboxOptions): Promise<{ backend: string; agent: string }> {
  const { resolved, choice, plan } = describeLaunch(caller, findTarget(caller, options));
  const backend = await openBackend(choice, caller);
  backend.check(plan);
  const proxy = downloadProxy(resolved, caller.env);
  await backend.prepare(plan, proxy);
  await ensureAgent(
    { ...caller, authorities: plan.authorities, proxy },
    resolved.settings.agent,
    resolved.settings,
    plan.workspace,
  );
  return { backend: backend.name, agent: resolved.settings.agent };
}
