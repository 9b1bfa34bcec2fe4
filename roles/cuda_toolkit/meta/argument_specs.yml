---
argument_specs:
  main:
    short_description: The CUDA toolkit on the host, which containers do not need
    options:
      cuda_toolkit_version:
        type: raw
        description: The release, such as `"13.1"`. With none, no toolkit is installed.
      cuda_toolkit_repository:
        type: str
        description: NVIDIA's CUDA repository, or a mirror. By default the driver's.
      cuda_toolkit_repository_key:
        type: str
        description: The URL of its armored signing key.
