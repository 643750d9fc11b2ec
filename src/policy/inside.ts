/** Where things are, as seen from inside a sandbox. The same on every backend. */
export const INSIDE = {
  root: '/lea',
  home: '/lea/home',
  tmp: '/tmp',
  bin: '/lea/home/.local/bin',
  agents: '/lea/agents',
  /** The cleaned mirror of the user's settings for the agents. */
  host: '/lea/host',
  guest: '/lea/guest',
  /** lea's own, whichever is first on a run's PATH. Without an image, a command that starts with it gets the host's. */
  node: '/lea/node/bin/node',
  /** What an image's features have set, as JSON. */
  featureVariables: '/lea/feature-variables.json',
  /** It starts every run. */
  perl: '/usr/bin/perl',
  /** The clipboard commands, and what stands for sudo. */
  guestBin: '/lea/guest/bin',
  /** What `lea kube refresh` writes. */
  kube: '/lea/kube',
  /** The user's git settings, cleaned. */
  gitSettings: '/lea/git-settings',
  /** The user's git objects, as a task borrows them. */
  borrowed: '/lea/borrowed',
  /** Scratch space of the guest, emptied when the sandbox stops. */
  run: '/lea/run',
  /** Where a sandbox with no network has the proxy's socket. */
  sockets: '/lea/sockets',
  proxyHost: 'lea-proxy',
  proxyPort: 8415,
  dnsPort: 53,
  sshAgent: '/lea/run/ssh-agent.sock',
  knownHosts: '/lea/run/known_hosts',
  ghSettings: '/lea/gh',
  hook: '/lea/hook.sh',
  mcp: '/lea/mcp.sh',
} as const;

/**
 * Where names lead inside a sandbox. Some programs refuse to fetch from a private or reserved address. These look
 * public and are no host's: amateur radio's network keeps them for tests, and does not route them.
 */
export const SANDBOX_ADDRESSES = { first: '44.128.0.0', prefix: 16 } as const;

export const PROXY_URL = `http://${INSIDE.proxyHost}:${INSIDE.proxyPort}`;

/** The base URL at which the forwarder serves a provider or a service. */
export function routeUrl(name: string): string {
  return `${PROXY_URL}/${name}`;
}

/** Node looks names up on half of these threads, and two would let one slow name hold up every other. */
export const PROXY_ENVIRONMENT = { UV_THREADPOOL_SIZE: '32' };

/** What the sandbox holds in place of a key. The proxy drops it, so its value does not matter. */
export const PLACEHOLDER_KEY = 'lea-placeholder';

/** The names in `guestBin`. One script stands behind them all. */
export const CLIPBOARD_COMMANDS = ['pbcopy', 'pbpaste', 'wl-copy', 'wl-paste', 'xclip'];

/** By the directory in `guest` that has their stand-ins. */
export const PACKAGE_MANAGERS = { apt: ['apt', 'apt-get'], dnf: ['dnf', 'microdnf', 'yum'] };

/** The paths in `guest` of the commands that name `lea install`. One script stands behind them all. */
export const STAND_INS = [
  'bin/sudo',
  ...Object.entries(PACKAGE_MANAGERS).flatMap(([family, names]) => names.map((name) => `${family}/${name}`)),
];
