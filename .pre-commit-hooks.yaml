# Whole repositories are linted on every commit: deleting or renaming one model can break another's ensemble,
# and pre-commit passes neither deleted nor ignored files.
- id: tritonlint
  name: tritonlint
  description: Find faults in Triton model repositories.
  entry: tritonlint --checkout
  language: python
  always_run: true
  pass_filenames: false
  verbose: true
  stages: [pre-commit, pre-merge-commit, pre-push, manual]
  minimum_pre_commit_version: "3.2.0"
- id: tritonlint-fix
  name: tritonlint --fix
  description: Find faults in Triton model repositories, and apply the safe fixes.
  entry: tritonlint --checkout --fix
  language: python
  always_run: true
  pass_filenames: false
  verbose: true
  stages: [pre-commit, manual]
  minimum_pre_commit_version: "3.2.0"
