// The little of the Kubernetes API that the enforcer and the provisioner need. On an error they end, and are started anew.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { request } from 'node:https';
import { createInterface } from 'node:readline';
import { json, text } from 'node:stream/consumers';

const ca = readFileSync(`${process.env.CLUSTER}/crt`);
const [token] = readFileSync(`${process.env.CLUSTER}/tokens`, 'utf8').split(',');

async function send(method, path, body) {
  const headers = { authorization: `Bearer ${token}`, 'content-type': 'application/json' };
  const sent = request(`https://10.77.0.2:6443${path}`, { method, headers, ca, agent: false });
  const [response] = await once(sent.end(JSON.stringify(body)), 'response');
  // A change may be asked for twice, before its first event has come.
  const isRepeat = method !== 'GET' && [404, 409].includes(response.statusCode);
  if (response.statusCode >= 300 && !isRepeat) throw new Error(`${method} ${path}: ${await text(response)}`);
  return response;
}

export const call = async (method, path, body) => json(await send(method, path, body));

/** The objects at a path, by uid, kept current. `onChange` is given each one that is listed, changed or deleted. */
export async function watch(path, onChange) {
  const objects = new Map();
  const list = async () => {
    const { items, metadata } = await call('GET', path);
    objects.clear();
    for (const item of items) objects.set(item.metadata.uid, item);
    for (const item of items) onChange(item);
    return metadata.resourceVersion;
  };
  const follow = async (version) => {
    const input = await send('GET', `${path}?watch=1&resourceVersion=${version}`);
    for await (const line of createInterface({ input })) {
      const { type, object } = JSON.parse(line);
      if (type === 'ERROR') throw new Error(`${path}: ${object.message}`);
      if (type === 'DELETED') objects.delete(object.metadata.uid);
      else objects.set(object.metadata.uid, object);
      onChange(object);
    }
    follow(await list());
  };
  follow(await list());
  return objects;
}
