---
# Never the meta package `cuda`, which brings a driver.
cuda_toolkit_packages: >-
  {{ ['cuda-toolkit-' ~ cuda_toolkit_version | trim | replace('.', '-')] if cuda_toolkit_version else [] }}
