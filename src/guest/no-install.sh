#!/bin/sh
# Stands for sudo, and in front of the system's package managers. Where they could only fail, it says what would work.

name=${0##*/}
manager= verb= packages= is_value=
[ "$name" = sudo ] || manager=$name

for word; do
  # A rehearsal, or work in directories of the caller's own, needs no root.
  case $name:$word in
    sudo:*) ;;
    *:-s | *:--simulate | *:--dry-run | *:--print-uris | *:-h | *:--help | *:Dir::* | *:-oDir::*) exec "/usr/bin/$name" "$@" ;;
  esac
  if [ -n "$is_value" ]; then is_value= && continue; fi
  case $word in
    -o | -c | -t) [ -z "$manager" ] || is_value=1 ;;
    -*) ;;
    *)
      if [ -z "$manager" ]; then
        case ${word##*/} in apt | apt-get | dnf | microdnf | yum) manager=${word##*/} ;; esac
      elif [ -z "$verb" ]; then
        verb=$word
      else
        # Only a package's name, since the user is to paste the line into a shell.
        case $word in [!a-zA-Z0-9]* | *[!a-zA-Z0-9_+.:=~-]*) ;; *) packages="$packages $word" ;; esac
      fi
      ;;
  esac
done

case $verb in
  install | reinstall) ;;
  update | *upgrade | *remove | purge | build-dep | makecache) packages= ;;
  *) [ "$name" = sudo ] && packages= || exec "/usr/bin/$name" "$@" ;;
esac

[ "$name" = sudo ] && why='nothing in a sandbox can become root' || why="$name cannot change a sandbox's system"
printf 'lea: %s. To add system packages, run this on the host:\n  lea install%s\n' "$why" "${packages:- PACKAGE}" >&2
exit 1
