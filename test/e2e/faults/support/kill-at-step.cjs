// Preloaded into a monitor. It names each thing that the monitor does to a file or a child process. Just before the first
// that order.json chooses, it writes that name down and signals the monitor, or the client that started it, once.
const { ChildProcess } = require('node:child_process');
const fs = require('node:fs');
const { Socket } = require('node:net');

const ORDER = `${__dirname}/order.json`;
const client = process.ppid;
const pipes = new WeakMap();
const counts = new Map();

function step(act) {
  // Without ids, digests and the turns of locks, a step has the same name at every launch.
  const kind = act.replace(/\b[0-9a-f]{12,}|(?<=\/)\d+$/g, 'N');
  counts.set(kind, (counts.get(kind) ?? 0) + 1);
  const name = `${kind} #${counts.get(kind)}`;
  if (!fs.existsSync(ORDER)) return;
  const order = JSON.parse(fs.readFileSync(ORDER, 'utf8'));
  if (!new RegExp(order.at).test(name) || order.spared?.includes(name)) return;
  if (order.whom === 'client' && process.ppid !== client) return;
  fs.writeFileSync(`${__dirname}/step`, name);
  fs.unlinkSync(ORDER);
  process.kill(order.whom === 'client' ? client : process.pid, order.with ?? 'SIGKILL');
}

function watch(owner, method, describe) {
  const original = owner[method];
  owner[method] = function (...args) {
    const name = describe.apply(this, args);
    if (name) step(name);
    return original.apply(this, args);
  };
}

watch(fs, 'renameSync', (_draft, path) => `write ${path}`);
watch(fs, 'symlinkSync', (holder, path) => `${holder === 'free' ? 'unlock' : 'lock'} ${path}`);
watch(fs, 'rmSync', (path) => fs.existsSync(path) && `remove ${path}`);
watch(
  fs,
  'writeSync',
  (_fd, data, position) => typeof data === 'string' && position === 0 && 'move the head of the audit log',
);
watch(Socket.prototype, '_write', function () {
  return pipes.has(this) && `feed ${pipes.get(this)}`;
});
watch(Socket.prototype, '_final', function () {
  return pipes.has(this) && `close ${pipes.get(this)}`;
});

const { spawn } = ChildProcess.prototype;
ChildProcess.prototype.spawn = function (options) {
  const name = options.args.find((word) => /^lea-\w+$/.test(word)) ?? options.file;
  step(`spawn ${name}`);
  const result = spawn.call(this, options);
  for (const [fd, pipe] of this.stdio.entries()) if (pipe) pipes.set(pipe, `${name} ${fd}`);
  return result;
};
