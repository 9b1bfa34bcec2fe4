---
cuda_toolkit_version: ""
cuda_toolkit_repository: "{{ nvidia_driver_repository | default('https://developer.download.nvidia.com/compute/cuda/repos/'
  ~ site_platform.cuda_repository ~ '/' ~ site_architecture.nvidia ~ '/') }}"
cuda_toolkit_repository_key: "{{ nvidia_driver_repository_key
  | default(cuda_toolkit_repository.rstrip('/') ~ '/' ~ site_platform.cuda_key) }}"
