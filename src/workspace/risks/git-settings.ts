import { type GitSetting, parseGitConfig } from './git-config.ts';
import type { Trait } from './kinds.ts';

/** Each pattern is for `section.name`, whatever the subsection. The first that fits counts. */
const REASONS: [RegExp, string][] = [
  [/^(core\.hookspath|hook\..*|init\.templatedir)$/, 'it chooses the hooks that git runs'],
  [/^core\.fsmonitor$/, 'git runs it on every `git status`, which editors and prompts call unasked'],
  [/^filter\.(clean|smudge|process)$/, 'git runs it when files are compared, staged or checked out'],
  [/^(diff\.(external|command|textconv)|interactive\.difffilter)$/, 'git runs it to show a diff'],
  [/^alias\./, 'an alias can run any command'],
  [/^include(if)?\.path$/, 'git takes more settings from the file that it names'],
  [/^(credential\..*|core\.askpass)$/, 'it can hand your git credentials to a program'],
  [
    /^(core\.(sshcommand|gitproxy)|remote\.(uploadpack|receivepack|vcs)|protocol\.allow)$/,
    'it makes git run a program when you fetch or push',
  ],
  [
    /^(remote\.(url|pushurl|proxy|push|mirror)|url\..*|submodule\.url|lfs\.(push)?url)$/,
    'it decides where your code is fetched from or pushed to',
  ],
  [/^http\.(.*proxy.*|ssl.*|extraheader|cookiefile|curloptresolve)$/, "it can expose git's connections"],
  [/^core\.worktree$/, 'git writes checked-out files there'],
  [/^(core\.(editor|pager|alternaterefscommand)|pager\..*|sequence\.editor|merge\.driver)$/, 'git runs it'],
  [/^((diff|merge)tool|browser|man|gpg|lfs)\.(path|program)$/, 'git runs it'],
  [/\.(.*cmd|.*command|.*hook|smtpserver|tunnel|httpd|browser)$|^lfs\.(clean|smudge)$/, 'git runs it'],
];

/** Values are never shown, since any of them may hold a credential. */
export function gitTraits(text: string): Trait[] {
  const counts = new Map<string, number>();
  return parseGitConfig(text).flatMap((setting) => {
    const why = reasonFor(setting);
    if (!why) return [];
    const { section, subsection, name, value } = setting;
    // The last value wins, so a change of order is a change.
    const key = JSON.stringify([section, subsection, name]);
    counts.set(key, (counts.get(key) ?? 0) + 1);
    const middle = subsection && /[:@?]/.test(subsection) ? `<${hostOf(subsection) ?? '…'}>` : subsection;
    const host = /url$|remote$|default$/.test(name) ? hostOf(value) : undefined;
    const what = `sets ${[section, middle, name].filter(Boolean).join('.')}${host ? ` to an address at ${host}` : ''}`;
    return { substance: `${key} ${counts.get(key)} ${value}`, what, why };
  });
}

function reasonFor({ section, name, value }: GitSetting): string | undefined {
  const key = `${section}.${name}`;
  // These are everyday settings, unless they hold an address or a command in place of a name.
  if (/^(branch\.(push)?remote|remote\.pushdefault)$/.test(key)) {
    return /[:/]/.test(value) ? reasonFor({ section: 'remote', subsection: '', name: 'url', value }) : undefined;
  }
  if (key === 'submodule.update') return value.startsWith('!') ? 'git runs it' : undefined;
  if (key === 'core.fsmonitor' && /^(true|false)$/.test(value)) return undefined;
  return REASONS.find(([pattern]) => pattern.test(key))?.[1];
}

/** Nothing where the address is ambiguous: the wrong reading could show a password, or a host that misleads. */
function hostOf(address: string): string | undefined {
  const match = /^[a-z+]+:\/\/(?:[^/?#@\\]*@)?([\w.-]+)(?::\d+)?\/[^@]*$|^[\w.-]+@([\w.-]+):[^@]*$/i.exec(address);
  return match?.[1] ?? match?.[2];
}
