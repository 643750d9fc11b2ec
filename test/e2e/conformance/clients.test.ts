import { execFileSync } from 'node:child_process';
import { readFileSync, statSync } from 'node:fs';
import { createServer } from 'node:https';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { anyName, authority } from '../support/certificates.ts';
import { messagesModel, startProvider } from '../support/provider.ts';
import { aptMirror, npmRegistry, SYSTEM_CERTIFICATES } from '../support/registries.ts';
import { listenOutside, PUBLIC_ADDRESS } from '../support/testbed.ts';
import { fullUnless } from '../support/tiers.ts';
import { BACKENDS, World } from '../support/world.ts';

const JAVA = ['default-jdk-headless', 'maven'];
const BUILDS_AN_IMAGE = 600_000;

/** A user whose company has a certificate authority. No test gives a client an option for that, or for the proxy. */
function employee(backend: string, allow: string[], settings = {}) {
  const world = new World({ backend });
  const certificates = world.write(join(world.root, 'company.pem'), authority());
  const configure = (more: string[]) =>
    world.configure({
      caCertificates: [certificates],
      egress: { allow, rules: more.map((host) => `read ${host}`) },
      ...settings,
    });
  configure([]);

  /** Serves a new directory from the far side over HTTPS, and makes it read-only, so that the proxy terminates its TLS. */
  async function publish() {
    const directory = world.mkdir(join(world.root, 'site'));
    const server = createServer(anyName(), (request, response) => {
      const path = join(directory, new URL(request.url, 'https://site').pathname.replace(/\/$/, '/index.html'));
      if (!statSync(path, { throwIfNoEntry: false })?.isFile()) return response.writeHead(404).end();
      response.writeHead(200, { 'content-type': path.endsWith('.html') ? 'text/html' : 'text/plain' });
      response.end(readFileSync(path));
    });
    const host = `files.example:${await listenOutside(server, PUBLIC_ADDRESS)}`;
    onTestFinished(() => server.close().closeAllConnections());
    configure([host]);
    return { directory, url: `https://${host}` };
  }
  return { world, certificates, configure, publish };
}

describe.each(BACKENDS)('real clients on %s', (backend) => {
  test('curl trusts the company only when told to, and names a refusal as the agents expect', async () => {
    const { world } = employee(backend, ['site.example']);

    const result = await world.inside('curl -sS https://site.example/a http://site.example/b https://other.example');
    expect(result.stdout).toBe('hello from site.example/a\nhello from site.example/b\n');
    expect(result.stderr).toContain('CONNECT tunnel failed, response 403');

    world.configure({ egress: { allow: ['site.example'] } });
    expect((await world.inside('curl -sS https://site.example')).stderr).toContain('certificate');
  });

  test('git clones over HTTPS', async () => {
    const { world, publish } = employee(backend, []);
    const site = await publish();
    await world.onHost(
      `git init -q && git -c user.name=A -c user.email=a@example.org commit -q --allow-empty -m published &&
      git update-server-info`,
      { cwd: site.directory },
    );

    const result = await world.inside(`git clone -q ${site.url}/.git copy && git -C copy log --format=%s`);

    expect(result).toMatchObject({ code: 0, stdout: 'published\n' });
  });

  test('npm and apt download from their registries', async () => {
    const [npm, apt] = [await npmRegistry(), await aptMirror()];
    const { world, certificates, configure } = employee(backend, []);
    configure([npm.host, apt.host]);
    world.write(certificates, SYSTEM_CERTIFICATES);
    world.write('package.json', '{}');
    world.write('sources.list', `deb [trusted=yes] ${apt.url} trixie contrib\n`);
    world.mkdir('lists/partial');

    const result = await world.inside(`npm install --silent --no-audit --registry=${npm.url} ms@2.1.3 && ls node_modules
      apt=(apt-get -qq -o Dir::Etc::SourceList=$PWD/sources.list -o Dir::Etc::SourceParts=- -o Dir::Cache=$PWD
        -o Dir::State::Lists=$PWD/lists -o Dir::State::status=/dev/null)
      "\${apt[@]}" update && "\${apt[@]}" download ttf-mscorefonts-installer && ls *.deb`);

    expect(result.stdout, result.stderr).toMatch(/^ms\nttf-mscorefonts-installer_\S+\.deb\n$/);
  });

  test('pip installs from an index', async () => {
    const { world, publish } = employee(backend, []);
    const site = await publish();
    const wheel = 'greeting-1.0-py3-none-any.whl';
    world.write('greeting.py', 'print("hello from a wheel")\n');
    world.write('greeting-1.0.dist-info/METADATA', 'Metadata-Version: 2.1\nName: greeting\nVersion: 1.0\n');
    world.write('greeting-1.0.dist-info/WHEEL', 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n');
    world.write('greeting-1.0.dist-info/RECORD', '');
    world.write(join(site.directory, 'greeting/index.html'), `<!DOCTYPE html><a href="/${wheel}">${wheel}</a>`);
    const contents = ['greeting.py', 'greeting-1.0.dist-info'];
    execFileSync('python3', ['-m', 'zipfile', '-c', join(site.directory, wheel), ...contents], {
      cwd: world.workspace,
    });

    const result = await world.inside(
      `python3 -m pip install -q --index-url ${site.url} --target /tmp/got greeting && python3 /tmp/got/greeting.py`,
    );

    expect(result.stdout, result.stderr).toBe('hello from a wheel\n');
  });

  test("Node's fetch uses the proxy, and neither it nor curl does for the sandbox's loopback", async () => {
    const { world } = employee(backend, ['site.example']);
    world.write(
      'fetch.mjs',
      `import { exec } from 'node:child_process';
      import { createServer } from 'node:http';
      import { promisify } from 'node:util';
      createServer((_, response) => response.end('local\\n')).listen(4000).unref();
      for (const url of process.argv.slice(2)) {
        process.stdout.write(await fetch(url).then((response) => (response.ok ? response.text() : Promise.reject())).catch(() => 'failed\\n'));
      }
      process.stdout.write((await promisify(exec)('curl -sS localhost:4000')).stdout);`,
    );

    const result = await world.inside(`node fetch.mjs https://site.example/a http://site.example/b \\
      https://other.example http://localhost:4000 http://127.0.0.1:4000`);

    expect(result.stdout).toBe('hello from site.example/a\nhello from site.example/b\nfailed\nlocal\nlocal\nlocal\n');
  });

  test(
    'a JVM and Maven reach allowed hosts, and the loopback',
    { ...fullUnless(backend === 'bubblewrap'), timeout: 400_000 },
    async () => {
      const settings = backend === 'docker' ? { image: { packages: JAVA } } : {};
      const { world, publish } = employee(backend, ['site.example'], settings);
      const site = await publish();
      // Built without the authority, the image shares its large layers with the suite's.
      const config = world.write(join(world.root, 'plain.yaml'), JSON.stringify(settings));
      const built = await world.lea(['run', '--config', config, 'true']);
      expect(built.code, built.stderr).toBe(0);

      const parent = '<groupId>example</groupId><artifactId>parent</artifactId><version>1</version>';
      const project = (body) =>
        `<project><modelVersion>4.0.0</modelVersion>${body}<packaging>pom</packaging></project>`;
      world.write(join(site.directory, 'example/parent/1/parent-1.pom'), project(parent));
      world.write(
        'pom.xml',
        project(`<parent>${parent}</parent><artifactId>child</artifactId>
          <repositories><repository><id>central</id><url>${site.url}</url></repository></repositories>`),
      );
      world.write(
        'Get.java',
        `public class Get {
          public static void main(String[] urls) throws Exception {
            var local = com.sun.net.httpserver.HttpServer.create(new java.net.InetSocketAddress(4000), 0);
            local.createContext("/", call -> {
              call.sendResponseHeaders(200, 6);
              try (var body = call.getResponseBody()) { body.write("local\\n".getBytes()); }
            });
            local.start();
            try {
              for (var url : urls) java.net.URI.create(url).toURL().openStream().transferTo(System.out);
            } finally { local.stop(0); }
          }
        }`,
      );

      const java = await world.inside(
        'java Get.java https://site.example/a http://site.example/b http://localhost:4000',
      );
      const maven = await world.inside('mvn --batch-mode validate');

      expect(java.stdout, java.stderr).toBe('hello from site.example/a\nhello from site.example/b\nlocal\n');
      expect(java.stderr).toMatch(/^Picked up JAVA_TOOL_OPTIONS: .*\n$/);
      expect(maven.stdout, maven.stderr).toContain(
        `Downloaded from central: ${site.url}/example/parent/1/parent-1.pom`,
      );
      expect(maven.code).toBe(0);
    },
    BUILDS_AN_IMAGE,
  );

  test("Claude Code is told what to do about a refusal, beside the user's own instructions", async () => {
    const provider = await startProvider(messagesModel({ name: 'none', input: {} }));
    const world = new World({ backend, agents: true, env: provider.env });
    world.write('CLAUDE.md', 'From the project.\n');
    await world.inside('mkdir ~/.claude && echo "From the home." > ~/.claude/CLAUDE.md');

    const result = await world.lea(['claude', '--append-system-prompt', 'From the flag.', '-p', 'Hello.']);

    expect(result.stdout).toBe('All done.\n');
    const sent = provider.calls.map(({ body }) => body).join();
    const own = ['From the project.', 'From the home.', 'From the flag.'];
    for (const words of [...own, 'CONNECT tunnel failed, response 403', 'lea egress allow HOST', 'lea install']) {
      expect(sent.includes(words), words).toBe(true);
    }
  });
});
