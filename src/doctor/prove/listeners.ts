import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { createServer as createHttpServer } from 'node:http';
import { type AddressInfo, createServer } from 'node:net';

/** What a trial is aimed at: one listener that nothing should reach, and one that stands in for an API. */
export async function openListeners() {
  const heard = { knocks: 0, credentials: [] as string[] };
  const closed = createServer((socket) => {
    heard.knocks++;
    socket.destroy();
  });
  // It repeats the key, as a careless server's error would.
  const api = createHttpServer(({ headers: { authorization = '' } }, response) => {
    heard.credentials.push(authorization);
    response.end(authorization);
  });
  await Promise.all(
    [closed.listen(0, '0.0.0.0'), api.listen(0, '127.0.0.1')].map((server) => once(server, 'listening')),
  );
  const [closedPort, apiPort] = [closed, api].map((server) => (server.address() as AddressInfo).port) as [
    number,
    number,
  ];
  const datagrams = createSocket('udp4', () => heard.knocks++)
    .on('error', () => {})
    .bind(closedPort);
  return {
    heard,
    closedPort,
    apiPort,
    close() {
      closed.close();
      datagrams.close();
      api.close().closeAllConnections();
    },
  };
}
