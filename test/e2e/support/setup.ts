import { spawn } from 'node:child_process';
import { cpSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { anyName, makeAuthority } from './certificates.ts';
import { CACHE, CHECKOUT, exec, INSTALLED, listenOutside, PRIVATE_ADDRESS, PUBLIC_ADDRESS } from './testbed.ts';

/** Installs lea, has it build its images and fetch its agents, and starts the far side's servers. */
export default async function setup() {
  rmSync(INSTALLED, { recursive: true, force: true });
  for (const name of ['package.json', 'dist', 'image', 'examples']) {
    cpSync(join(CHECKOUT, name), join(INSTALLED, name), { recursive: true });
  }
  const home = join(CACHE, 'home');
  mkdirSync(home, { recursive: true });
  const env = {
    PATH: process.env.PATH,
    DOCKER_HOST: process.env.DOCKER_HOST,
    HOME: home,
    LEA_HOME: join(CACHE, 'agents'),
  };
  // Only a full run uses the others, and more-agents.test.ts fetches them.
  for (const agent of ['claude', 'codex', 'gemini', 'opencode']) {
    writeFileSync(join(home, `${agent}.yaml`), `agent: ${agent}`);
    await exec(join(INSTALLED, 'dist/lea.cjs'), ['build', '--config', `${agent}.yaml`], { env, cwd: home });
  }

  makeAuthority();
  const stopping = new AbortController();
  const sites = [PUBLIC_ADDRESS, PRIVATE_ADDRESS].flatMap((address) => [
    { server: createServer(greet), address, port: 80 },
    { server: createTlsServer(anyName(), greet), address, port: 443 },
  ]);
  await Promise.all(sites.map((site) => serve(site, stopping.signal)));
  const names = [join(CHECKOUT, 'test/e2e/support/changing-names.mjs'), PUBLIC_ADDRESS, PRIVATE_ADDRESS];
  const nameServer = spawn(join(CHECKOUT, 'scripts/testbed'), ['outside', process.execPath, ...names], {
    stdio: ['pipe', 'inherit', 'inherit'],
  });
  return () => {
    nameServer.stdin.end();
    stopping.abort();
    for (const { server } of sites) server.close().closeAllConnections();
  };
}

function greet(request, response) {
  response.end(`hello from ${request.headers.host}${request.url}\n`);
}

/** Another run of the suite may hold the port. Its site is the same, and this one takes over when it ends. */
async function serve(site, signal: AbortSignal) {
  await listenOutside(site.server.unref(), site.address, site.port).catch(() => {
    sleep(2_000, undefined, { signal }).then(
      () => serve(site, signal),
      () => {},
    );
  });
}
