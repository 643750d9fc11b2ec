// Plays an agent's working hours without their pauses. It starts each when the file `hour` names it, and then writes `done`.
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { get } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';

const [host, port] = process.argv.slice(2);
const proxy = new URL(process.env.HTTPS_PROXY);
const TURNS = 600;
const TURNS_A_COMMIT = 50;
const CONVERSATION = JSON.stringify({
  model: 'bench',
  stream: true,
  messages: [{ role: 'user', content: 'word '.repeat(20_000) }],
});
const SCREENFUL = `\x1b[32m${'output '.repeat(10)}\x1b[0m\n`.repeat(170);

async function callModel() {
  const request = { method: 'POST', headers: { 'content-type': 'application/json' }, body: CONVERSATION };
  const response = await fetch(`${process.env.ANTHROPIC_BASE_URL}/v1/messages`, request);
  const text = await response.text();
  if (!response.ok) throw new Error(text);
}

async function request(url, status) {
  const options = { host: proxy.hostname, port: proxy.port, path: url, headers: { host: new URL(url).host } };
  const [response] = await once(get({ ...options, agent: false }), 'response');
  await once(response.resume(), 'end');
  if (response.statusCode !== status) throw new Error(`${url} gave ${response.statusCode}`);
}

async function turn(hour, number) {
  const fetches = [1, 2, 3].map((page) => request(`http://${host}:${port}/${hour}/${number}/${page}`, 200));
  await Promise.all([callModel(), ...fetches, request(`http://unlisted-${hour}-${number}.example/`, 403)]);
  writeFileSync(`source-${number % 100}.js`, `export const turn = '${hour}.${number}';\n`);
  process.stdout.write(SCREENFUL);
  if (number % TURNS_A_COMMIT > 0) return;
  execFileSync('git', ['add', 'source-*.js']);
  execFileSync('git', ['-c', 'user.name=bench', '-c', 'user.email=bench@example.com', 'commit', '-qm', 'Work']);
}

console.log('ready');
for (let hour = 1; ; hour++) {
  while (readFileSync('hour', 'utf8') !== String(hour)) await sleep(50);
  for (let number = 1; number <= TURNS; number++) await turn(hour, number);
  writeFileSync('done', String(hour));
}
