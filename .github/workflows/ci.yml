name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - uses: mamba-org/setup-micromamba@v2
      - name: Let bubblewrap make namespaces
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run

  macos:
    runs-on: macos-15
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - run: brew install tmux
      - run: tests/run

  release:
    needs: [linux, macos]
    if: github.event_name == 'push'
    strategy:
      matrix:
        include:
          - { runner: ubuntu-22.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-22.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: macos-15, target: aarch64-apple-darwin }
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v5
      - run: cargo build --release --locked -p ralph-cli
      # An artifact does not keep a file's mode, and an archive does.
      - run: tar -czf ralph.tar.gz LICENSE-APACHE LICENSE-MIT -C target/release ralph
      - uses: actions/upload-artifact@v4
        with:
          name: ralph-${{ matrix.target }}
          path: ralph.tar.gz
