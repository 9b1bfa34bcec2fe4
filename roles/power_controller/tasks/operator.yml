---
- name: Operator | It is known whether this machine needs a certificate
  rackwright.fleet.operator_credentials:
    inventory_dir: "{{ inventory_dir }}"
    ca_certificate: "{{ power_controller_ca_certificate }}"
    revoked_keys: "{{ power_controller_revoked_keys }}"
  register: power_controller_operator

- name: Operator | This machine may watch the fleet and set its policy
  when: power_controller_operator.csr is not none
  block:
    - name: Operator | The CA has signed its request
      ansible.builtin.command:
        argv: [rackwright-controller, sign, "--operator={{ power_controller_operator.login }}"]
        stdin: "{{ power_controller_operator.csr }}"
      register: power_controller_signed
      changed_when: true

    - name: Operator | The certificate is stored beside the inventory
      rackwright.fleet.operator_credentials:
        inventory_dir: "{{ inventory_dir }}"
        ca_certificate: "{{ power_controller_ca_certificate }}"
        certificate: "{{ (power_controller_signed.stdout | from_json).certificate }}"
