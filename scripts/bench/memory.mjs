import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { HOST } from './lab.mjs';

/** The proxy's resident set, which counts the pages of Node that every sandbox shares. Each load has a new proxy. */
export async function* memory(lab) {
  const ports = await lab.farSide();
  const workspace = lab.workspace('memory');

  const measure = async (field, load) => {
    await lab.lea(['run', '--backend', 'docker', 'true'], workspace);
    const client = lab.client('docker', workspace, 'tunnels.mjs');
    await load(client.ask);
    const init = (await lab.inspect(workspace, 'proxy')).State.Pid;
    const proxy = readFileSync(`/proc/${init}/task/${init}/children`, 'utf8').trim();
    const [, kib] = new RegExp(`${field}:\\s+(\\d+)`).exec(readFileSync(`/proc/${proxy}/status`, 'utf8'));
    await client.end();
    await lab.lea(['stop'], workspace);
    return { unit: 'MB', lea: (kib * 1024) / 1e6 };
  };
  const peak = (task, port) => measure('VmHWM', (ask) => ask({ task, host: HOST, port }));

  yield { what: 'Proxy memory, idle', ...(await measure('VmRSS', () => sleep(15_000))), atMost: 80 };
  yield { what: 'Proxy memory, peak with 2,000 tunnels', ...(await peak('hold', ports.echo)), atMost: 200 };
  yield { what: 'Proxy memory, peak with a slow reader of 1 GiB', ...(await peak('sip', ports.source)), atMost: 200 };
}
