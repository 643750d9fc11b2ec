# The base's package manager. lea reads the lines that start with `lea: `, and explains each.

PATH=$PATH:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
export DEBIAN_FRONTEND=noninteractive

has() { command -v "$1" >/dev/null; }

manager=
for name in apt-get dnf microdnf yum; do
  if has $name; then manager=$name && break; fi
done

need_manager() {
  [ -n "$manager" ] || { echo "lea: unfit: no-manager $1" && exit 1; }
}

rpm_manager() { "$manager" -y ${SSL_CERT_FILE:+"--setopt=sslcacert=$SSL_CERT_FILE"} "$@"; }

# apt's status says little: it is 0 without a network, and 100 when one stranger's repository has lapsed.
refresh() {
  if [ "$manager" != apt-get ]; then rpm_manager makecache; return; fi
  apt-get update || true
  [ -n "$(apt-get indextargets --format '$(FILENAME)' 'Created-By: Packages')" ]
}

# apt is kept from reading a name as a regular expression, or as an order to remove.
add() {
  if [ "$manager" != apt-get ]; then rpm_manager install --setopt=install_weak_deps=0 "$@"; return; fi
  apt-get install -y --no-install-recommends --no-remove -o APT::Cmd::Pattern-Only=true -- "$@"
}

tidy() {
  if [ "$manager" != apt-get ]; then "$manager" clean all; return; fi
  rm -rf /var/lib/apt/lists && mkdir /var/lib/apt/lists
}
