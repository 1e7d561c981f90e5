#!/usr/bin/env bash
# Grades one handin. Autolab gives 0 for every problem unless the last line printed holds scores,
# so this always prints such a line, and exits with 0 so that make adds nothing after it.
set -uo pipefail

# ---- SETTINGS ----------------------------------------------------------------------------------
# REQUIRED, unless the image has warpgrade on its PATH: the URL of the folder that holds the
# release archive and its SHA256SUMS.
WARPGRADE_RELEASES=""
WARPGRADE_VERSION="0.1.1"
# The URL of the course's grading server. Also put a platform token in a file named "token", beside
# this one. Without both, the simulator grades, which needs g++ and pip in the image.
WARPGRADE_REMOTE=""
# The assessment's handin file name. It may be a zip, a tar.gz or one source file.
HANDIN=handin.zip
# Keep this under the autograder's own timeout.
SECONDS_ALLOWED=540
# A rubric.toml beside this file is the rubric. With none, it is the one built into that version.
# ------------------------------------------------------------------------------------------------

here=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

no_score() {
  echo "Nothing was graded, because $1. This costs no points. Hand in again, or tell staff."
  echo '{"scores":{"warpgrade":0}}'
  exit 0
}

install_release() {
  local archive file
  archive=warpgrade-$WARPGRADE_VERSION-$(uname -m)-linux.tar.gz
  for file in "$archive" SHA256SUMS; do
    curl --fail --silent --show-error --location --retry 3 --max-time 30 --output "$file" "${WARPGRADE_RELEASES%/}/$file" || return
  done
  grep -F "  $archive" SHA256SUMS | sha256sum --check --quiet && tar -xzf "$archive" --strip-components=1
}

if [ -n "$WARPGRADE_RELEASES" ]; then
  (cd "$work" && install_release) || no_score "warpgrade could not be installed"
  PATH=$work/bin:$PATH
fi
command -v warpgrade >/dev/null || no_score "WARPGRADE_RELEASES is not set in grade.sh"

options=(--remote="$WARPGRADE_REMOTE" --fallback --fetch-nvcc)
[ ! -f "$here/rubric.toml" ] || options+=(--rubric "$here/rubric.toml")
if [ -f "$here/token" ]; then
  WARPGRADE_TOKEN=$(cat "$here/token")
  export WARPGRADE_TOKEN WARPGRADE_PATIENCE=${WARPGRADE_PATIENCE:-120}
  # The server keeps one waiting job for each team, and this script is not told whose work it has.
  options+=(--team "autolab-$RANDOM-$RANDOM-$RANDOM")
  # Without the sandbox, a submission that is graded here could read the token.
  options+=(--sandbox require)
fi

# Held back, so that the scores come after anything on standard error.
timeout --kill-after=10 "$SECONDS_ALLOWED" \
  warpgrade check "$HANDIN" "${options[@]}" --format autolab >"$work/feedback"
status=$?
if [ "$status" -gt 3 ] || [ ! -s "$work/feedback" ]; then
  no_score "warpgrade ended with status $status"
fi
cat "$work/feedback"
