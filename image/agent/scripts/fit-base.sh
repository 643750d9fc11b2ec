# Makes a base able to hold a sandbox, or says why it cannot.
set -e
. /lea/build/manager.sh

if ! NODE_OPTIONS= /lea/node/bin/node --version; then
  for loader in /lib/ld-musl-*; do [ ! -e "$loader" ] || { echo 'lea: unfit: musl' && exit 1; }; done
  echo 'lea: unfit: libraries' && exit 1
fi

lend() {
  rm -f "/usr/bin/$1"
  printf '#!/bin/sh\nexec /lea/lent/loader --library-path /lea/lent /lea/lent/%s "$@"\n' "$1" >"/usr/bin/$1"
  chmod 755 "/usr/bin/$1"
}

# gVisor's runs load their filter with it.
case $(/usr/bin/setpriv --help 2>&1) in *--seccomp-filter*) ;; *) lend setpriv ;; esac
has find || lend find
# A package of the real one replaces this.
[ -x /usr/bin/perl ] || lend perl

if ! has node; then
  mkdir -p /usr/local/bin
  for name in node npm npx; do ln -sf "/lea/node/bin/$name" /usr/local/bin/; done
fi

# A run's user is none of the base's, and must get to the programs in their homes.
set -f && IFS=:
for directory in $PATH; do
  case $directory in
    /root/*) home=/root ;;
    /home/*/*) home=${directory#/home/} && home=/home/${home%%/*} ;;
    *) continue ;;
  esac
  [ ! -d "$home" ] || chmod o+x "$home"
done
