// Stands between an image build and the company's proxy, and adds the login, which the build therefore never holds.
// It reads its settings as one line on stdin, and ends its container when stdin ends, as when the launcher is killed.
// With `guest`, a user and password, it also serves the engine's bridge, to whoever has those.
import { once } from 'node:events';
import http from 'node:http';
import https from 'node:https';
import { isIP } from 'node:net';
import { createInterface } from 'node:readline';
import { pipeline } from 'node:stream';

const INIT = 1;
const input = createInterface({ input: process.stdin }).on('close', () => process.kill(INIT, 'SIGTERM'));
const { origin, login, ca, port, guest } = JSON.parse((await once(input, 'line'))[0]);
const { protocol, hostname } = new URL(origin);

const CHALLENGE = 'Basic realm="lea"';

function isAdmitted({ socket, headers }) {
  return socket.remoteAddress === '127.0.0.1' || headers['proxy-authorization'] === `Basic ${btoa(guest)}`;
}

function forward({ method, url, headers: { 'proxy-authorization': _, ...headers } }) {
  return (protocol === 'https:' ? https : http).request(origin, {
    method,
    path: url,
    headers: { ...headers, ...(login && { 'proxy-authorization': `Basic ${login}` }) },
    ca,
    // Node would otherwise check the proxy's certificate against the Host header.
    servername: isIP(hostname) ? '' : hostname,
  });
}

const server = http.createServer((request, response) => {
  if (!isAdmitted(request)) return response.writeHead(407, { 'proxy-authenticate': CHALLENGE }).end();
  const onward = forward(request).on('response', (answer) => {
    pipeline(answer, response.writeHead(answer.statusCode, answer.headers), () => {});
  });
  request.pipe(onward.on('error', () => response.destroy()));
});

server.on('connect', (request, client, head) => {
  if (!isAdmitted(request)) {
    const refusal = `HTTP/1.1 407 Login\r\nProxy-Authenticate: ${CHALLENGE}\r\nConnection: close\r\n\r\n`;
    return client.on('error', () => {}).end(refusal);
  }
  const onward = forward(request).on('error', () => client.destroy());
  client.on('error', () => onward.destroy());
  onward.end().on('connect', ({ statusCode, statusMessage }, upstream, early) => {
    client.write(`HTTP/1.1 ${statusCode} ${statusMessage}\r\n\r\n`);
    if (statusCode !== 200) {
      upstream.destroy();
      return client.end();
    }
    client.write(early);
    upstream.write(head);
    pipeline(client, upstream, client, () => {});
  });
});

server.listen(port, guest ? '0.0.0.0' : '127.0.0.1', () => process.stdout.write('ready\n'));
