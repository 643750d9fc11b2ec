import { randomBytes } from 'node:crypto';
import { createServer, request } from 'node:http';
import { connect } from 'node:net';
import { pipeline } from 'node:stream';
import { onTestFinished } from 'vitest';
import { listenOutside, PRIVATE_ADDRESS } from './testbed.ts';

/** A company's proxy that wants a login. It awaits `onFirstUse` before it passes anything. */
export async function startCompanyProxy(onFirstUse = async () => {}) {
  const password = randomBytes(12).toString('hex');
  const login = Buffer.from(`ann:${password}@`).toString('base64');
  const passed = [];
  let first: Promise<void>;
  const admits = async ({ headers, url }) => {
    first ??= onFirstUse();
    await first;
    return headers['proxy-authorization'] === `Basic ${login}` && passed.push(url);
  };
  const server = createServer(async (asked, response) => {
    if (!(await admits(asked))) return response.writeHead(407).end();
    const onward = request(asked.url, (answer) => answer.pipe(response.writeHead(answer.statusCode, answer.headers)));
    onward.on('error', () => response.destroy()).end();
  }).on('connect', async (asked, client) => {
    if (!(await admits(asked))) return client.end('HTTP/1.1 407 Login\r\n\r\n');
    const [host, port] = asked.url.split(':');
    client.write('HTTP/1.1 200 OK\r\n\r\n');
    pipeline(client, connect(Number(port), host), client, () => {});
  });
  const port = await listenOutside(server, PRIVATE_ADDRESS);
  onTestFinished(() => server.close().closeAllConnections());
  return {
    url: `http://ann:${password}%40@proxy.corp.example:${port}`,
    secret: new RegExp(`${password}|${login}`),
    passed,
  };
}
