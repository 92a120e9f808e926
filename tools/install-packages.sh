#!/usr/bin/env bash
# Installs those of the Debian packages in a list that are missing.
set -euo pipefail

missing=()
while read -r package; do
  status=$(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>/dev/null) || true
  [ "$status" = installed ] || missing+=("$package")
done < <(grep -v -e '^#' -e '^$' "$1")
[ ${#missing[@]} -gt 0 ] || exit 0

echo "Installing ${missing[*]}"
apt_get=(env DEBIAN_FRONTEND=noninteractive apt-get -q)
[ "$(id -u)" = 0 ] || apt_get=(sudo "${apt_get[@]}")
"${apt_get[@]}" update
"${apt_get[@]}" install --yes --no-install-recommends "${missing[@]}"
