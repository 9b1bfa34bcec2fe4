---
serving_nas_packages: [nfs-common]
serving_images:
  vllm: "{{ serving_vllm_image }}"
  llama.cpp: "{{ serving_llama_cpp_image }}"
serving_phase_names:
  start: Weights are on the node, and its replicas answer
  replace: Replicas change, one at a time across the fleet
  remove: Replicas go, one at a time across the fleet
