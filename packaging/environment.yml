# The tools that build and try the packages for every architecture. See docs/releasing.md.
name: jobs-release
channels:
  - conda-forge
dependencies:
  - rust=1.93.1
  - rust-std-aarch64-unknown-linux-gnu=1.93.1
  - rust-std-powerpc64le-unknown-linux-gnu=1.93.1
  - maturin>=1.9,<2
  - rattler-build
