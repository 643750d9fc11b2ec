import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { CHECKOUT, exec, HOST } from './lab.mjs';
import { startSquid } from './peers.mjs';
import { medians } from './rounds.mjs';

const SYSTEM_CERTIFICATES = '/etc/ssl/certs/ca-certificates.crt';

/** What it costs that the proxy terminates TLS. */
export async function* termination(lab) {
  const ports = await lab.farSide();
  const registry = await exec('npm', ['config', 'get', 'registry']);
  const { host } = new URL(registry);
  const [terminated, tunnelled] = ['terminated', 'tunnelled'].map((name) => lab.workspace(name));
  lab.configure({
    caCertificates: [lab.certificate, SYSTEM_CERTIFICATES],
    egress: { allow: [host] },
    workspaces: { [terminated]: { egress: { rules: [`read ${host}`, `read ${HOST}:${ports.files}`] } } },
  });
  for (const workspace of [terminated, tunnelled]) {
    for (const name of ['package.json', 'package-lock.json']) cpSync(join(CHECKOUT, name), join(workspace, name));
    lab.own(workspace);
    await lab.lea(['run', '--backend', 'docker', 'true'], workspace);
  }
  const [inside, beside] = [terminated, tunnelled].map((workspace) => lab.client('docker', workspace, 'fetches.mjs'));

  const install = (client) => () => client.ask({ task: 'install', registry });
  const [lea, value] = await medians(7, [install(inside), install(beside)], 1);
  yield { what: '`npm ci` of lea', unit: 's', lea, peer: { name: 'a plain tunnel', value }, atMost: 1.15 };

  const squid = await startSquid(lab, terminated, { bumps: true });
  const download = (proxy) => () => inside.ask({ task: 'download', url: `https://${HOST}:${ports.files}/`, proxy });
  const [own, theirs] = await medians(5, [download(undefined), download(squid.proxy)], 1);
  const peer = { name: `${squid.name} with ssl-bump`, value: theirs };
  yield { what: '1 GiB down a terminated connection', unit: 'MB/s', lea: own, peer, atLeast: 1 };
}
