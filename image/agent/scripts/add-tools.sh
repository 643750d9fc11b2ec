# Adds the standard tools that a base lacks, as far as its package manager has them. The argument is pnpm's package.
set -e
. /lea/build/manager.sh

# A program or a path, then its packages for apt and for dnf.
TOOLS='bash bash bash
c++ build-essential gcc-c++
cc build-essential gcc
curl curl curl
gh gh gh
git git git
git-lfs git-lfs git-lfs
glab glab glab
gzip gzip gzip
jq jq jq
less less less
make make make
nano nano nano
pip3 python3-pip,python3-venv python3-pip
pkg-config pkg-config pkgconf-pkg-config
ps procps procps-ng
python python-is-python3 python-unversioned-command
python3 python3,python3-dev python3,python3-devel
rg ripgrep ripgrep
ssh openssh-client openssh-clients
tar tar tar
unzip unzip unzip
vi vim-tiny vim-minimal
xz xz-utils xz
/etc/ssl/certs ca-certificates ca-certificates
/usr/share/i18n/locales locales glibc-locale-source
/usr/share/zoneinfo tzdata tzdata'

lacking() {
  echo "$TOOLS" | while read -r name apt rpm; do
    case $name in /*) [ -e "$name" ] ;; *) has "$name" ;; esac || echo "$name $apt $rpm"
  done
}

packages() {
  lacking | while IFS=' ' read -r _ apt rpm; do
    [ "$manager" = apt-get ] && list=$apt || list=$rpm
    IFS=,
    for package in $list; do
      [ "$manager" != apt-get ] || apt-cache show "$package" >/dev/null 2>&1 || continue
      echo "$package"
    done
  done
}

# GitHub rejects some calls of Debian's gh, so GitHub's own build takes its place, where the network lets it.
add_github_cli() {
  key=/usr/share/keyrings/githubcli.gpg list=/etc/apt/sources.list.d/githubcli.list
  curl -fsSL --connect-timeout 10 -o $key https://cli.github.com/packages/githubcli-archive-keyring.gpg &&
    echo "deb [signed-by=$key] https://cli.github.com/packages stable main" >$list && refresh && add gh || true
  rm -f $key $list
}

if [ -n "$manager" ] && [ -n "$(lacking)" ]; then
  has gh && had_gh=1
  refresh
  wanted=$(packages)
  if [ "$manager" = apt-get ]; then
    [ -z "$wanted" ] || add $wanted
    [ -n "${had_gh-}" ] || add_github_cli
  else
    # One name that the distribution lacks fails them all.
    add $wanted || for package in $wanted; do add "$package" || true; done
  fi
  tidy
fi

# LFS's filter comes with the user's own git settings, or not at all.
! has git-lfs || git lfs uninstall --system --skip-repo || true

# Any UTF-8 locale that the host names behaves as C.UTF-8, in place of a warning from every program.
for plain in C.utf8 C.UTF-8; do
  [ -d /usr/lib/locale/$plain ] || continue
  for source in /usr/share/i18n/locales/*_[A-Z][A-Z]; do
    link=/usr/lib/locale/${source##*/}.utf8
    [ ! -e "$source" ] || [ -e "$link" ] || ln -s $plain "$link"
  done
done

has pnpm || PATH=/lea/node/bin:$PATH npm install --global --prefix=/usr/local --cache=/lea/build/npm --fetch-retries=0 "$1" || true
rm -rf /lea/build/npm

left=$(lacking | while read -r name _; do case $name in /*) ;; *) printf ' %s' "$name" ;; esac; done)
has pnpm || left="$left pnpm"
[ -n "$manager" ] && why='which could not be installed' || why='and has neither apt nor dnf to add them'
[ -z "$left" ] || echo "lea: warning: the image's base lacks$left, $why"
