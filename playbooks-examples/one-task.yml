# A whole cluster in one task, with no role made beforehand. The arguments are those of a document.
#   ansible-playbook one-task.yml -e platform_state=absent    removes it again
- name: Manage a platform
  hosts: localhost
  gather_facts: false
  vars_files: [vars.yml]
  module_defaults:
    group/aws:
      region: "{{ aws_region }}"
  tasks:
    - name: Make the cluster and all that it holds match this
      converge.aws.eks_platform:
        state: "{{ platform_state | default('present') }}"
        name: "{{ cluster_name }}"
        subnets: "{{ private_subnets }}"
        nodegroups:
          - name: system
            instance_types: [m7i.large]
            scaling_config: {min_size: 2, max_size: 4}
        access_entries:
          - principal_arn: "{{ developer_role }}"
            policies:
              - policy: AmazonEKSEditPolicy
                namespaces: [web]
        kubeconfig:
          path: "{{ kubeconfig }}"
