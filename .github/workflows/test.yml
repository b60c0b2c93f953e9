name: Test
on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: test-${{ github.ref }}
  cancel-in-progress: true

jobs:
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
      # The host's sandbox and the test of a full disk need them.
      - name: Allow user namespaces
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run

  macos:
    runs-on: macos-15
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      # The tests give their commands a short PATH, and some of their pipelines use GNU sed.
      - name: Install the tools of the tests
        run: |
          brew install git-lfs gnu-sed tmux
          sudo ln -sf "$(command -v gsed)" /usr/local/bin/sed
          for tool in gh git git-lfs node npm tmux; do
            [ -e "/usr/local/bin/$tool" ] || sudo ln -s "$(command -v "$tool")" /usr/local/bin
          done
      - run: cargo test --locked --no-fail-fast -- --test-threads 4
