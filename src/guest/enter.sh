#!/bin/sh
# The first program of every run, behind Landlock. It becomes the command. Each fork here delays every run.

fail() {
  echo "lea: $2" >&2
  exit "$1"
}

[ -r "$LEA_WORKSPACE/." ] || fail 125 "$LEA_WORKSPACE cannot be read inside the sandbox.
${LEA_IF_DENIED:-Check its permissions.}"

# An engine in a VM mounts an empty directory in place of one that it does not share.
if [ -n "${LEA_WITNESS-}" ] && [ ! -e "$LEA_WORKSPACE/$LEA_WITNESS" ] && [ -z "$(ls -A "$LEA_WORKSPACE")" ]; then
  fail 125 "$LEA_WORKSPACE is empty inside the sandbox, so the engine cannot see it.
Add the folder to the file sharing of the engine's virtual machine, then run: lea stop"
fi

cd "$LEA_DIRECTORY" 2>/dev/null || fail 125 "$LEA_DIRECTORY is not a directory that the sandbox can enter.
Start in one that exists and is not hidden."
[ -z "${LEA_SEED-}" ] || "$LEA_NODE" "${0%/*}/guest.cjs" seed </dev/null || exit 125

# The package managers' settings in the home are changed only when the registries have.
lea_taken=$HOME/.local/state/lea/registries.json lea_had=
[ ! -f "$lea_taken" ] || read -r lea_had <"$lea_taken"
[ "$lea_had" = "${LEA_REGISTRIES-}" ] || "$LEA_NODE" "${0%/*}/registries.cjs" "$lea_taken" </dev/null

# The clipboard commands reach the user's terminal through this process's descriptors.
if [ -n "${LEA_SCREEN-}" ]; then
  lea_screens=
  for lea_fd in $LEA_SCREEN; do lea_screens="${lea_screens:+$lea_screens }/proc/$$/fd/$lea_fd"; done
  LEA_SCREEN=$lea_screens
fi

# A link, since a mount point in the home could be swapped for one that leads elsewhere.
if [ -e /lea/kube/config ] && [ ! -e "$HOME/.kube/lea" ]; then
  mkdir -p "$HOME/.kube" && ln -sfn /lea/kube "$HOME/.kube/lea"
fi

# The directory's name as the user typed it, and the first of each editor and pager that is here, unless one is set.
[ ! "${LEA_TYPED-}" -ef . ] || cd "$LEA_TYPED"
set -f && IFS='
'
for lea_line in ${LEA_PROGRAMS-}; do
  lea_program=${lea_line#*=}
  eval "[ -z \"\${${lea_line%%=*}+set}\" ]" && command -v "${lea_program%%[ 	]*}" >/dev/null && export "$lea_line"
done
set +f && unset IFS LEA_TYPED LEA_PROGRAMS

# The shell is the first that exists of the user's choices, bash and sh.
missing= choices=$LEA_SHELLS:/bin/bash:bash:sh:
while [ -n "$choices" ]; do
  choice=${choices%%:*}
  choices=${choices#*:}
  [ -n "$choice" ] || continue
  SHELL=$choice
  [ "${choice#/}" != "$choice" ] || SHELL=$(command -v -- "$choice")
  [ -f "$SHELL" ] && [ -x "$SHELL" ] && break
  [ "${choice#/bin/}" = bash ] || missing=${missing:+$missing, }$choice
done
export SHELL
if [ $# -eq 0 ]; then
  [ -z "$missing" ] || echo "lea: warning: the sandbox has no shell at $missing; using $SHELL" >&2
  set -- "$SHELL"
fi
# The versions that the project declares, which its set-up commands need too.
[ -z "${LEA_VERSIONS_PATH-}" ] || PATH=$LEA_VERSIONS_PATH:$PATH
for lea_mark in ${LEA_SETUP_MARKS-}; do
  [ -e "$lea_mark" ] && continue
  (cd "$LEA_WORKSPACE" && exec /usr/bin/perl -f "${0%/*}/setup.pl") </dev/null >&2
  break
done
# The packages of the MCP servers that npx starts. npx.pl explains the test.
for lea_package in ${LEA_NPX-}; do
  lea_entry=$HOME/.npm/_npx/${lea_package%%:*}
  lea_list=$lea_entry/node_modules/.package-lock.json
  [ -e "$lea_list" ] && [ ! "$lea_entry/node_modules/.bin" -nt "$lea_list" ] && continue
  [ -e "$lea_entry/.lea-elsewhere" ] && [ ! -e "$lea_entry/node_modules" ] && continue
  /usr/bin/perl -f "${0%/*}/npx.pl" </dev/null >&2
  break
done
unset LEA_SETUP LEA_SETUP_MARKS LEA_NPX
# A backend without an image names no fix of its own.
lea_fix=${LEA_IF_MISSING:-"This sandbox uses the host's programs: install it on the host, in a bin directory on your PATH."}
unset LEA_IF_MISSING LEA_LANDLOCK LEA_IF_DENIED LEA_SHELLS LEA_AWAIT_RELAYS LEA_WITNESS LEA_DIRECTORY LEA_SEED LEA_REGISTRIES LEA_NODE OLDPWD

case $1 in
  [!./]*[\ =]* | cd | export | source) lea_fix="For a line of shell, use: lea run sh -c 'LINE'" ;;
  */*) lea_fix='Check the path. The sandbox sees the workspace, and what --mount adds.' ;;
  apt | apt-get | dnf | yum) lea_fix='To add system packages, run this on the host: lea install PACKAGE' ;;
  docker | podman) lea_fix='Containers inside a sandbox need nested: true. See docs/reference/backends.md#nested-containers.' ;;
esac
case $1 in
  */*) [ -e "$1" ] ;;
  cd | export) false ;;
  *) command -v -- "$1" >/dev/null ;;
esac || fail 127 "there is no command named $1 in the sandbox.
$lea_fix"
[ ! -e /lea/filter.bpf ] || exec /usr/bin/setpriv --no-new-privs --seccomp-filter /lea/filter.bpf -- "$@"
exec "$@"
