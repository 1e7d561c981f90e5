# shellcheck shell=bash
# Sourced by ci/test and ci/test-gpu, from the checkout's root, so that both use the same nvcc.

export WARPGRADE_CACHE=${WARPGRADE_CACHE:-$PWD/target/tools/cache}

# find_nvcc WARPGRADE...
#
# Runs `doctor` with this command for warpgrade, which fetches nvcc only if the machine has none. It
# prints the result and leaves it in $doctor. The simulator's own tests call nvcc too, so it exports
# the one that was found as WARPGRADE_NVCC.
find_nvcc() {
  doctor=$("$@" doctor --fetch-nvcc) || { echo "$doctor"; exit 1; }
  echo "$doctor"
  WARPGRADE_NVCC=$(sed -n 's/^ok  *compiler  *nvcc [0-9.]* at \(.*\), with .*/\1/p' <<<"$doctor")
  if [ -z "$WARPGRADE_NVCC" ]; then
    echo "The path of nvcc could not be read from the lines above." >&2
    exit 1
  fi
  export WARPGRADE_NVCC
}
