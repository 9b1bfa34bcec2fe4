---
- name: Certificate | The node has a key, which never leaves it
  ansible.builtin.command:
    argv: [rackwright-agent, csr, "--revoked-keys={{ power_controller_contact.revoked_keys | join(',') }}"]
  register: power_agent_request
  changed_when: power_agent_request.rc == 0 and (power_agent_request.stdout | from_json).changed

- name: Certificate | The node has a valid one
  when: (power_agent_request.stdout | from_json).csr is not none
  block:
    - name: Certificate | The CA has signed the node's request
      ansible.builtin.command:
        argv: [rackwright-controller, sign, --node, "{{ inventory_hostname }}"]
        stdin: "{{ (power_agent_request.stdout | from_json).csr }}"
      delegate_to: "{{ site_plan.control }}"
      register: power_agent_signed
      changed_when: true

    - name: Certificate | The node stores it
      ansible.builtin.copy:
        content: "{{ (power_agent_signed.stdout | from_json).certificate }}"
        dest: "{{ power_agent_config_dir }}/node.pem"
        mode: "0644"
