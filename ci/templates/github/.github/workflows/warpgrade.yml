# Grades every push. The result is advice: staff grade the final submission themselves.
name: warpgrade

on: [push, workflow_dispatch]

env:
  # ---- SETTINGS --------------------------------------------------------------------------------
  # REQUIRED: the URL of the folder that holds the release archive and its SHA256SUMS.
  WARPGRADE_RELEASES: ""
  WARPGRADE_VERSION: "0.1.1"
  # The URL of the course's rubric, or of a .tar.gz of rubric.toml and its headers.
  # Empty means the rubric that is built into that version.
  WARPGRADE_RUBRIC_URL: ""
  # The URL of the course's grading server. Each repository also needs its team's own token, as
  # the Actions secret WARPGRADE_TOKEN. Without both, the simulator grades.
  WARPGRADE_REMOTE: ""
  # For the H100 job, set the Actions variable WARPGRADE_H100 to "true", and give a self-hosted
  # runner the label "h100".
  # ----------------------------------------------------------------------------------------------

permissions:
  contents: read

concurrency:
  group: warpgrade-${{ github.ref }}
  cancel-in-progress: true

jobs:
  grade:
    name: ${{ matrix.backend == 'gpu' && 'H100' || 'Grade' }}
    strategy:
      fail-fast: false
      matrix:
        backend: ${{ fromJSON(vars.WARPGRADE_H100 == 'true' && '["sim", "gpu"]' || '["sim"]') }}
    runs-on: ${{ fromJSON(matrix.backend == 'gpu' && '["self-hosted", "h100"]' || '["ubuntu-24.04"]') }}
    timeout-minutes: 30
    env:
      BACKEND: ${{ matrix.backend }}
      # A hosted machine is thrown away after the job. The course's own is not.
      SANDBOX: ${{ matrix.backend == 'gpu' && 'require' || 'auto' }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      # Restored and saved apart, because one cache step saves nothing when a check fails.
      # With a server, the compiler is needed too seldom to be worth restoring.
      - name: Restore the compiler
        id: compiler
        if: matrix.backend == 'sim' && env.WARPGRADE_REMOTE == ''
        uses: actions/cache/restore@v5
        with:
          path: ~/.cache/warpgrade
          key: warpgrade-${{ env.WARPGRADE_VERSION }}-${{ runner.arch }}

      - name: Install warpgrade and the course's rubric
        shell: bash
        run: |
          trap 'echo "::error title=Nothing was graded::Setting up failed, which costs no points. Run the job again, or show staff its log."; exit 3' ERR
          [ -n "$WARPGRADE_RELEASES" ] || { echo "::error::Set WARPGRADE_RELEASES in .github/workflows/warpgrade.yml."; exit 2; }
          mkdir -p "$RUNNER_TEMP/warpgrade"
          cd "$RUNNER_TEMP/warpgrade"
          fetch() { curl --fail --silent --show-error --location --retry 3 --output "$2" "$1"; }
          archive=warpgrade-$WARPGRADE_VERSION-$(uname -m)-linux.tar.gz
          fetch "${WARPGRADE_RELEASES%/}/$archive" "$archive"
          fetch "${WARPGRADE_RELEASES%/}/SHA256SUMS" SHA256SUMS
          grep -F "  $archive" SHA256SUMS | sha256sum --check
          tar -xzf "$archive" --strip-components=1
          case $WARPGRADE_RUBRIC_URL in
            "") bin/warpgrade rubric show >rubric.toml ;;
            *.tar.gz) fetch "$WARPGRADE_RUBRIC_URL" - | tar -xz ;;
            *) fetch "$WARPGRADE_RUBRIC_URL" rubric.toml ;;
          esac

      - name: Grade
        id: grade
        shell: bash
        env:
          WARPGRADE_TOKEN: ${{ matrix.backend == 'sim' && secrets.WARPGRADE_TOKEN || '' }}
        run: |
          course=$RUNNER_TEMP/warpgrade
          server=()
          [ "$BACKEND" = gpu ] || server=(--remote="$WARPGRADE_REMOTE" --fallback)
          status=0
          "$course/bin/warpgrade" check . --rubric "$course/rubric.toml" "${server[@]}" --fetch-nvcc \
            --backend "$BACKEND" --sandbox "$SANDBOX" --out "$RUNNER_TEMP/results" || status=$?
          [ "$status" -gt 1 ] || echo "graded=true" >>"$GITHUB_OUTPUT"
          exit "$status"

      - name: Save the compiler
        if: always() && steps.compiler.outcome == 'success' && steps.grade.outputs.graded && steps.compiler.outputs.cache-hit != 'true'
        uses: actions/cache/save@v5
        with:
          path: ~/.cache/warpgrade
          key: ${{ steps.compiler.outputs.cache-primary-key }}

      - name: Publish junit.xml and report.json
        if: always()
        uses: actions/upload-artifact@v6
        with:
          name: warpgrade-${{ matrix.backend }}
          path: ${{ runner.temp }}/results
          overwrite: true
