name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    # "./dev pod" needs Debian, and a root that may create namespaces.
    container:
      image: rust:bookworm
      options: --privileged --init
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
      - name: Install Rust
        run: |
          version=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
          rustup toolchain install "$version" --profile minimal --component clippy,rustfmt
          rustup default "$version"
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cache/furrow
            /usr/local/cargo/registry
          key: check-${{ hashFiles('Cargo.lock', 'environment.yml') }}
          restore-keys: check-
      - run: .ci/run
