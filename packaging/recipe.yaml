# The conda package, for rattler-build. It holds the files of the release archive, whose binary is static.
# scripts/package sets the two variables.
package:
  name: hpc-jobs
  version: ${{ env.get("JOBS_VERSION") }}

source:
  path: ${{ env.get("JOBS_PREFIX") }}
  use_gitignore: false

build:
  # The files of a release share one folder, so the platform is part of the name.
  string: ${{ target_platform | replace("-", "_") }}_0
  script: cp -a bin share "$PREFIX"
  dynamic_linking:
    binary_relocation: false

tests:
  - package_contents:
      bin: [jobs, hpc-jobs]
      files: [share/man/man1/jobs.1, share/jobs/jobs.bash]

about:
  summary: One command for batch jobs on Slurm, Grid Engine and PBS
  license: MIT OR Apache-2.0
  license_file:
    - share/doc/jobs/LICENSE-MIT
    - share/doc/jobs/LICENSE-APACHE
    - share/doc/jobs/THIRD-PARTY-LICENSES
