---
# The reference rack: ten nodes of four RTX 4090s on a three-phase 32 A feed.
# `rackwright check` shows why every card gets 329 W. To start smaller: `rackwright init DIR USER@HOST`.
control:
  hosts:
    jump.example.invalid:

gpu_nodes:
  vars:
    node_profile: rtx4090x4
    power_group: rack1
  hosts:
    # Supply A also feeds the host, so it rotates through the phases.
    node01.example.invalid: {power_feeds: {A: L1, B: L2}}
    node02.example.invalid: {power_feeds: {A: L2, B: L3}}
    node03.example.invalid: {power_feeds: {A: L3, B: L1}}
    node04.example.invalid: {power_feeds: {A: L1, B: L2}}
    node05.example.invalid: {power_feeds: {A: L2, B: L3}}
    node06.example.invalid: {power_feeds: {A: L3, B: L1}}
    node07.example.invalid: {power_feeds: {A: L1, B: L2}}
    node08.example.invalid: {power_feeds: {A: L2, B: L3}}
    node09.example.invalid: {power_feeds: {A: L3, B: L1}}
    node10.example.invalid: {power_feeds: {A: L1, B: L2}}
