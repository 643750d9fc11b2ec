#!/bin/sh
# pbcopy, xclip and wl-copy: asks the user's terminal to put text on the host's clipboard (OSC 52).
name=${0##*/}
fail() {
  echo "$name: $1" >&2
  exit 1
}
unreadable="a lea sandbox cannot read the host's clipboard."

case $name in *paste) fail "$unreadable" ;; esac
while [ $# -gt 0 ]; do
  case $name:$1 in
    xclip:-o*) fail "$unreadable" ;;
    xclip:-se* | xclip:-d* | xclip:-t* | xclip:-l* | wl-copy:-[ts] | wl-copy:--type | wl-copy:--seat | pbcopy:-pboard)
      [ $# -lt 2 ] || shift
      ;;
    wl-copy:-c | wl-copy:--clear) exec </dev/null ;;
    wl-copy:-n | wl-copy:--trim-newline | xclip:-r*) trims=1 ;;
    *:--) shift && break ;;
    *:-*) ;;
    *) break ;;
  esac
  shift
done

content() {
  if [ $# -gt 0 ] && [ "$name" = wl-copy ]; then printf %s "$*"; else cat -- "$@"; fi
}
[ "$name" != xclip ] || for file; do [ -r "$file" ] || fail "$file cannot be read."; done
if [ -n "${trims-}" ]; then encoded=$(printf %s "$(content "$@")" | base64); else encoded=$(content "$@" | base64); fi
encoded=$(printf %s "$encoded" | tr -d '\n')

# An agent starts its commands without a terminal. LEA_SCREEN has the run's own descriptors that lead to the user's.
for screen in ${LEA_TTY-} ${LEA_SCREEN-} /dev/tty; do
  [ -c "$screen" ] || [ -p "$screen" ] || continue
  { printf '\033]52;c;%s\a' "$encoded" >"$screen"; } 2>/dev/null && exit
done
fail "this run has no terminal, through which lea reaches the clipboard."
