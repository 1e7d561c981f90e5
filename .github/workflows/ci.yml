name: ci

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - uses: actions/cache@v5
        with:
          path: |
            ~/.cargo/registry
            target
          key: test-${{ runner.arch }}-${{ hashFiles('Cargo.lock', 'ci/test') }}
      # ci/test installs actionlint with it.
      - uses: mamba-org/setup-micromamba@v2
      - run: ci/test

  package:
    if: github.ref_type == 'tag'
    needs: test
    # The oldest system that a release is for: a binary needs the glibc that it was linked with.
    runs-on: ubuntu-22.04
    timeout-minutes: 30
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
      - run: ci/package
      - name: Draft the release
        run: gh release create "$GITHUB_REF_NAME" --draft --generate-notes target/dist/*
        env:
          GH_TOKEN: ${{ github.token }}
