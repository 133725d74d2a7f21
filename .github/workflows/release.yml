# On a tag such as v0.3.0: build for every system, run the demo natively on each, and publish.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

env:
  # Pinned, so that a newer clippy cannot hold a release up.
  RUSTUP_TOOLCHAIN: 1.95.0

jobs:
  test:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile default
      - run: bash .ci/run

  build:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile default
      - name: Check that the tag is the crates' version
        run: test "v$(cargo pkgid converge | sed 's/.*[#@]//')" = "$GITHUB_REF_NAME"
      - run: cargo xtask dist --portable --out packages
      # dist leaves macOS out if it cannot be linked, and a release must have it.
      - run: test -f "packages/converge-${GITHUB_REF_NAME#v}-macos-aarch64.tar.gz"
      - uses: actions/upload-artifact@v4
        with:
          name: packages
          path: packages/
          if-no-files-found: error

  demo:
    needs: build
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-24.04, platform: linux-x86_64 }
          - { runner: ubuntu-24.04-arm, platform: linux-aarch64 }
          - { runner: macos-15, platform: macos-aarch64 }
    runs-on: ${{ matrix.runner }}
    env:
      PLATFORM: ${{ matrix.platform }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile default
      - uses: actions/download-artifact@v4
        with:
          name: packages
          path: packages
      - name: Run the demo with the archive's programs
        run: |
          tar -xzf packages/converge-*-"$PLATFORM".tar.gz --strip-components=1 -C "$RUNNER_TEMP"
          cargo xtask demo --binaries "$RUNNER_TEMP/bin"

  publish:
    needs: [test, demo]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: packages
          path: packages
      - name: Publish the archives, the collection, the checksums and the licence notices
        run: |
          (cd packages && sha256sum --check SHA256SUMS)
          awk -v heading="## ${GITHUB_REF_NAME#v}" '/^## / { on = ($0 == heading); next } on' CHANGELOG.md > notes.md
          gh release create "$GITHUB_REF_NAME" --verify-tag --notes-file notes.md packages/*
