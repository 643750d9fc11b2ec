import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer, request } from 'node:https';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { connect } from 'node:tls';
import { exec } from './lab.mjs';

/** Stands before an API server, and notes each call. Takes and gives a kubeconfig's entry for a cluster. */
export async function startCountingRelay(lab, cluster) {
  const [key, cert] = ['key', 'crt'].map((name) => join(lab.root, `relay.${name}`));
  const making = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=relay'.split(' ');
  await exec('openssl', [...making, '-addext', 'subjectAltName=IP:127.0.0.1', '-keyout', key, '-out', cert]);
  const { hostname: host, port } = new URL(cluster.server);
  const upstream = { host, port, ca: Buffer.from(cluster['certificate-authority-data'], 'base64') };
  const calls = [];
  const streams = new Set();
  let bytes = 0;

  const server = createServer({ key: readFileSync(key), cert: readFileSync(cert) }, (incoming, response) => {
    const { method, url: path, headers } = incoming;
    calls.push({ method, path, at: performance.now() });
    const outgoing = request({ ...upstream, method, path, headers: { ...headers, host } }, (answer) => {
      response.writeHead(answer.statusCode, answer.headers).flushHeaders();
      pipeline(answer, response, () => {});
    });
    incoming.pipe(outgoing).on('error', () => response.destroy());
  });
  server.on('upgrade', ({ method, url: path, headers }, socket) => {
    calls.push({ method, path, at: performance.now() });
    streams.add(socket);
    const onward = connect(upstream).setNoDelay();
    const lines = Object.entries(headers).map(([name, value]) => `${name}: ${value}\r\n`);
    onward.write(`${method} ${path} HTTP/1.1\r\n${lines.join('')}\r\n`);
    pipeline(socket, onward, socket, () => streams.delete(socket));
    for (const end of [socket, onward]) end.on('data', (chunk) => (bytes += chunk.length));
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  return {
    cluster: {
      server: `https://127.0.0.1:${server.address().port}`,
      'certificate-authority-data': readFileSync(cert, 'base64'),
    },
    /** The calls, and the bytes in streams, since it was last asked. */
    take() {
      const taken = { calls: calls.splice(0), bytes, streams: streams.size };
      bytes = 0;
      return taken;
    },
  };
}
