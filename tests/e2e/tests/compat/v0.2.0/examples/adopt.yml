# Writes a playbook for a cluster that exists, however it was made. That playbook changes nothing
# until you edit it, or the cluster drifts:
#   ansible-playbook out/adopted.yml --check --diff
- name: Adopt a cluster
  hosts: localhost
  gather_facts: false
  vars_files: [vars.yml]
  module_defaults:
    group/aws:
      region: "{{ aws_region }}"
  tasks:
    - name: Export the cluster and all that it holds
      converge.aws.eks_cluster_info:
        name: "{{ cluster_name }}"
        export: true
      register: exported

    - name: Make the output folder
      ansible.builtin.file:
        path: "{{ output_dir }}"
        state: directory
        mode: "0755"

    - name: Write the playbook
      ansible.builtin.copy:
        dest: "{{ output_dir }}/adopted.yml"
        mode: "0600" # an add-on's configuration can hold secrets
        content: "{{ [play] | to_nice_yaml(indent=2, sort_keys=false) }}"
      vars:
        play:
          name: Manage {{ cluster_name }}
          hosts: localhost
          gather_facts: false
          module_defaults:
            group/aws:
              region: "{{ aws_region }}"
          tasks: "{{ exported.tasks }}"
