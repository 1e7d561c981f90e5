# Grades every push. The result is advice: staff grade the final submission themselves.

variables:
  # ---- SETTINGS --------------------------------------------------------------------------------
  # REQUIRED: the URL of the folder that holds the release archive and its SHA256SUMS.
  WARPGRADE_RELEASES: ""
  WARPGRADE_VERSION: "0.1.1"
  # The URL of the course's rubric, or of a .tar.gz of rubric.toml and its headers.
  # Empty means the rubric that is built into that version.
  WARPGRADE_RUBRIC_URL: ""
  # The URL of the course's grading server. Each project also needs its team's own token, as the
  # masked CI/CD variable WARPGRADE_TOKEN. Without both, the simulator grades.
  WARPGRADE_REMOTE: ""
  # "true" adds the H100 job, which needs a runner with the tag "h100".
  WARPGRADE_H100: "false"
  # ----------------------------------------------------------------------------------------------

.warpgrade:
  # It has g++, pip and curl. A runner with no containers needs them installed.
  image: python:3.12-bookworm
  interruptible: true
  timeout: 30m
  script:
    - |
      set -eo pipefail
      rm -rf .warpgrade-results
      [ -n "$WARPGRADE_RELEASES" ] || { echo "Set WARPGRADE_RELEASES in .gitlab-ci.yml."; exit 2; }
      course=$(mktemp -d)
      stop() { echo "Setting up failed, which costs no points. Run the job again, or show staff its log."; rm -rf "$course"; exit 3; }
      fetch() { curl --fail --silent --show-error --location --retry 3 --output "$2" "$1"; }
      archive=warpgrade-$WARPGRADE_VERSION-$(uname -m)-linux.tar.gz
      fetch "${WARPGRADE_RELEASES%/}/$archive" "$course/$archive" || stop
      fetch "${WARPGRADE_RELEASES%/}/SHA256SUMS" - | grep -F "  $archive" | (cd "$course" && sha256sum --check) || stop
      tar -xzf "$course/$archive" -C "$course" --strip-components=1 || stop
      case $WARPGRADE_RUBRIC_URL in
        "") "$course/bin/warpgrade" rubric show >"$course/rubric.toml" ;;
        *.tar.gz) fetch "$WARPGRADE_RUBRIC_URL" - | tar -xz -C "$course" ;;
        *) fetch "$WARPGRADE_RUBRIC_URL" "$course/rubric.toml" ;;
      esac || stop
    - |
      server=()
      [ "$BACKEND" = gpu ] || server=(--remote="$WARPGRADE_REMOTE" --fallback)
      status=0
      "$course/bin/warpgrade" check . --rubric "$course/rubric.toml" "${server[@]}" --fetch-nvcc \
        --backend "$BACKEND" --sandbox "$SANDBOX" --out .warpgrade-results || status=$?
      rm -rf "$course"
      exit "$status"
  artifacts:
    when: always
    paths: [.warpgrade-results]
    reports:
      junit: .warpgrade-results/junit.xml

grade:
  extends: .warpgrade
  variables:
    BACKEND: sim
    SANDBOX: auto
    # GitLab caches only what lies in the checkout. warpgrade takes no hidden folder for source.
    WARPGRADE_CACHE: .warpgrade-cache
  cache:
    key: warpgrade-$WARPGRADE_VERSION
    paths: [.warpgrade-cache]
    when: always

# The compiler stays in the runner's own cache here: a push could put another in the checkout's.
h100:
  extends: .warpgrade
  tags: [h100]
  rules:
    - if: $WARPGRADE_H100 == "true"
  variables:
    BACKEND: gpu
    SANDBOX: require
