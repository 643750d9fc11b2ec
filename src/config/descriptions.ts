// Only `npm run docs` reads this, so no bundle carries it. The type check keeps it in step with the schema.
import type { Settings } from './schema.ts';

/** Their members are under names that the user chooses. */
type Named = 'agents' | 'providers' | 'services';

type KeysOf<Name extends keyof Settings> = Name extends Named
  ? `${Name}.NAME.${keyof Settings[Name][keyof Settings[Name]] & string}`
  : Settings[Name] extends Record<string, unknown>
    ? `${Name}.${keyof Settings[Name] & string}`
    : Name;

export type SettingKey = { [Name in keyof Settings]-?: KeysOf<Name> }[keyof Settings];

/** Markdown, with links as from docs/reference/. `otherwise` takes the place of a default that is no fixed value. */
export type Description = string | { meaning: string; otherwise: string };

export const DESCRIPTIONS: Readonly<Record<SettingKey, Description>> = {
  agent: 'The [agent](agents.md) that a bare `lea` starts',
  allowGateway: 'Accept a Docker network on which the [host can be reached](../concepts/security.md#the-network)',
  autonomy: '[What an agent may do](supervision.md#autonomy) without your approval',
  backend: 'What [builds the walls](backends.md)',
  caCertificates: 'Files of [certificate authorities](network.md#a-companys-proxy-and-certificates) to trust',
  declaredVersions: 'Give runs [the versions of tools that the project declares](backends.md#declared-versions)',
  idleMinutes: 'How long a sandbox stays warm without a run',
  locks:
    'The [Lock Family](credentials.md#lock-family-consoles) tools that are on. Each variable switches one on or off',
  nested:
    'Run [containers inside](backends.md#nested-containers), with rootless Podman. Not for root or a rootless engine',
  publish:
    "[Ports](network.md#publishing-ports) to bring to the host's loopback while there is a run, as `PORT` or `HOST_PORT:PORT`",
  runtime:
    '`runsc`, `kata`, or any other [runtime](backends.md#runtimes) that the engine knows. On a cluster, a RuntimeClass',
  selinuxRelabel: 'Have the engine [relabel](../troubleshooting.md#selinux) the workspace for containers',
  shellPath: {
    meaning: 'The shell inside: the first that exists of `--shell-path`, `shellPath`, `LEA_SHELL`, bash and sh',
    otherwise: 'bash',
  },

  'agents.NAME.version': {
    meaning: '`pinned` for the one that lea pins, an exact version, or [`latest`](agents.md#versions)',
    otherwise: '`pinned`, or `latest` for an agent that you add',
  },
  'agents.NAME.provider': {
    meaning: 'The [provider](credentials.md#providers) that this agent uses',
    otherwise: "The first of the agent's own that has a key",
  },
  'agents.NAME.package': 'The npm package of [an agent that you add](agents.md#adding-an-agent)',
  'agents.NAME.args': 'Arguments that an added agent gets before yours',
  'agents.NAME.baseUrlVariable': {
    meaning: 'The variable from which an added agent reads its base URL',
    otherwise: "The provider's",
  },
  'agents.NAME.keyVariable': {
    meaning: 'The variable from which an added agent reads its key',
    otherwise: "The provider's",
  },

  'budget.tokensPerDay': 'The [most tokens](credentials.md#usage-and-budget) that a workspace may use in a UTC day',

  'commands.allow': 'The commands and tools that may run under [`supervised` and `read-only`](supervision.md#autonomy)',
  'commands.approved': 'Medium-risk commands, such as `git commit`, that need no approval',
  'commands.maxPerHour': 'The [hourly limit](supervision.md#the-hourly-limit) on commands that do more than read',

  'egress.allow':
    'What sandboxes may reach: domains with their subdomains, `host:port`, [presets](network.md#presets), or `*`',
  'egress.deny': 'What they may not reach. A denial beats every allow',
  'egress.internalHosts': 'Exact names and IPv4 addresses that may be on a private network',
  'egress.gitSsh': 'Hosts that [SSH](credentials.md#ssh) may reach',
  'egress.hostPorts': "Ports of the host's loopback that sandboxes may reach",
  'egress.rules': '[Rules](network.md#rules) for requests: `read HOST`, or `METHOD HOST/PATH`',
  'egress.unknown':
    '`ask` holds a connection to an unlisted host, or a request that lacks a rule, for your [approval](supervision.md#approvals)',
  'egress.upstreamProxy':
    "The URL of a [company's proxy](network.md#a-companys-proxy-and-certificates), or `$NAME` to read a variable",
  'egress.allowRanges': 'Ranges of addresses that allowed names may resolve to, as [behind a VPN](network.md#vpns)',

  'env.passthrough': 'Variables of the host to let into [the environment of a run](#the-environment-of-a-run)',
  'env.set': 'Variables to set in runs, taken literally',

  'github.repositories':
    'Repositories that get the [GitHub token](credentials.md#github): `origin` or `OWNER/REPO`, with `:ro` for read-only',
  'github.protectedBranches': 'Branches that no push may change. `*` is a wildcard',

  'image.base': "[An image with glibc](backends.md#your-own-base), to build the agent's image on",
  'image.packages': '[System packages](backends.md#system-packages) to add to the image, as `lea install` saves them',
  'image.toolchains': '[Toolchains](backends.md#images) to add to the image',
  'image.dockerfile': '[A Dockerfile of yours](backends.md#a-dockerfile), built as the base',
  'image.context': { meaning: "Where the Dockerfile's `COPY` reads from", otherwise: "The Dockerfile's directory" },
  'image.args': "The Dockerfile's build arguments",
  'image.target': { meaning: "The Dockerfile's stage to build", otherwise: 'The last' },
  'image.features': '[Dev container features](backends.md#dev-container-features), each with its options',

  'kubernetes.context': {
    meaning: 'The context for [tasks on a cluster](../guides/clusters.md)',
    otherwise: "Your kubeconfig's current one",
  },
  'kubernetes.namespace': { meaning: "The namespace for lea's objects", otherwise: "The context's" },
  'kubernetes.registry': 'Where `lea build` puts the images, such as `registry.example.com/team`',
  'kubernetes.storageClass': { meaning: 'The storage class of new volumes', otherwise: "The cluster's default" },
  'kubernetes.volumeSize': "The size of a new task's volume",
  'kubernetes.deadlineHours': 'How long pods go on without a word from lea',

  'limits.cpus':
    "Cores, or a share of the machine's. The `limits` need Docker, a cluster, or [bubblewrap and a cgroup](backends.md#resource-limits)",
  'limits.memory': "A size such as `8g`, or a share of the machine's memory. `/tmp` counts against it",
  'limits.pids': 'The most processes and threads',

  'mcp.host': 'Your MCP servers that [run on the host](agents.md#servers-on-the-host), by name',

  'providers.NAME.apiKey': "A [provider's](credentials.md#providers) key, or `$NAME` to read a variable",
  'providers.NAME.apiKeyCommand':
    'A [program and its arguments](credentials.md#a-key-from-a-program), which prints the key',
  'providers.NAME.baseUrl': { meaning: 'Where that key is sent', otherwise: "The provider's own" },
  'providers.NAME.allowRemoteFetch':
    'Let requests [send the provider to other hosts](credentials.md#what-the-forwarder-passes)',
  'providers.NAME.region': {
    meaning: 'The region of [`bedrock` or `vertex`](credentials.md#bedrock-and-vertex)',
    otherwise: 'Your own, by variable or profile',
  },
  'providers.NAME.project': {
    meaning: 'The Google Cloud project of `vertex`',
    otherwise: 'Your own, by variable or gcloud',
  },

  'registries.npm':
    'The [registries](credentials.md#the-registries-setting) of npm, pnpm and Yarn 1, under `default` or a scope',
  'registries.yarn': 'The registries of Yarn 2 and later, under `default`, a scope or a name',
  'registries.pip': "pip's indexes, under `default` or a name",
  'registries.uv': "uv's indexes, under `default` or a name",
  'registries.cargo': "cargo's registries, under `default` or a name",

  'services.NAME.baseUrl':
    "The address of [an API whose secret the proxy adds](credentials.md#services). Every request at or below it gets the secret, in place of the client's own. The longest base wins",
  'services.NAME.secret': {
    meaning: 'The secret, or `$NAME` to read a variable. Inside, that variable holds a placeholder',
    otherwise: 'The stored key',
  },
  'services.NAME.apiKeyCommand': 'In place of `secret`, a program that prints it, and its arguments',
  'services.NAME.header': { meaning: 'The header that carries the secret', otherwise: '`authorization`' },
  'services.NAME.username': 'Makes the secret the password of a Basic login',
  'services.NAME.bearer': {
    meaning: '`false` sends a bare secret in `authorization`. One with a space in it always goes as it is',
    otherwise: '`true`',
  },
  'services.NAME.urlVariable': {
    meaning: 'The variable that holds a second, plain HTTP address of the service, on the proxy',
    otherwise: '`LEA_SERVICE_NAME_URL`',
  },

  'setup.once':
    '[Lines of shell](../guides/teams.md#run-setup-commands) to run inside once for each workspace, before its first run',
  'setup.atStart': 'Lines of shell to run inside whenever the sandbox starts',

  'tasks.include': 'Ignored files that a [task](workspace.md#what-a-task-has) gets, in the form of `.gitignore`',
  'tasks.parallel': 'How many tasks work at once, over all workspaces. Further ones wait for their turn',

  'telemetry.endpoint': 'An [OpenTelemetry collector](supervision.md#opentelemetry) for the agents',
  'telemetry.header': "The header that carries the collector's secret",
  'telemetry.secret': 'The secret that the proxy adds for the collector, or `$NAME` to read a variable',

  'workspace.hide': 'Untracked files that are [empty inside](workspace.md#hidden-files)',
  'workspace.hold': 'Files that a run changes on the host [only by `lea accept`](workspace.md#held-files)',
  'workspace.envFile': 'A file of yours that appears inside as `.env`',
  'workspace.private': {
    meaning: 'Directories of which the sandbox has [its own](workspace.md#private-directories)',
    otherwise: 'None on Linux; elsewhere `node_modules`, `.venv` and `target`',
  },
  'workspace.mounts': '[More directories](workspace.md#mounts) to show, as `--mount` takes them',
  'workspace.scratch':
    'Ignored paths that runs may change and [no snapshot covers](workspace.md#what-a-snapshot-covers)',
  'workspace.snapshotLimit': 'How much ignored data a snapshot copies. The rest is read-only inside',
};
