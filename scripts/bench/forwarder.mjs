import { readFileSync } from 'node:fs';
import { HOST } from './lab.mjs';
import { startRelay } from './peers.mjs';
import { medians } from './rounds.mjs';

const REQUESTS = [
  { title: 'a small request', bytes: 1_000, atMost: 1.5 },
  { title: 'a 1 MB request', bytes: 1_000_000, atMost: 2 },
];

/** The same client calls the same model: from a sandbox through lea and through a bare relay, and from the host. */
export async function* forwarder(lab) {
  const ports = await lab.farSide();
  const workspace = lab.workspace('forwarder');
  const target = `https://${HOST}:${ports.model}`;
  const inside = lab.client('docker', workspace, 'model.mjs');
  await inside.ask({ bytes: 1 });
  const relayed = lab.client('docker', workspace, 'model.mjs');
  const authority = readFileSync(lab.certificate, 'utf8');
  const port = await startRelay(lab, workspace, 'relay.mjs', { target, authority });
  const onHost = lab.converse(lab.start(['node', 'model.mjs'], workspace));

  for (const { title, atMost, ...request } of REQUESTS) {
    const measures = [
      () => inside.ask(request),
      () => relayed.ask({ ...request, port }),
      () => onHost.ask({ ...request, baseUrl: target, authority: lab.certificate }),
    ];
    const [through, bare, direct] = await medians(201, measures, 20);
    const peer = { name: 'a bare http-proxy', value: bare - direct };
    yield { what: `Added to the first streamed byte, ${title}`, unit: 'ms', lea: through - direct, peer, atMost };
  }
}
