// Bundles the programs and the library into dist/, so that an installed lea has no dependencies and starts quickly.
import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import { STAMP, sourceDigest } from './setup/checkout.mjs';
import { declarations } from './setup/declarations.mjs';

process.chdir(fileURLToPath(new URL('..', import.meta.url)));

// Libraries load these up front: gRPC, SSH, TLS and directory packing alone would triple lea's start-up time.
const UNUSED = {
  dockerode: /^(\.\/session|\.\/buildkit|tar-fs|zlib|@balena\/dockerignore)$/,
  'docker-modem': /^(\.\/ssh|https)$/,
  commander: /^node:child_process$/,
  // The generated API is megabytes, and lea reads the kubeconfig and runs its plugins itself.
  '@kubernetes/client-node': /^(\.\/gen\/index\.js|js-yaml|node-fetch|openid-client|rfc4648|jsonpath-plus)$/,
};

const leaveOutUnused = {
  name: 'leave-out-unused',
  setup(bundler) {
    for (const [library, filter] of Object.entries(UNUSED)) {
      bundler.onResolve({ filter }, ({ path, importer }) =>
        importer.includes(`/node_modules/${library}/`) ? { path, namespace: 'unused' } : undefined,
      );
    }
    bundler.onLoad({ filter: /./, namespace: 'unused' }, ({ path }) => ({
      contents: `module.exports = () => { throw new Error('${path} is not bundled'); };`,
    }));
  },
};

// Every launch reads all of its bundle, and only a task on a cluster needs Kubernetes' client.
const KUBERNETES_CLIENT = 'src/backends/kubernetes/client.ts';
const keepClientApart = {
  name: 'keep-client-apart',
  setup(bundler) {
    bundler.onLoad({ filter: new RegExp(`/${KUBERNETES_CLIENT}$`) }, () => ({
      contents: "export const { openTransport } = require('./kubernetes.cjs');",
    }));
    bundler.onResolve({ filter: /^\.\/kubernetes\.cjs$/ }, () => ({ external: true }));
  },
};

const common = {
  bundle: true,
  platform: 'node',
  target: 'node20.20',
  format: 'esm',
  minifyWhitespace: true,
  minifySyntax: true,
  // The licences go in one file of their own.
  legalComments: 'none',
  metafile: true,
  write: false,
  logLevel: 'warning',
  plugins: [leaveOutUnused, keepClientApart],
  // The CommonJS libraries in a bundle still call require() for Node's own modules.
  banner: { js: "import { createRequire as _require } from 'node:module'; const require = _require(import.meta.url);" },
};

// One CommonJS file starts soonest: a module in it runs, and loads Node's own, only when it is first imported.
const commonJs = {
  ...common,
  format: 'cjs',
  define: { 'import.meta.dirname': '__dirname' },
  banner: {},
};

const digest = sourceDigest();

// Not for the proxy or the guest: their bytes name the images, which would be rebuilt after any change to the source.
const stamped = (options) => ({ ...options, define: { ...options.define, BUILD_ID: JSON.stringify(digest) } });
const host = stamped(commonJs);
// Code that is run from a cache has `require`, and no `import()`.
const cached = { ...host, supported: { 'dynamic-import': false } };

// The page shares a few functions of policy/ whose neighbours import Node's modules. Those imports go with them.
const shakeOutNode = {
  name: 'shake-out-node',
  setup: (bundler) => bundler.onResolve({ filter: /^node:/ }, () => ({ external: true, sideEffects: false })),
};

const page = {
  ...common,
  platform: 'browser',
  target: 'es2023',
  plugins: [shakeOutNode],
  // The diff viewer is written for React.
  alias: { react: 'preact/compat' },
  banner: {},
  entryPoints: ['src/web/page/main.tsx', 'src/web/page/styles/page.css', 'src/web/page/index.html'].map((path) => ({
    in: path,
    out: path.endsWith('.html') ? 'index' : 'page',
  })),
  loader: { '.html': 'copy' },
  outdir: 'dist/web',
};

const CACHE_WRITER = 'dist/code-caches.cjs';
const HELP = 'dist/help.txt';
const [types, ...results] = await Promise.all([
  declarations('dist/types'),
  build({ ...host, entryPoints: ['src/index.ts'], outfile: 'dist/index.cjs' }),
  build({ ...host, entryPoints: ['src/cli/boot.ts'], outfile: 'dist/lea.cjs' }),
  build({ ...cached, entryPoints: ['src/cli/main.ts'], outfile: 'dist/cli.cjs' }),
  build({ ...cached, entryPoints: ['src/monitor/main.ts'], outfile: 'dist/monitor.cjs' }),
  build({ ...host, entryPoints: ['src/monitor/boot.ts'], outfile: 'dist/boot.cjs' }),
  build({ ...host, entryPoints: ['scripts/setup/code-caches.ts'], outfile: CACHE_WRITER }),
  build({ ...host, entryPoints: ['src/web/review/main.ts'], outfile: 'dist/review.cjs' }),
  build({ ...commonJs, entryPoints: ['src/integrations/mcp/client/main.ts'], outfile: 'dist/mcp-client.cjs' }),
  build({ ...stamped(common), entryPoints: ['scripts/setup/host.ts'], outfile: 'dist/host.js' }),
  build({ ...commonJs, entryPoints: ['src/proxy/main.ts'], outfile: 'dist/proxy.cjs' }),
  build({ ...commonJs, entryPoints: ['src/guest/main.ts'], outfile: 'dist/guest/guest.cjs' }),
  build({ ...commonJs, entryPoints: ['src/sidecar/main.ts'], outfile: 'dist/sidecar.cjs' }),
  build({ ...common, entryPoints: ['src/guest/mcp/main.ts'], outfile: 'dist/guest/mcp.mjs' }),
  build({ ...common, entryPoints: ['src/guest/zstd.ts'], outfile: 'dist/guest/zstd.mjs' }),
  build({ ...commonJs, entryPoints: ['src/guest/registries/main.ts'], outfile: 'dist/guest/registries.cjs' }),
  build({ ...commonJs, entryPoints: ['src/guest/features/main.ts'], outfile: 'dist/features.cjs' }),
  build({ ...commonJs, entryPoints: ['src/cloud-login/main.ts'], outfile: 'dist/cloud-login.cjs' }),
  build({ ...commonJs, plugins: [leaveOutUnused], entryPoints: [KUBERNETES_CLIENT], outfile: 'dist/kubernetes.cjs' }),
  build(page),
]);
const outputs = new Map([
  ...results.flatMap(({ outputFiles }) => outputFiles.map(({ path, text }) => [relative('.', path), text])),
  ...readdirSync('src/guest')
    .filter((name) => name.endsWith('.pl') || name === 'enter.sh')
    .map((name) => [`dist/guest/${name}`, readFileSync(`src/guest/${name}`, 'utf8')]),
  ...['pbcopy', 'pbpaste', 'wl-copy', 'wl-paste', 'xclip'].map((name) => [
    `dist/guest/bin/${name}`,
    readFileSync('src/guest/copy.sh', 'utf8'),
  ]),
  ...['bin/sudo', 'apt/apt', 'apt/apt-get', 'dnf/dnf', 'dnf/microdnf', 'dnf/yum'].map((name) => [
    `dist/guest/${name}`,
    readFileSync('src/guest/no-install.sh', 'utf8'),
  ]),
  ...['mount.pl', 'redirect.pl', 'watch-moves.pl'].map((name) => [
    `dist/${name}`,
    readFileSync(`src/backends/${name}`, 'utf8'),
  ]),
  ['dist/join.pl', readFileSync('src/sidecar/join.pl', 'utf8')],
  ...types,
  ['dist/THIRD-PARTY-NOTICES.txt', notices(results.flatMap(({ metafile }) => Object.keys(metafile.inputs)))],
]);
// One character beyond ASCII makes V8 keep all of a program's source at two bytes each, for as long as a sandbox runs.
for (const path of ['dist/monitor.cjs', 'dist/proxy.cjs', 'dist/guest/guest.cjs']) {
  const [wide] = /\P{ASCII}.{0,40}/u.exec(outputs.get(path)) ?? [];
  if (wide) throw new Error(`${path} must be ASCII. Write an escape for the first character of: ${wide}`);
}
for (const [path, text] of outputs) replace(path, text);
replace(HELP, execFileSync(process.execPath, ['dist/cli.cjs', '--help'], { encoding: 'utf8', env: {} }));
const caches = execFileSync(process.execPath, [CACHE_WRITER], { encoding: 'utf8', env: {} }).split('\n');
// Last, so that an interrupted build counts as stale.
replace(STAMP, digest);
const kept = new Set([...outputs.keys(), ...caches, HELP, STAMP]);
for (const name of readdirSync('dist', { recursive: true })) {
  const path = join('dist', name);
  if (!kept.has(path) && statSync(path).isFile()) rmSync(path);
}

/** Running sandboxes have dist/guest mounted, so directories stay, and a file changes in one step or not at all. */
function replace(path, text) {
  if (existsSync(path) && readFileSync(path, 'utf8') === text) return;
  mkdirSync(dirname(path), { recursive: true });
  const draft = `${path}.${process.pid}`;
  writeFileSync(draft, text, { mode: text.startsWith('#!') ? 0o755 : 0o644 });
  renameSync(draft, path);
}

/** The licence of every library that ended up in a bundle. */
function notices(inputs) {
  const libraries = new Set(inputs.flatMap((path) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? []));
  const sections = [...libraries].sort().map((directory) => {
    const { name, version, license } = JSON.parse(readFileSync(join(directory, 'package.json'), 'utf8'));
    const files = readdirSync(directory).filter((file) => /^(licen[cs]e|notice)/i.test(file));
    return [
      `${name} ${version} (${license})`,
      ...files.map((file) => readFileSync(join(directory, file), 'utf8')),
    ].join('\n\n');
  });
  return sections.join(`\n${'-'.repeat(80)}\n`);
}
