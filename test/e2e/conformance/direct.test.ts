import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { authority } from '../support/certificates.ts';
import { scriptedModel } from '../support/models.ts';
import { startProvider } from '../support/provider.ts';
import { npmRegistry, SYSTEM_CERTIFICATES } from '../support/registries.ts';
import { dnsLog, docker, INSTALLED, listenOutside, PRIVATE_ADDRESS, PUBLIC_ADDRESS } from '../support/testbed.ts';
import { describeEach, fullUnless } from '../support/tiers.ts';
import { BACKENDS, BUBBLEWRAP, CLUSTER, DOCKER, EVERYWHERE, World } from '../support/world.ts';

const CURL = "curl -sS -m 10 --noproxy '*'";

/** A site on a port of its own. */
async function startSite(): Promise<number> {
  const server = createServer((request, response) => response.end(`hello from ${request.headers.host}\n`));
  onTestFinished(() => server.close().closeAllConnections());
  return listenOutside(server, PUBLIC_ADDRESS);
}

const resolving = [...EVERYWHERE, CLUSTER].filter(({ backend }) => backend !== 'firejail');

describeEach(resolving, [DOCKER, BUBBLEWRAP])(
  'a program that ignores the proxy variables, on $backend, as $who',
  (where) => {
    test('reaches allowed and internal hosts by name, and is refused others in the same words', async () => {
      const egress = { allow: ['site.example', 'rebind.example'], internalHosts: ['git.corp.example', 'wiki'] };
      const world = new World({ ...where, config: { egress } });
      world.write('ca.crt', authority());
      const other = `${crypto.randomUUID()}.example`;
      const allowed = ['site.example/a', 'git.corp.example/b', 'wiki/c'];
      const refused = [other, 'rebind.example', 'site.example:8443'].map((host) => `http://${host}`).join(' ');

      const urls = allowed.map((path) => `http://${path} https://${path}`).join(' ');
      const reached = await world.inside(`${CURL} --cacert ca.crt ${urls}`);
      const direct = await world.inside(`${CURL} ${refused}`);
      const overTls = await world.inside(`${CURL} https://${other}`);

      expect(reached.stdout, reached.stderr).toBe(allowed.map((path) => `hello from ${path}\n`.repeat(2)).join(''));
      expect(direct.stdout).toMatch(/^(lea refused .*\n){3}$/);
      expect(direct.stdout).toBe((await world.inside(`curl -sS ${refused}`)).stdout);
      expect(overTls.stdout, overTls.stderr).toBe(direct.stdout.replace(/\n.*/s, '\n'));
      expect(dnsLog()).not.toContain(other);
    });

    test('reaches a port that is allowed meanwhile, though a server inside has the same one', async () => {
      const port = await startSite();
      const world = new World(where);
      // gVisor keeps the low ports for root.
      const ports = [...(where.backend === 'gvisor' ? [] : [80, 443]), 8080, 8443, port];
      const serve = `Promise.all([${ports}].map((port) => new Promise((resolve) =>
      http.createServer((_, response) => response.end('own ' + port + '\\n')).listen(port, '0.0.0.0', resolve),
    ))).then(() => console.log('listening'))`;
      const site = `site.example:${port}`;
      await world.occupy();
      expect((await world.inside(`${CURL} ${site}`)).stdout).not.toContain('hello');

      expect(await world.lea(['egress', 'allow', site])).toMatchObject({ code: 0 });
      const server = world.start(['run', '--quiet', 'node', '-e', serve]);
      await expect.poll(() => server.stdout() + server.stderr()).toContain('listening');
      const result = await world.inside(`${CURL} ${site} localhost:${port} $HOSTNAME:8443 app.localhost:8080`);

      expect(result.stdout, result.stderr).toBe(`hello from ${site}\nown ${port}\nown 8443\nown 8080\n`);
    });
  },
);

describeEach([...BACKENDS, CLUSTER.backend], BACKENDS)('on %s', (backend) => {
  test('names that no host on the internet has are said not to exist, and local ones stay local', async () => {
    const lookUp = `import dns from 'node:dns';
      for (const host of process.argv.slice(2))
      console.log(await dns.promises.lookup(host, 4).then(({ address }) => address, ({ code }) => code))`;
    const world = new World({ backend });
    world.write('look-up.mjs', lookUp);

    const result = await world.inside('node look-up.mjs db printer.local a.invalid localhost app.localhost');

    expect(result.stdout, result.stderr).toBe(`${'ENOTFOUND\n'.repeat(3)}${'127.0.0.1\n'.repeat(2)}`);
  });

  test('Yarn 4 adds a package', fullUnless(backend === 'bubblewrap'), async () => {
    const npm = await npmRegistry();
    const world = new World({ backend });
    const caCertificates = [world.write(join(world.root, 'system.pem'), SYSTEM_CERTIFICATES)];
    // Built first, since a build with caCertificates shares no layer with one without.
    await world.lea(['build']);
    world.configure({ caCertificates, egress: { allow: [npm.host] } });
    world.write('package.json', '{}');
    world.write('.yarnrc.yml', `npmRegistryServer: ${npm.url}\nunsafeHttpWhitelist: [${new URL(npm.url).hostname}]\n`);

    const result = await world.inside(`npm install --silent --global --registry=${npm.url} @yarnpkg/cli-dist@4.9.2 &&
      YARN_ENABLE_TELEMETRY=0 yarn add ms@2.1.3 >&2 && yarn node -p "require('ms')('1s')"`);

    expect(result.stdout, result.stderr).toBe('1000\n');
  });

  test(
    "Gemini CLI's web_fetch, which looks a name up first, fetches an allowed host",
    fullUnless(backend === 'bubblewrap'),
    async ({ skip }) => {
      skip(backend === CLUSTER.backend, "names lead to the proxy's pod, whose private address Gemini CLI refuses");
      const provider = await startProvider(
        scriptedModel({ name: 'web_fetch', input: { url: 'http://site.example/a' } }),
      );
      const env = {
        GEMINI_API_KEY: provider.key,
        GOOGLE_GEMINI_BASE_URL: provider.url,
        LEA_INTERNAL_HOSTS: 'llm.corp.example',
        LEA_EGRESS_ALLOW: 'site.example',
      };
      const world = new World({ backend, agents: true, env });

      const result = await world.lea(['--model', 'gemini-3.1-pro-preview', 'gemini', '-p', 'Fetch it.']);

      expect(result.code, result.stderr).toBe(0);
      const { contents } = JSON.parse(provider.calls.at(-1).body);
      expect(JSON.stringify(contents.at(-1))).toContain('hello from site.example/a');
    },
  );
});

test("under Docker the proxy answers no query that names a sender outside the sandbox's network", async () => {
  const world = new World();
  await world.inside('true');
  const { Id, NetworkSettings } = await world.inspect('proxy');
  const addressOn = async (role: string) => NetworkSettings.Networks[(await world.inspect(role)).Name].IPAddress;
  const [internal, egress] = [await addressOn('internal'), await addressOn('egress')];
  const ask = `const r = new dns.Resolver({ timeout: 500, tries: 1 }); r.setServers(['${internal}']);
    r.setLocalAddress(process.argv[1]); r.resolve4('site.example', (error, found) => console.log(error?.code ?? found[0]))`;

  const answers = await Promise.all([internal, egress].map((from) => docker('exec', Id, 'node', '-e', ask, from)));

  expect(answers).toEqual([internal, 'ETIMEOUT']);
});

test('Firejail says that names do not resolve, and points a JVM and any Node at the proxy', async () => {
  const world = new World({ backend: 'firejail', env: { LEA_EGRESS_ALLOW: 'site.example' } });
  const fetching = "fetch('http://site.example/a').then((response) => response.text()).then(console.log)";

  const result = await world.lea(['run', 'sh', '-c', `node -e "${fetching}"; echo $JAVA_TOOL_OPTIONS`]);
  const findings = JSON.parse((await world.lea(['doctor', '--json'])).stdout);

  expect(result.stderr).toContain('on firejail, names do not resolve inside');
  expect(result.stdout).toMatch(/^hello from site\.example\/a\n.*-Dhttps\.proxyHost=lea-proxy/s);
  expect(findings).toContainEqual(expect.objectContaining({ code: 'backend.lookups', status: 'warn' }));
});

test('bubblewrap warns of a kernel that cannot redirect, and the proxy variables still work', async () => {
  const world = new World({ backend: 'bubblewrap', env: { LEA_EGRESS_ALLOW: 'site.example' } });
  const copy = join(world.root, 'copy');
  cpSync(INSTALLED, copy, { recursive: true });
  // It asks for a kind of chain that no kernel has, as NAT is to one without the module.
  const script = join(copy, 'dist/redirect.pl');
  writeFileSync(script, readFileSync(script, 'utf8').replace('"nat\\0"', '"none\\0"'));
  world.program = join(copy, 'dist/lea.cjs');

  const result = await world.inside(`curl -sS site.example/a; ${CURL} site.example/b`);

  expect(result.stdout).toBe('hello from site.example/a\n');
  expect(result.stderr).toMatch(/warning: names do not resolve inside.*nftables.*Could not resolve host/s);
});

test('a JVM is told of the proxy only for an internal host that has no name', async () => {
  const world = new World({ backend: 'bubblewrap' });
  const options = async () => (await world.inside('echo $JAVA_TOOL_OPTIONS $NODE_OPTIONS')).stdout;
  expect(await options()).not.toMatch(/proxy|require/i);

  world.configure({ egress: { internalHosts: [PRIVATE_ADDRESS] } });

  expect(await options()).toContain('-Dhttps.proxyHost=lea-proxy');
});
