import { agentPaths } from '../../config/shipped-agents.ts';
import { gitTraits } from './git-settings.ts';

/** A sort of file that programs on the host act on. Names match in any case, as they do on macOS. */
export interface Kind {
  pattern: RegExp;
  what: string;
  why: string;
  /** For a file of which only parts matter. Otherwise any change does. */
  parts?(text: string): Trait[];
  /** Whether it counts among installed packages too, which ship their authors' hooks, tasks and workflows. */
  everywhere?: boolean;
}

/** For a path in lower case: patterns that ignore case take several times as long to compile, at every launch. */
const ending = (pattern: string) => new RegExp(`(?:^|/)(?:${pattern.toLowerCase()})$`, 's');

const anyOf = (paths: string[]) => paths.map((path) => path.replace(/[^\w/-]/g, '\\$&')).join('|');
const AGENT_DIRECTORIES = anyOf([...agentPaths('directories'), '.cursor', '.agents']);

/** By name, so that they are found wherever `core.hooksPath` points. */
const HOOK_NAMES = [
  'applypatch-msg|commit-msg|prepare-commit-msg|proc-receive|push-to-checkout|reference-transaction|sendemail-validate',
  'pre-(?:applypatch|auto-gc|commit|merge-commit|push|rebase|receive)|fsmonitor-watchman|hooks/update',
  'post-(?:applypatch|checkout|commit|index-change|merge|receive|rewrite|update)',
].join('|');
const HOOK = { what: 'git hook', why: 'git runs it when you commit, check out, merge or push' };
const POINTER = { what: 'pointer to a git directory', why: 'git takes settings and hooks from where it points' };
const INSTALL_SCRIPTS = /^((pre|post)?(install|prepare|dependencies)|prepublish|pnpm:devPreinstall)$/;
const INSTALLS = 'your package manager runs it on the next install';

const KINDS: Kind[] = [
  { ...HOOK, pattern: ending('\\.git/(?:modules/.+/)?hooks/.+(?<!\\.sample)'), everywhere: true },
  {
    // Any directory can be a bare repository, so the content decides.
    pattern: ending('config|config\\.worktree|[^/]*\\.gitconfig|\\.gitmodules|\\.lfsconfig'),
    what: 'git configuration',
    why: 'it can name programs for git to run',
    parts: gitTraits,
    everywhere: true,
  },
  {
    ...POINTER,
    pattern: ending('worktrees/[^/]+/commondir'),
    parts: (text) => (text === '../..\n' ? [] : [{ substance: text, ...POINTER }]),
    everywhere: true,
  },
  { ...POINTER, pattern: ending('\\.git|commondir'), everywhere: true },
  { ...HOOK, pattern: ending(`${HOOK_NAMES}|\\.(?:husky|githooks)/(?!.*\\.gitignore$).+`) },
  { ...HOOK, pattern: ending('\\.pre-commit-config\\.ya?ml|\\.?lefthook(?:-local)?\\.(?:ya?ml|toml|json)') },
  {
    pattern: ending('\\.?mcp\\.json'),
    what: 'MCP configuration',
    why: 'an agent or editor on the host starts the servers that it lists',
  },
  {
    pattern: ending(
      `(?:${AGENT_DIRECTORIES})/(?:[^/]+\\.(?:jsonc?|toml|sh|py|[cm]?[jt]s)|\\.env|` +
        `(?:hooks|commands?|agents?|skills?|plugins?|tools?|extensions)/.+)|\\.codex/rules/.+|${anyOf(agentPaths('files'))}|` +
        '\\.github/(?:(?:agents|copilot|extensions|hooks|skills)/.+|lsp\\.json)|\\.lsp\\.json',
    ),
    what: 'agent settings',
    why: 'an agent on the host takes hooks, commands and permissions from it',
  },
  {
    pattern: ending('\\.envrc|\\.?mise(?:\\.local)?\\.toml'),
    what: 'shell environment',
    why: 'once trusted, it runs when your shell enters the directory',
  },
  {
    pattern: ending(
      '\\.(?:vscode|zed)/(?:tasks|settings|launch|debug)\\.json|[^/]+\\.code-workspace|\\.(?:exrc|nvimrc|nvim\\.lua)|' +
        '\\.dir-locals\\.el|\\.idea/(?:(?:watcherTasks|externalTools)\\.xml|runConfigurations/.+)|\\.run/.+\\.xml',
    ),
    what: 'editor tasks or settings',
    why: 'your editor can run what it names on opening the project',
  },
  {
    pattern: ending('\\.devcontainer\\.json|\\.devcontainer/.+'),
    what: 'dev container file',
    why: 'it can run commands on the host and mount its files',
  },
  {
    pattern: ending(
      '\\.(?:github|gitea|forgejo)/(?:workflows|actions)/.+|\\.(?:circleci|buildkite)/.+|Jenkinsfile|' +
        '(?:\\.gitlab-ci|\\.travis|azure-pipelines|bitbucket-pipelines)\\.ya?ml',
    ),
    what: 'CI workflow',
    why: "once pushed, it runs with the repository's secrets",
  },
  { pattern: ending('package\\.json'), what: 'package manifest', why: INSTALLS, parts: installScripts },
  {
    pattern: ending('\\.pnpmfile\\.[cm]js|\\.yarnrc(?:\\.yml)?|\\.npmrc'),
    what: 'package manager settings',
    why: 'it can name code to run on the next install',
  },
];

/** Directories of those files. A link in the place of one brings in files that go by other names. */
const HOLDERS = ending(
  `\\.(?:git|husky|githooks|vscode|zed|idea|devcontainer|github)|${AGENT_DIRECTORIES}|` +
    '\\.github/(?:agents|copilot|extensions|hooks|skills)|' +
    '\\.git/(?:modules/.+/)?hooks|\\.git/(?:modules|worktrees)|\\.github/workflows|\\.claude/(?:hooks|commands|agents|skills)',
);
const ANY_KIND = new RegExp(KINDS.map(({ pattern }) => pattern.source).join('|'), 's');

export function kindOf(name: string): Kind | undefined {
  const path = name.toLowerCase();
  if (!ANY_KIND.test(path)) return undefined;
  const isInstalled = /(^|\/)(node_modules|site-packages)\//.test(path);
  return KINDS.find(({ pattern, everywhere }) => (everywhere || !isInstalled) && pattern.test(path));
}

export function holdsRiskyFiles(path: string): boolean {
  return HOLDERS.test(path.toLowerCase());
}

function installScripts(text: string): Trait[] {
  try {
    return Object.entries(JSON.parse(text.trimStart()).scripts ?? {})
      .filter(([name]) => INSTALL_SCRIPTS.test(name))
      .map((script) => ({ substance: JSON.stringify(script), what: `${script[0]} script`, why: INSTALLS }));
  } catch {
    // Some package managers read what is not quite JSON.
    return /install|prepare|\\u/.test(text) ? [{ substance: text, what: 'malformed manifest', why: INSTALLS }] : [];
  }
}

/** One thing about a file that the host may act on. */
export interface Trait {
  /** Differs whenever the trait does. It may hold a secret, so it is neither shown nor stored. */
  substance: string;
  what: string;
  why: string;
}
