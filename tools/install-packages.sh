#!/usr/bin/env bash
# Installs what is missing of apt-packages.txt, down to the end of the section named $1.
set -euo pipefail

missing=()
while read -r package; do
  status=$(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>/dev/null) || true
  [ "$status" = installed ] || missing+=("$package")
done < <(sed "/^# $1:/,/^$/ { /^$/ q }" "$(dirname "$0")/../apt-packages.txt" | grep '^[a-z]')
[ ${#missing[@]} -gt 0 ] || exit 0

echo "Installing ${missing[*]}"
apt_get=(env DEBIAN_FRONTEND=noninteractive apt-get -q)
[ "$(id -u)" = 0 ] || apt_get=(sudo "${apt_get[@]}")
"${apt_get[@]}" update
"${apt_get[@]}" install --yes --no-install-recommends "${missing[@]}"
