---
ship_reports_dir: "{{ site_reports_dir }}/shipped"
ship_folder: "{{ ship_reports_dir }}/{{ inventory_hostname }}"
ship_settings:
  request:
    host_root: "{{ site_host_root }}"
    keep: "{{ ship_keep }}"
    buyer_keys: "{{ ship_buyer_keys | rackwright.fleet.ship_buyer_keys }}"
  marks:
    more_addresses: "{{ ship_site_addresses }}"
    public_domains: "{{ ship_public_domains }}"
ship_limit: "{{ ship_status.stdout | default('') | rackwright.fleet.ship_soak_limit(inventory_hostname, site_share) }}"
# Ansible wants a name even for a task that it skips.
ship_control: "{{ site_plan.control or inventory_hostname }}"
