import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { anyName, authority, CA_FILE } from '../support/certificates.ts';
import { madeUpKey, startProvider } from '../support/provider.ts';
import { startSquid } from '../support/squid.ts';
import { dnsLog, listenOutside, PUBLIC_ADDRESS } from '../support/testbed.ts';
import { describeEach } from '../support/tiers.ts';
import { BACKENDS, CLUSTER, World } from '../support/world.ts';

const lines = ({ stdout }) => stdout.trim().split('\n');

describeEach([...BACKENDS, CLUSTER.backend], BACKENDS)('egress on %s', (backend) => {
  test('* opens every public name, and still no resolver, address, private name, other port or borrowed tunnel', async () => {
    const world = new World({ backend, env: { LEA_EGRESS_ALLOW: '*' } });
    world.write('ca.crt', authority());

    const result = await world.inside(`
      for url in anything.example bücher.example doh.never-asked.example ${PUBLIC_ADDRESS} 3405803786 rebind.example example.org:9999; do
        LC_ALL=C.UTF-8 curl -s $url
      done
      curl -s -H 'Host: other.example' example.org
      curl -s --proxytunnel -H 'Host: other.example' example.org
      curl -s --cacert ca.crt --connect-to other.example:443:example.org:443 https://other.example || echo cut`);

    expect(lines(result)).toEqual([
      'hello from anything.example/',
      'hello from xn--bcher-kva.example/',
      expect.stringContaining('it is a DNS-over-HTTPS resolver'),
      expect.stringContaining('by name, not by address'),
      expect.stringContaining(`lea refused ${PUBLIC_ADDRESS}`),
      expect.stringMatching(/lea egress allow --internal rebind.example$/),
      expect.stringMatching(/lea egress allow example.org:9999$/),
      expect.stringContaining('the Host header names other.example'),
      expect.stringContaining('the Host header names other.example'),
      'cut',
    ]);
    expect(dnsLog()).not.toContain('doh.never-asked.example');
  });

  test('an empty list leaves the model API; --allow adds to it; --model-only leaves the forwarder alone', async () => {
    const provider = await startProvider((_call, response) => response.end('forwarded\n'));
    const world = new World({ backend, env: provider.env, config: { egress: { allow: [] } } });
    const script =
      'for host in github.com api.anthropic.com; do curl -s $host | cut -c1-10; done; curl -s -d {} $ANTHROPIC_BASE_URL/v1/messages';
    const run = async (...flags) => lines(await world.lea([...flags, 'run', 'sh', '-c', script]));

    expect(await run()).toEqual(['lea refuse', 'hello from', 'forwarded']);
    expect(await run('--allow', 'https://GitHub.com/x')).toEqual(['hello from', 'hello from', 'forwarded']);
    expect(await run('--model-only')).toEqual(['lea refuse', 'lea refuse', 'forwarded']);
  });

  test('a hand-edited list is applied by the next lea, and closes a tunnel that is open', async () => {
    const server = createServer((_request, response) => response.write('begun\n'));
    const entry = `stream.example:${await listenOutside(server, PUBLIC_ADDRESS)}`;
    onTestFinished(() => server.close().closeAllConnections());
    const world = new World({ backend, config: { egress: { allow: [entry] } } });
    const run = world.start(['run', 'curl', '-sN', '--proxytunnel', entry]);
    await expect.poll(run.stdout).toBe('begun\n');

    world.configure({ egress: { allow: [] } });
    await world.lea(['ls']);

    expect((await run.done).code).toBe(18);
  });

  test('an entry that was allowed for a time lapses by itself, and closes its tunnel', async () => {
    const server = createServer((_request, response) => response.write('begun\n'));
    const entry = `brief.example:${await listenOutside(server, PUBLIC_ADDRESS)}`;
    onTestFinished(() => server.close().closeAllConnections());
    const world = new World({ backend });
    const run = world.start([
      'run',
      'sh',
      '-c',
      `echo ready; until curl -sfN --proxytunnel ${entry}; [ $? = 18 ]; do sleep 0.2; done`,
    ]);
    await expect.poll(run.stdout).toBe('ready\n');

    await world.lea(['egress', 'allow', '--for', '1h', entry]);
    await expect.poll(run.stdout).toContain('begun');
    await world.lea(['egress', 'allow', '--for', '2s', entry]);

    expect(await run.done).toMatchObject({ code: 0, stdout: 'ready\nbegun\n' });
  });

  test("a company's proxy comes after the allowlist, and its CA is trusted for the provider", async () => {
    const squid = await startSquid();
    const keys = [];
    const provider = createTlsServer(anyName(), (request, response) =>
      response.end(`call ${keys.push(request.headers['x-api-key'])}\n`),
    );
    const port = await listenOutside(provider, PUBLIC_ADDRESS);
    onTestFinished(() => provider.close().closeAllConnections());
    const env = {
      COMPANY_PROXY: squid.url,
      ANTHROPIC_BASE_URL: `https://llm.example:${port}`,
      ANTHROPIC_API_KEY: madeUpKey(),
    };
    const egress = { allow: ['example.org'], upstreamProxy: '$COMPANY_PROXY' };
    const world = new World({ backend, env, config: { egress } });
    world.write('ca.crt', authority());
    const call = 'curl -s -d {} $ANTHROPIC_BASE_URL/v1/messages';

    expect((await world.inside(call)).stdout).toContain('its certificate is not trusted');
    world.configure({ egress, caCertificates: [CA_FILE] });
    const result = await world.inside(
      `${call}; curl -s example.org/a; curl -s --cacert ca.crt https://example.org/b; curl -s other.example; env`,
    );

    expect(lines(result).slice(0, 4)).toEqual([
      'call 1',
      'hello from example.org/a',
      'hello from example.org/b',
      expect.stringMatching(/^lea refused/),
    ]);
    expect(keys).toEqual([env.ANTHROPIC_API_KEY]);
    await world.lea(['stop']);
    for (const seen of ['GET http://example.org/a', 'CONNECT example.org:443', `CONNECT llm.example:${port}`]) {
      await expect.poll(squid.log).toContain(seen);
    }
    expect(squid.log()).not.toContain('other.example');
    expect(
      result.stdout + readFileSync(join(world.state, 'sandboxes', (await world.sandboxes())[0].id, 'record.json')),
    ).not.toContain(squid.password);
  });
});
