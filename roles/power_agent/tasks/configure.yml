---
# Check mode does not ask the CA for its certificate.
- name: Configure | The agent knows its name, its controller and the site CA
  rackwright.fleet.files:
    seen: "{{ site_node.own_files }}"
    files: "{{ power_agent_files | selectattr('content') }}"
  vars:
    power_agent_files:
      - path: "{{ power_agent_config_dir }}/agent.json"
        content: "{{ power_agent_settings | to_nice_json }}\n"
      - path: "{{ power_agent_config_dir }}/ca.pem"
        content: "{{ power_controller_contact.ca_certificate }}"
