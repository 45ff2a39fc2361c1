# Builds and tries the packages for a tag such as v0.2.0, and attaches them to a draft release.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  package:
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        include:
          - target: x86_64-unknown-linux-gnu
            compiler: gcc libc6-dev
          - target: aarch64-unknown-linux-gnu
            compiler: gcc-aarch64-linux-gnu libc6-dev-arm64-cross
          - target: powerpc64le-unknown-linux-gnu
            compiler: gcc-powerpc64le-linux-gnu libc6-dev-ppc64el-cross
    defaults:
      run:
        shell: bash -el {0}
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          environment-file: packaging/environment.yml
      - name: Check that the tag is the version
        run: test "$GITHUB_REF_NAME" = "v$(cargo pkgid | sed 's/.*[@#]//')"
      - run: sudo tests/cluster/install packages jq ${{ matrix.compiler }}
      - run: scripts/package ${{ matrix.target }}
      - run: sudo env PATH="$PATH" tests/packages ${{ matrix.target }}
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: target/dist

  release:
    needs: package
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" dist/* --draft --verify-tag --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
