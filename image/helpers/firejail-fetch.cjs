// Under Firejail no name resolves. So where Node is too old for NODE_USE_ENV_PROXY, this sends its fetch to the proxy.

// Where every version of undici, the library behind fetch, keeps the agent that it uses by default.
const DISPATCHER = Symbol.for('undici.globalDispatcher.1');

function connect({ protocol, hostname, port, servername }, done) {
  const secure = protocol === 'https:';
  const host = hostname.replace(/^\[|\]$/g, '');
  const target = { host, port: Number(port) || (secure ? 443 : 80) };
  const settle = (socket, event) => {
    socket.once('error', done).once(event, () => done(null, socket.off('error', done)));
  };
  const proceed = (socket) => {
    if (!secure) return done(null, socket);
    const name = servername || (require('node:net').isIP(host) ? undefined : host);
    settle(require('node:tls').connect({ socket, host, servername: name }), 'secureConnect');
  };

  const proxy = process.env[secure ? 'https_proxy' : 'http_proxy'];
  if (!proxy || (process.env.no_proxy ?? '').split(',').includes(host)) {
    const socket = require('node:net').connect(target);
    socket.once('error', done).once('connect', () => proceed(socket.off('error', done)));
    return;
  }
  const path = `${host.includes(':') ? `[${host}]` : host}:${target.port}`;
  require('node:http')
    .request(proxy, { method: 'CONNECT', path, headers: { host: path }, agent: false })
    .once('error', done)
    .once('connect', ({ statusCode }, socket) => {
      if (statusCode === 200) return proceed(socket);
      socket.destroy();
      done(new Error(`CONNECT tunnel failed, response ${statusCode}`));
    })
    .end();
}

if (globalThis.fetch && !process.allowedNodeEnvironmentFlags.has('--use-env-proxy')) {
  const original = globalThis.fetch;
  let prepared = false;
  // On first use, since loading undici would slow every Node process.
  globalThis.fetch = function fetch(...args) {
    if (!prepared) {
      prepared = true;
      // Loads undici, which makes its default agent. One of another kind is the program's own choice, and stays.
      new Headers();
      const Agent = globalThis[DISPATCHER]?.constructor;
      if (/^_?Agent$/.test(Agent?.name)) globalThis[DISPATCHER] = new Agent({ connect });
    }
    return original(...args);
  };
}
