---
dependencies:
  - {role: rackwright.fleet.standalone, when: site_stage is not defined}
