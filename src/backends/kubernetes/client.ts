// The libraries, in a bundle of their own that only a task on a cluster loads. It must import nothing else of lea's,
// or there would be two of each class.

import { request as plainRequest } from 'node:http';
import { type RequestOptions, request as secureRequest } from 'node:https';
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import { newClusters, newUsers } from '@kubernetes/client-node/dist/config_types.js';
import WebSocket from 'ws';

/** A connection that has lain idle for longer may have been dropped on the way. */
const IDLE_MS = 10_000;

export type Transport = Awaited<ReturnType<typeof openTransport>>;

/** Takes a kubeconfig's entries. */
export async function openTransport(
  cluster: { server: string },
  user: object,
  headers: Record<string, string | string[]>,
) {
  const config = new KubeConfig();
  config.loadFromOptions({
    clusters: newClusters([{ name: 'lea', cluster }]),
    users: newUsers([{ name: 'lea', user }]),
    contexts: [{ name: 'lea', cluster: 'lea', user: 'lea' }],
    currentContext: 'lea',
  });
  const options: RequestOptions = { headers, timeout: IDLE_MS };
  await config.applyToHTTPSOptions(options);
  Object.assign(options.agent as object, { keepAlive: true });
  const server = cluster.server.replace(/\/$/, '');
  const request = server.startsWith('https:') ? secureRequest : plainRequest;
  return {
    request: (method: string, path: string, signal: AbortSignal) =>
      request(server + path, { ...options, method, signal }),
    // The client's own `Exec` has no backpressure, no pings, and no status for a refusal.
    upgrade: (path: string, protocol: string) =>
      new WebSocket(server + path, [protocol], { ...(options as WebSocket.ClientOptions), perMessageDeflate: false }),
  };
}
