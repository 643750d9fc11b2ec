ARG BASE=node:24-trixie-slim
FROM ${BASE}

# Empty and unset without caCertificates. Arguments end with the build, so the image itself trusts nothing new.
COPY trust/ /lea/trust/
ARG APT_CONFIG
ARG NODE_EXTRA_CA_CERTS
ARG NPM_CONFIG_CAFILE

# The standard tools. Another base gets those that it lacks from foreign-tools.
# LFS's filter comes with the user's own git settings, or not at all.
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
      build-essential ca-certificates curl gh git git-lfs glab jq less locales openssh-client pkg-config procps \
      python-is-python3 python3 python3-dev python3-pip python3-venv ripgrep tzdata unzip xz-utils \
 && git lfs uninstall --system --skip-repo \
 && rm -rf /var/lib/apt/lists/*

# GitHub rejects some calls of Debian's gh, so GitHub's own build takes its place, where the network lets it.
ARG CURL_CA_BUNDLE
RUN key=/usr/share/keyrings/githubcli.gpg list=/etc/apt/sources.list.d/githubcli.list \
 && { curl -fsSL --connect-timeout 10 -o $key https://cli.github.com/packages/githubcli-archive-keyring.gpg \
      && echo "deb [signed-by=$key] https://cli.github.com/packages stable main" >$list \
      && apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends gh \
      || echo "W: cli.github.com cannot be reached, so the image has $(gh --version | head -1)"; } \
 && rm -rf $key $list /var/lib/apt/lists/*

# Any UTF-8 locale that the host names behaves as C.UTF-8, in place of a warning from every program.
RUN sed -n 's/\(\.UTF-8\)\? UTF-8$//p' /usr/share/i18n/SUPPORTED \
  | while read -r name; do [ -e "/usr/lib/locale/$name.utf8" ] || ln -s C.utf8 "/usr/lib/locale/$name.utf8"; done

RUN npm install --global pnpm@12.30.1 && pnpm --version && rm -rf /root/.npm

RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends nano vim-tiny \
 && rm -rf /var/lib/apt/lists/*
# The standard tools end.

# nested/layers

# toolchains/*

# agent/features

# agent/packages

# After every install, so that no package leaves a way to change user or group.
RUN rm -f /usr/bin/sudo && find / -xdev -type f -perm /6000 -exec chmod ug-s {} +

# The guest's Node, unless the image has been given a copy. And a run's PATH, for a login shell that has set it afresh.
RUN [ -e /lea/node ] || { mkdir -p /lea/node/bin && ln -s "$(readlink -f /usr/local/bin/node)" /lea/node/bin/node; } \
 && mkdir -p /etc/profile.d \
 && echo 'case :$PATH: in *:/lea/guest/bin:*) ;; *) PATH=${LEA_PATH:+$LEA_PATH:}$PATH ;; esac' >/etc/profile.d/lea-path.sh

# Last, so that an upgrade of lea rebuilds this layer alone.
COPY guest/ /lea/guest/
