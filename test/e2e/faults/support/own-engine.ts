import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { docker, exec, INSTALLED } from '../../support/testbed.ts';

// Its network, /run, processes and cgroup are its own, so the testbed's engine never meets it. It ends with its input.
const KEEPER = `cd "$0"; mkdir cgroup
  mount -t tmpfs none /run
  mount --rbind /sys/fs/cgroup cgroup; mount -t sysfs none /sys; mount --move cgroup /sys/fs/cgroup
  echo ready
  while read -r order; do
    case $order in
      start) dockerd --data-root "$0/data" --host "unix://$0/docker.sock" --group lea-testbed --cgroup-parent "$1" >>log 2>&1 & ;;
      kill) kill -KILL $!; wait $! || echo killed ;;
    esac
  done
  kill $! && wait $!`;

// Copying lea's images would take longer than the test. This has lea's programs, and the few of the host's that it needs.
const IMAGE = `cd "$0"; mkdir -p root/{lea/node/bin,usr/local/bin}
  cp -r "$1"/dist/{guest,proxy.cjs} root/lea; ln -s "$2" root/usr/local/bin/node; ln -s "$2" root/lea/node/bin/node
  programs=("$2" /usr/bin/perl /bin/{sh,bash,cat,curl,cut,getent,grep,ls,sleep})
  libraries=$(ldd "\${programs[@]}" | grep -oP '\\s\\K/\\S+' | sort -u)
  tar -cf image.tar -C root .; tar -rhf image.tar --hard-dereference "\${programs[@]}" $libraries 2>/dev/null`;

/** A real Docker Engine that a test may kill. It reaches the testbed's network, and has an image under each of `tags`. */
export async function startOwnEngine(tags: string[]) {
  const directory = mkdtempSync('/var/tmp/lea-engine-');
  await exec('chmod', ['755', directory]);
  const host = `unix://${directory}/docker.sock`;
  const namespaces = ['--net', '--pid', '--fork', '--mount-proc'];
  const keeper = spawn('unshare', [...namespaces, 'bash', '-ec', KEEPER, directory, 'lea-own-engine']);
  const ended = once(keeper, 'exit');
  const children = [];
  onTestFinished(async () => {
    keeper.stdin.end();
    await ended;
    for (const child of children) child.kill();
    rmSync(directory, { recursive: true, force: true });
  }, 60_000);
  await once(keeper.stdout, 'data');
  children.push(spawn('slirp4netns', ['--configure', '--disable-host-loopback', String(keeper.pid), 'tap0']));

  const start = async () => {
    keeper.stdin.write('start\n');
    const state = () => docker(`--host=${host}`, 'version').catch(() => readFileSync(join(directory, 'log'), 'utf8'));
    await expect.poll(state, { timeout: 90_000, interval: 300 }).toContain('Server:');
  };
  const kill = async () => {
    keeper.stdin.write('kill\n');
    await once(keeper.stdout, 'data');
  };

  await Promise.all([start(), exec('bash', ['-ec', IMAGE, directory, INSTALLED, process.execPath])]);
  const image = await docker(`--host=${host}`, 'import', join(directory, 'image.tar'));
  for (const tag of tags) await docker(`--host=${host}`, 'tag', image, tag);
  return { host, start, kill };
}
