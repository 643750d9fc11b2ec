import { createServer as createTlsServer } from 'node:https';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { anyName, authority } from '../support/certificates.ts';
import { startCompanyProxy } from '../support/company-proxy.ts';
import { docker, exec, listenOutside, PUBLIC_ADDRESS } from '../support/testbed.ts';
import { World } from '../support/world.ts';

test("a build uses the company's proxy without holding its login, and names a package that apt lacks", async () => {
  let visible = '';
  const proxy = await startCompanyProxy(async () => {
    const ids = (await docker('ps', '-q')).split('\n');
    // Another test's container may be gone by now.
    const inspected = await Promise.all(ids.map((id) => docker('inspect', id).catch(() => '')));
    visible = [...inspected, await exec('ps', ['-eww', '-o', 'args'])].join('\n');
  });
  const config = { image: { packages: ['jq', 'no-such.package'] }, egress: { upstreamProxy: proxy.url } };

  const result = await new World({ config }).lea(['build']);

  expect(result.code).toBe(1);
  expect(result.stderr).toContain('apt cannot find no-such.package, as named in image.packages.');
  expect(proxy.passed).not.toEqual([]);
  expect(visible).toContain('https_proxy=http://127.0.0.1:');
  expect(proxy.secret.test(visible + result.stderr)).toBe(false);
});

test("an agent is downloaded through the company's proxy, trusting the company's authority", async () => {
  const proxy = await startCompanyProxy();
  const asked = [];
  const registry = createTlsServer(anyName(), ({ url }, response) => {
    asked.push(url);
    response.writeHead(404).end('{}');
  });
  const host = `registry.example:${await listenOutside(registry, PUBLIC_ADDRESS)}`;
  onTestFinished(() => registry.close().closeAllConnections());
  const world = new World({ backend: 'bubblewrap', env: { npm_config_registry: `https://${host}` } });
  const caCertificates = [world.write(join(world.root, 'company.pem'), authority())];
  world.configure({ caCertificates, egress: { upstreamProxy: proxy.url } });

  const result = await world.lea(['build']);

  expect(proxy.passed).toContain(host);
  expect(asked).toContain('/@anthropic-ai%2fclaude-code');
  expect(result.stderr).toMatch(/npm could not install Claude Code.*404/s);
  expect(result.stderr).not.toMatch(proxy.secret);
});
