# The cards that can be simulated. docs/reference/simulator.md says where each figure comes from.
# power_curve is [watts, share of gemm_tflops]; its last point is all that a GEMM can draw.
# copy_watts is all that copies within the card can draw.
rtx4090: &rtx4090
  name: NVIDIA GeForce RTX 4090
  pci_device_id: 0x268410DE
  pci_subsystem_id: 0x167C10DE
  audio_device_id: 0x22BA
  vbios: 95.02.18.C0.09
  compute_capability: [8, 9]
  multiprocessors: 128
  l2_mib: 72
  memory_mib: 24564
  reserved_mib: 346
  gemm_tflops: 160
  memory_gb_per_second: 920
  host_gb_per_second: 26
  peer_gb_per_second: null
  has_nvlink: false
  link_generation: 4
  idle_link_generation: 1
  idle_watts: 19
  copy_watts: 290
  min_limit_watts: 150
  default_limit_watts: 450
  max_limit_watts: 600
  power_curve: [[150, 0.45], [200, 0.64], [250, 0.79], [300, 0.88], [350, 0.94], [400, 0.975], [450, 1.0], [490, 1.01]]
  loaded_celsius: 74
  max_operating_celsius: 83
  slowdown_margin_celsius: -2
  shutdown_margin_celsius: -7
  reports_margins: true
  sm_mhz: {idle: 210, loaded: 2580, max: 3105}
  memory_mhz: {idle: 405, loaded: 10251, max: 10501}
  idle_performance_state: 8
  loaded_performance_state: 2
  has_fan: true
  has_ecc_mode: true
  ecc_enabled: false
  remaps_rows: true

rtx4080super:
  <<: *rtx4090
  name: NVIDIA GeForce RTX 4080 SUPER
  pci_device_id: 0x270210DE
  pci_subsystem_id: 0x51101462
  audio_device_id: 0x22BB
  vbios: 95.03.44.00.B2
  multiprocessors: 80
  l2_mib: 64
  memory_mib: 16376
  reserved_mib: 434
  gemm_tflops: 102
  memory_gb_per_second: 670
  idle_watts: 26
  copy_watts: 210
  default_limit_watts: 320
  max_limit_watts: 400
  power_curve: [[150, 0.66], [200, 0.85], [250, 0.94], [320, 1.0], [350, 1.01]]
  loaded_celsius: 70
  max_operating_celsius: 90
  slowdown_margin_celsius: -6
  shutdown_margin_celsius: -11
  reports_margins: false
  sm_mhz: {idle: 210, loaded: 2805, max: 3165}
  memory_mhz: {idle: 405, loaded: 11251, max: 11501}
  has_ecc_mode: false
  remaps_rows: false

rtx5090: &rtx5090
  <<: *rtx4090
  name: NVIDIA GeForce RTX 5090
  pci_device_id: 0x2B8510DE
  pci_subsystem_id: 0x205710DE
  audio_device_id: 0x22E8
  vbios: 98.02.2E.00.03
  compute_capability: [12, 0]
  multiprocessors: 170
  l2_mib: 96
  memory_mib: 32607
  reserved_mib: 500
  gemm_tflops: 225
  memory_gb_per_second: 1520
  host_gb_per_second: 56
  link_generation: 5
  idle_watts: 25
  copy_watts: 400
  min_limit_watts: 400
  default_limit_watts: 575
  power_curve: [[400, 0.85], [450, 0.913], [500, 0.958], [550, 0.987], [575, 1.0], [600, 1.012]]
  loaded_celsius: 76
  max_operating_celsius: 90
  shutdown_margin_celsius: -5
  sm_mhz: {idle: 180, loaded: 2650, max: 3090}
  memory_mhz: {idle: 405, loaded: 13801, max: 14001}
  loaded_performance_state: 1
  has_ecc_mode: false
  remaps_rows: false

rtxpro6000:
  <<: *rtx5090
  name: NVIDIA RTX PRO 6000 Blackwell Workstation Edition
  pci_device_id: 0x2BB110DE
  pci_subsystem_id: 0x204B10DE
  vbios: 98.02.52.00.02
  multiprocessors: 188
  l2_mib: 128
  memory_mib: 97887
  reserved_mib: 640
  gemm_tflops: 332
  memory_gb_per_second: 1450
  peer_gb_per_second: 54
  min_limit_watts: 150
  default_limit_watts: 600
  power_curve: [[150, 0.228], [200, 0.356], [250, 0.46], [300, 0.55], [400, 0.725], [500, 0.87], [600, 1.0], [660, 1.05]]
  loaded_celsius: 80
  max_operating_celsius: 92
  sm_mhz: {idle: 180, loaded: 2400, max: 3090}
  memory_mhz: {idle: 405, loaded: 13365, max: 14001}
  has_ecc_mode: true
  remaps_rows: true

h100: &h100
  name: NVIDIA H100 80GB HBM3
  pci_device_id: 0x233010DE
  pci_subsystem_id: 0x16C110DE
  audio_device_id: null
  vbios: 96.00.A5.00.01
  compute_capability: [9, 0]
  multiprocessors: 132
  l2_mib: 50
  memory_mib: 81559
  reserved_mib: 479
  gemm_tflops: 740
  memory_gb_per_second: 2575
  host_gb_per_second: 52
  peer_gb_per_second: 380
  has_nvlink: true
  link_generation: 5
  idle_link_generation: 5
  idle_watts: 70
  copy_watts: 400
  min_limit_watts: 200
  default_limit_watts: 700
  max_limit_watts: 700
  power_curve: [[200, 0.28], [300, 0.52], [400, 0.7], [500, 0.83], [600, 0.93], [700, 1.0], [760, 1.03]]
  loaded_celsius: 72
  max_operating_celsius: 87
  slowdown_margin_celsius: -2
  shutdown_margin_celsius: -8
  reports_margins: true
  sm_mhz: {idle: 345, loaded: 1650, max: 1980}
  memory_mhz: {idle: 2619, loaded: 2619, max: 2619}
  idle_performance_state: 0
  loaded_performance_state: 0
  has_fan: false
  has_ecc_mode: true
  ecc_enabled: true
  remaps_rows: true

h200:
  <<: *h100
  name: NVIDIA H200
  pci_device_id: 0x233510DE
  pci_subsystem_id: 0x18BE10DE
  vbios: 96.00.A5.00.03
  memory_mib: 143771
  reserved_mib: 614
  memory_gb_per_second: 3900
  host_gb_per_second: 55
  idle_watts: 78
  memory_mhz: {idle: 3201, loaded: 3201, max: 3201}
