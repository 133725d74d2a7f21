- hosts: bastion
  gather_facts: false
  environment:
    AWS_REGION: us-east-1
  module_defaults:
    group/aws:
      access_key: "{{ key }}"
      secret_key: "{{ secret }}"
  tasks:
    - name: Plan, change, and find nothing to do
      converge.aws.eks_cluster:
        name: prod
        tags: {From: bastion}
      check_mode: "{{ item == 'check' }}"
      loop: [check, real, again]
      register: runs

    - assert:
        that: runs.results | map(attribute='changed') | list == [true, true, false]

    - name: Write the host's kubeconfig
      converge.aws.eks_kubeconfig:
        name: prod

    - name: Async, for which Ansible itself needs Python
      converge.aws.eks_cluster:
        name: prod
        tags: {Background: "yes"}
      async: 120
      poll: 1
      vars:
        ansible_python_interpreter: "{{ python }}"

- hosts: localhost
  gather_facts: false
  tasks:
    - name: Delegated to the host, which has none of the controller's keys
      converge.aws.eks_cluster:
        name: prod
        region: us-east-1
      delegate_to: bastion
      register: delegated
      failed_when: delegated.error.kind != 'credentials'
