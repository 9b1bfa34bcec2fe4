---
upgrade_settings:
  upgrade_canary: "{{ upgrade_canary }}"
  upgrade_batch_size: "{{ upgrade_batch_size }}"
  upgrade_tolerance_percent: "{{ upgrade_tolerance_percent }}"
upgrade_goal: "{{ nvidia_driver_target | combine(system_target, container_toolkit_target) }}"
upgrade_goes_back: "{{ upgrade_progress.standing == 'going back' }}"
upgrade_waits_its_turn: "{{ upgrade_progress.standing in ['due', 'resumable'] }}"
