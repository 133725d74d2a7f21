# Makes a copy of community.aws hand its EKS tasks to converge.aws, so that no playbook needs an edit:
#   ansible-playbook converge.aws.redirect -e collections_path=PATH
# PATH is the folder that holds ansible_collections/. Reinstalling community.aws undoes it.
- name: Redirect community.aws's EKS modules to converge.aws
  hosts: localhost
  gather_facts: false
  vars:
    # Ansible would take a relative path from this playbook's folder, not from the user's.
    collections_dir: "{{ [lookup('ansible.builtin.env', 'PWD'), collections_path | expanduser] | path_join }}"
    runtime_file: "{{ collections_dir }}/ansible_collections/community/aws/meta/runtime.yml"
    redirects:
      plugin_routing:
        modules:
          eks_cluster:
            redirect: converge.aws.eks_cluster
          eks_fargate_profile:
            redirect: converge.aws.fargate_profile
          eks_nodegroup:
            redirect: converge.aws.eks_nodegroup
  tasks:
    - name: Check that community.aws is there
      ansible.builtin.assert:
        that:
          - collections_path is defined
          - runtime_file is file
        fail_msg: Pass -e collections_path=PATH, the folder that holds ansible_collections/community/aws.
        quiet: true

    - name: Add the redirects to its routing table
      ansible.builtin.copy:
        dest: "{{ runtime_file }}"
        content: "{{ lookup('ansible.builtin.file', runtime_file) | from_yaml | combine(redirects, recursive=true) | to_nice_yaml }}"
        mode: "0644"
        backup: true
