set -eu

libraries() { ldd "$@" | sed -n 's,^[[:space:]][^/]*\(/[^ ]*\) (.*,\1,p' | sort -u; }

# Node, with npm and any libraries that came with it. It uses the base's C library, as the addons that it loads must.
node=$(readlink -f /usr/local/bin/node)
prefix=${node%/bin/node}
mkdir -p /lea/node/bin /lea/node/lib/node_modules
cp "$node" /lea/node/bin/node
libraries "$node" | grep "^$prefix/" | xargs -r cp -L -t /lea/node/lib
cp -a "$prefix/lib/node_modules/npm" /lea/node/lib/node_modules/
for name in npm npx; do ln -s "../lib/node_modules/npm/bin/$name-cli.js" "/lea/node/bin/$name"; done

# What a sandbox cannot do without. These bring their own C library, since the base's may be older.
mkdir /lea/lent
set -- /usr/bin/find /usr/bin/perl /usr/bin/setpriv
libraries "$@" | xargs cp -L -t /lea/lent "$@"
cp /lea/lent/ld-linux* /lea/lent/loader
