import type { Command } from 'commander';
import { choiceArgument, define } from '../grammar.ts';
import { suggest } from '../suggestions.ts';

// Each script only asks `lea __complete`, so one that was saved to a file stays right after an upgrade.
const SCRIPTS = {
  bash: `_lea() {
  local word words=()
  # bash splits --flag=value into three words.
  for word in "\${COMP_WORDS[@]:1:COMP_CWORD}"; do [[ $word == = ]] || words+=("$word"); done
  [[ $word != = ]] || words+=('')
  COMPREPLY=($(lea __complete "\${words[@]}" 2>/dev/null | cut -f1))
}
complete -o default -F _lea lea
`,
  zsh: `#compdef lea
_lea() {
  local word summary
  local -a found
  lea __complete "\${(@)words[2,CURRENT]}" 2>/dev/null | while IFS=$'\\t' read -r word summary; do
    found+=("$word\${summary:+:$summary}")
  done
  if (( $#found )); then _describe lea found; else _files; fi
}
# Loaded from fpath, this file is the function itself.
if [[ $funcstack[1] == _lea ]]; then _lea "$@"; else compdef _lea lea; fi
`,
  fish: `function __lea_suggest
  set -l words (commandline -opc)
  set -e words[1]
  set -l typed (commandline -ct)
  set -g __lea_found (lea __complete $words "$typed" 2>/dev/null)
  set -q __lea_found[1]
end
complete -c lea -e
complete -c lea -f -n __lea_suggest -a '(string join \\n -- $__lea_found)'
`,
};

export function register(program: Command): void {
  define(program, {
    usage: 'completion',
    summary: 'print the script that completes lea in a shell',
    examples: [
      'eval "$(lea completion bash)"  in ~/.bashrc',
      'eval "$(lea completion zsh)"   in ~/.zshrc, after compinit',
      'lea completion fish | source   in ~/.config/fish/config.fish',
    ],
  })
    .addArgument(choiceArgument('<shell>', 'the shell', ['bash', 'zsh', 'fish']))
    .action((shell) => script(shell));

  const hidden = program.command('__complete [words...]', { hidden: true });
  hidden.parseOptions = (args) => ({ operands: args, unknown: [] });
  hidden.action((words: string[]) => complete(program, words));
}

function script(shell: keyof typeof SCRIPTS): void {
  process.stdout.write(SCRIPTS[shell]);
}

function complete(program: Command, words: string[]): void {
  for (const { word, summary } of suggest(program, words)) process.stdout.write(`${word}\t${summary}\n`);
}
