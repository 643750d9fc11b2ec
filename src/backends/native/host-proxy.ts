import { once } from 'node:events';
import { chmodSync, chownSync, closeSync, mkdirSync, openSync } from 'node:fs';
import { connect, type Socket } from 'node:net';
import { basename, join } from 'node:path';
import { PROXY_ENVIRONMENT } from '../../policy/inside.ts';
import { renewalsDirectoryFor, sharedFiles, stopDirectoryFor } from '../../protocol/layout.ts';
import { spawnApart } from '../../system/descriptors.ts';
import { installed, PROXY_NODE } from '../../system/installation.ts';
import { identify } from '../../system/processes.ts';
import { proxyOwner } from '../../system/user.ts';
import type { SandboxPlan } from '../backend.ts';
import type { Enrol } from './registry.ts';

// A monitor that dies before it has enrolled the proxy never says the word.
const AWAIT_WORD = 'read -r _ || exit; exec </dev/null';
// What an engine's restart policy does: start it again after a crash, but not for ever.
const SUPERVISE = 'crashes=0; until "$@"; do [ $((crashes += 1)) -lt 20 ] || exit 1; sleep 0.1; done';

/** Starts the proxy as a host process in a session of its own. */
export function startHostProxy(plan: SandboxPlan, outputDirectory: string, enrol: Enrol): void {
  const { sockets, bridge } = sharedFiles(plan.directory);
  for (const directory of [sockets, bridge]) mkdirSync(directory, { recursive: true, mode: 0o700 });
  chmodSync(sockets, 0o755);
  const owner = proxyOwner(plan.user);
  const changesUser = owner.uid !== plan.user.uid;
  if (changesUser) {
    for (const directory of [sockets, bridge]) chownSync(directory, owner.uid, owner.gid);
    // It reaches its files from its working directory. The directories above stay closed to all but root.
    chmodSync(plan.directory, 0o711);
  }

  const proxy = [process.execPath, ...PROXY_NODE, '--max-old-space-size=384', installed('dist/proxy.cjs'), '--socket'];
  const stop = `--stop=${stopDirectoryFor(plan.directory)}`;
  const renewals = `--renewals=${renewalsDirectoryFor(plan.directory)}`;
  const mark = `--sandbox=${plan.directory}`;
  const output = openSync(join(outputDirectory, 'proxy.log'), 'w', 0o600);
  const options = [stop, renewals, mark, ...(changesUser ? [`--user=${owner.uid}`] : [])];
  const args = ['-c', `${AWAIT_WORD}; ${SUPERVISE}`, 'lea-proxy', ...proxy, ...options];
  const supervisor = spawnApart('/bin/sh', args, ['pipe', output, output], {
    cwd: plan.directory,
    env: PROXY_ENVIRONMENT,
  });
  closeSync(output);
  supervisor.on('error', () => {}).unref();
  const gate = supervisor.stdin?.on('error', () => {});
  try {
    enrol({ ...identify(supervisor.pid ?? 0), mark });
    gate?.write('\n');
  } finally {
    gate?.end();
  }
}

export async function dialHostProxy(plan: SandboxPlan): Promise<Socket> {
  const { bridge, bridgeSocket } = sharedFiles(plan.directory);
  // By way of a descriptor, since the real path may be longer than a socket's can be.
  const directory = openSync(bridge, 'r');
  try {
    const socket = connect(`/proc/self/fd/${directory}/${basename(bridgeSocket)}`);
    await once(socket, 'connect');
    return socket;
  } finally {
    closeSync(directory);
  }
}
