---
system_kernel_line: "{{ site_platform.kernel_line }}"
system_kernel_packages: "{{ site_platform.kernel_packages }}"
system_kernel_version: ""
