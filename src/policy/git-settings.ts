import { GITHUB } from './github/access.ts';

/** Gives the value to use inside, or nothing. */
type Rule = (value: string) => string | undefined;

const words = (text: string): Set<string> => new Set(text.trim().split(/\s+/));

/** Sections whose settings are preferences, apart from those in `RULES`. */
const PREFERENCES = words(`
  add advice alias am apply attr author blame branch checkout clean clone color column commit commitgraph committer
  completion core diff fastimport feature fetch format fsck gc gitflow grep help i18n index init interactive log lsrefs
  mailinfo mailmap maintenance merge notes pack pretty protocol pull push rebase receive remote remotes repack rerere
  reset revert showbranch sparse splitindex stash status submodule tag trailer transfer user versionsort worktree`);

/** Sections that are about the host: its programs, its files, its logins and its way to the network. */
const HOST_ONLY = words(`
  browser credential credentialcache credentialstore difftool extensions filter fsmonitor gpg guitool hook http https
  imap include includeif instaweb man mergetool pager safe sendemail sequence ssh tar trace2 uploadpack web`);

// The rest of LFS's settings name programs, logins or places on the host.
const LFS = words(`
  activitytimeout allowincompletepush basictransfersonly concurrenttransfers dialtimeout fetchexclude fetchinclude
  fetchrecentalways fetchrecentcommitsdays fetchrecentrefsdays fetchrecentremoterefs locksverify maxretries
  maxretrydelay pruneoffsetdays pruneremotetocheck pruneverifyremotealways repositoryformatversion setlockablereadonly
  skipdownloaderrors tlstimeout`);

const SECRET_NAME = /token|secret|pass|pwd|credential|cookie|auth(?!or)|key$|^pin$/;
const SECRET_TEXT = [
  /\b(gh[pousr]_|github_pat_|glpat-|xox[a-z]-|sk-|npm_|AKIA)[\w-]{12,}/,
  /\b(authorization|private-token|api-key|cookie):|\bbearer\s+\w|PRIVATE KEY/i,
  /(token|secret|passw(or)?d|api_?key)["']?\s*[=:]\s*["']?[^\s"'$]/i,
  /\s(-u|--user)[\s=]*["']?[^\s:]+:[^\s$]/,
  /:\/\/[^/\s@]*:[^/\s]*@|\b(?!ssh:)(?<![+\w])[a-z]+:\/\/[^/\s]*@/i,
];
const SWITCH = /^(true|false|yes|no|on|off|\d{1,3})$/i;
const GITHUB_STARTS = [`https://${GITHUB.web}/`, `git@${GITHUB.web}:`, `ssh://git@${GITHUB.web}/`];

const keep: Rule = (value) => value;
const drop: Rule = () => undefined;
/** A path that leads to the same file inside. */
const relative: Rule = (value) => (/^(:\(optional\))?([/~]|%\()|(^|\/)\.\.(\/|$)/.test(value) ? undefined : value);

const address: Rule = (value) => {
  // Such a remote is reached by a helper program.
  if (/^[\w+.-]+::/.test(value)) return undefined;
  const [, scheme, login = '', rest] = /^([\w+.-]+):\/\/(?:([^/]*)@)?([^?#]*)/.exec(value) ?? [];
  if (scheme === undefined) return value;
  // Over HTTP the user's name is often a token. Over SSH it is the account.
  const account = scheme.includes('ssh') ? login.split(':')[0] : '';
  return `${scheme}://${account ? `${account}@` : ''}${rest}`;
};

/** The host's path to git-lfs means nothing inside. */
const lfsCommand: Rule = (value) => {
  const [, command] = /^(?:\S*\/)?git[- ]lfs ((?:clean|smudge|filter-process)(?: --skip| --| %f)*)$/.exec(value) ?? [];
  return command && `git-lfs ${command}`;
};

const each = (rule: Rule, keys: string): [string, Rule][] => [...words(keys)].map((key) => [key, rule]);

/** By `section.name`, whatever the subsection. */
const RULES = new Map<string, Rule>([
  ...each(drop, 'core.repositoryformatversion core.bare core.worktree init.defaultrefformat init.templatedir'),
  ...each(drop, 'maintenance.repo help.browser help.htmlpath help.format'),
  ...each(
    drop,
    `commit.gpgsign tag.gpgsign tag.forcesignannotated push.gpgsign user.signingkey log.showsignature
     merge.verifysignatures core.gitproxy remote.proxy remote.proxyauthmethod`,
  ),
  ...each(
    drop,
    `core.editor core.pager core.askpass core.sshcommand core.fsmonitor core.fsmonitorhookversion core.usebuiltinfsmonitor
     core.alternaterefscommand diff.external diff.command diff.textconv diff.cachetextconv diff.tool diff.guitool
     merge.tool merge.guitool interactive.difffilter gc.recentobjectshook trailer.cmd trailer.command
     remote.uploadpack remote.receivepack remote.vcs`,
  ),
  ...each(
    relative,
    `core.hookspath core.excludesfile core.attributesfile commit.template blame.ignorerevsfile diff.orderfile
     mailmap.file format.signaturefile format.outputdirectory fsck.skiplist fetch.skiplist receive.skiplist gc.repackfilterto`,
  ),
  ...each(
    address,
    `remote.url remote.pushurl remote.lfsurl remote.lfspushurl remote.pushdefault branch.remote branch.pushremote
     submodule.url lfs.url lfs.pushurl`,
  ),
  ...each(keep, 'http.postbuffer http.version http.lowspeedlimit http.lowspeedtime github.user'),
  ['submodule.update', (value) => (value.startsWith('!') ? undefined : value)],
  // `true` is the usual way to say "keep ours". git refuses to merge with a driver that has a name and no command.
  ['merge.driver', (value) => (value === 'true' ? value : undefined)],
  ...each(drop, 'merge.name merge.recursive'),
]);

/**
 * The value that one of the user's git settings has in a sandbox, or nothing if it may hold a secret or needs the host.
 * `key` is as `git config --list` prints it.
 */
export function portable(key: string, value: string): string | undefined {
  const [, section, subsection, name] = /^([\w-]+)\.(?:(.*)\.)?([\w-]+)$/.exec(key) ?? [];
  if (section === undefined || name === undefined || `${key}${value}`.includes('\0')) return undefined;
  const inside = ruleFor(section.toLowerCase(), subsection, name.toLowerCase())(value);
  if (inside === undefined) return undefined;
  return holdsSecret(inside) || holdsSecret(subsection ?? '') ? undefined : inside;
}

export function holdsSecret(text: string): boolean {
  return SECRET_TEXT.some((secret) => secret.test(text));
}

function ruleFor(section: string, subsection: string | undefined, name: string): Rule {
  if (section === 'filter' && subsection === 'lfs') return name === 'required' ? keep : lfsCommand;
  if (section === 'url') return rewrite(subsection ?? '', name);
  const rule = RULES.get(`${section}.${name}`);
  if (rule) return rule;
  if (section === 'lfs') return LFS.has(name) ? keep : drop;
  // The user chooses these names, so they say nothing about the value.
  if (section === 'alias' || section === 'pretty') return keep;
  if (HOST_ONLY.has(section) || SECRET_NAME.test(name)) return drop;
  // Another tool's section may keep a secret under any name, but a switch is none.
  return PREFERENCES.has(section) ? keep : (value) => (SWITCH.test(value) ? value : undefined);
}

/** git rewrites a URL once, so none may lead away from GitHub's HTTPS, where the proxy adds the token. */
function rewrite(base: string, name: string): Rule {
  const namesGitHub = (text: string): boolean => text.toLowerCase().split(/[/:@]/).includes(GITHUB.web);
  const leadsAway = namesGitHub(base) && !base.startsWith(`https://${GITHUB.web}/`);
  if (!['insteadof', 'pushinsteadof'].includes(name) || address(base) !== base || leadsAway) return drop;
  return (start) => (namesGitHub(start) || GITHUB_STARTS.some((url) => url.startsWith(start)) ? undefined : start);
}
