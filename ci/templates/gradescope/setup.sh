#!/usr/bin/env bash
# Builds the autograder's image, with warpgrade and the compiler in it: grading downloads nothing.
# The compiler is for when there is no grading server, or it cannot be reached.
set -euo pipefail

# ---- SETTINGS ----------------------------------------------------------------------------------
# REQUIRED: the URL of the folder that holds the release archive and its SHA256SUMS.
# To upload those two files beside this one instead, write "file:///autograder/source".
WARPGRADE_RELEASES=""
WARPGRADE_VERSION="0.1.1"
# A rubric.toml beside this file is the rubric. With none, it is the one built into that version.
# ------------------------------------------------------------------------------------------------

root=${AUTOGRADER_ROOT:-/autograder}
[ -n "$WARPGRADE_RELEASES" ] || { echo "Set WARPGRADE_RELEASES in setup.sh." >&2; exit 2; }

if ! { command -v g++ && command -v curl && python3 -m pip --version; } >/dev/null 2>&1; then
  apt-get update
  DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends g++ python3-pip curl ca-certificates
fi

mkdir -p "$root/warpgrade"
cd "$root/warpgrade"
archive=warpgrade-$WARPGRADE_VERSION-$(uname -m)-linux.tar.gz
for file in "$archive" SHA256SUMS; do
  curl --fail --silent --show-error --location --retry 3 --output "$file" "${WARPGRADE_RELEASES%/}/$file"
done
grep -F "  $archive" SHA256SUMS | sha256sum --check
tar -xzf "$archive" --strip-components=1

[ -f "$root/source/rubric.toml" ] || bin/warpgrade rubric show >"$root/source/rubric.toml"
WARPGRADE_CACHE=${WARPGRADE_CACHE:-$PWD/cache} bin/warpgrade doctor --rubric "$root/source/rubric.toml" --fetch-nvcc
