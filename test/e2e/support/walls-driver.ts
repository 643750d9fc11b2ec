// Starts a sandbox with a backend alone, and makes the calls that arrive on stdin: one JSON line each, and one in answer.
import { randomUUID } from 'node:crypto';
import { mkdirSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import type { SandboxPlan } from '../../../src/backends/backend.ts';
import { chooseBackend, openBackend } from '../../../src/backends/select.ts';
import { findPaths } from '../../../src/config/paths.ts';
import { Guest } from '../../../src/monitor/guest.ts';
import { stopDirectoryFor } from '../../../src/protocol/layout.ts';
import { sandboxFiles } from '../../../src/sandbox/identity.ts';
import { ProxyControl } from '../../../src/sandbox/proxy-control.ts';

async function main() {
  const host = { env: process.env, paths: findPaths(process.env, '/'), report: { note() {}, warn() {} } };
  const backend = await openBackend(chooseBackend(process.env.LEA_BACKEND, host, process.cwd()), host);
  let plan: SandboxPlan;
  let guest: Guest;
  const calls = {
    async start(wanted: SandboxPlan) {
      plan = wanted;
      const own = plan.mounts.map(({ source }) => source).filter((path) => path.startsWith(host.paths.state));
      for (const path of [plan.directory, stopDirectoryFor(plan.directory), ...own])
        mkdirSync(path, { recursive: true });
      await backend.prepare(plan, undefined);
      new ProxyControl(sandboxFiles(host.paths, plan.id)).open();
      guest = new Guest((await backend.start(plan)).guest);
      if (!(await guest.ready)) throw new Error(await guest.process.output());
      return guest.process.mount !== undefined;
    },
    async run(script: string) {
      const env = {
        ...{ PATH: '/usr/bin:/bin', LEA_WORKSPACE: plan.workspace, LEA_DIRECTORY: plan.workspace },
        LEA_LANDLOCK: `${plan.workspace}:/tmp`,
      };
      const spec = { id: randomUUID(), command: ['bash', '-c', script], env, umask: 0o22, mergesOutput: true };
      const run = guest.start(backend.fit(plan).adapt(spec), () => console.log('{"suspended":true}'));
      run.stdin.end();
      return text(run.stdout);
    },
    pause: () => guest.process.pause(),
    resume: () => guest.process.resume(),
    mount: (mounts) => guest.process.mount(mounts),
    end: () => guest.process.end(),
    remove: () => backend.remove(plan.id),
    list: () => backend.list(),
  };
  createInterface({ input: process.stdin }).on('line', async (line) => {
    const { id, name, argument } = JSON.parse(line);
    const answer = await calls[name](argument).then(
      (value) => ({ value }),
      ({ message }) => ({ error: message }),
    );
    console.log(JSON.stringify({ id, ...answer }));
  });
}

void main();
