#!/usr/bin/env bash
# Grades one submission. If grading fails the result is "not gradable", which gives no score and
# uses no attempt.
set -uo pipefail

# ---- SETTINGS ----------------------------------------------------------------------------------
# REQUIRED, unless the image has warpgrade on its PATH: the URL of the folder that holds the
# release archive and its SHA256SUMS.
WARPGRADE_RELEASES=""
WARPGRADE_VERSION="0.1.1"
# The URL of the course's grading server. Also put a platform token in a file named "token", beside
# this one. Without both, the simulator grades, which needs g++ and pip in the image.
WARPGRADE_REMOTE=""
# Keep this under the timeout in info.json.
SECONDS_ALLOWED=540
# A rubric.toml beside this file is the rubric. With none, it is the one built into that version.
# ------------------------------------------------------------------------------------------------

here=$(cd "$(dirname "$0")" && pwd)
root=$(dirname "$here")
results=$root/results/results.json
mkdir -p "$root/results"
rm -f "$results"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

no_score() {
  echo "{\"gradable\": false, \"format_errors\": \"Nothing was graded, because $1. Submit again, or tell staff.\"}" >"$results"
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
  options+=(--team "prairielearn-$RANDOM-$RANDOM-$RANDOM")
  # Without the sandbox, a submission that is graded here could read the token.
  options+=(--sandbox require)
fi

timeout --kill-after=10 "$SECONDS_ALLOWED" \
  warpgrade check "$root/student" "${options[@]}" --format prairielearn --out "$work/results"
status=$?
# report.json stays behind, because it holds the hidden checks.
mv "$work/results/results.json" "$results" || no_score "warpgrade ended with status $status"
