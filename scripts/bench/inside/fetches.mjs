// Runs real clients in a sandbox. Each line on stdin asks for one, and the answer is its figure.
import { execFileSync } from 'node:child_process';
import { cpSync, mkdtempSync, rmSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { GIB } from './pour.mjs';

const TASKS = {
  /** Seconds, with an empty cache. */
  install({ registry }) {
    const cwd = mkdtempSync('/tmp/install-');
    for (const name of ['package.json', 'package-lock.json']) cpSync(name, `${cwd}/${name}`);
    const options = ['--ignore-scripts', '--no-audit', '--no-fund', '--no-update-notifier', '--cache=cache'];
    const start = performance.now();
    execFileSync('npm', ['ci', '--silent', `--registry=${registry}`, ...options], { cwd });
    const seconds = (performance.now() - start) / 1000;
    rmSync(cwd, { recursive: true });
    return seconds;
  },

  /** MB/s. Neither proxy's certificate is checked, since that is no part of the figure. */
  download({ url, proxy }) {
    const via = proxy ? ['--proxy', `${proxy.host}:${proxy.port}`] : [];
    const options = ['-fksS', '--http1.1', '-o', '/dev/null', '-w', '%{size_download} %{time_total}'];
    const [bytes, seconds] = String(execFileSync('curl', [...options, ...via, url]))
      .split(' ')
      .map(Number);
    if (bytes !== GIB) throw new Error(`only ${bytes} bytes came`);
    return bytes / seconds / 1e6;
  },
};

for await (const line of createInterface(process.stdin)) {
  const request = JSON.parse(line);
  console.log(JSON.stringify(TASKS[request.task](request)));
}
