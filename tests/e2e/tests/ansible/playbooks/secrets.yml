# The test puts inline vault values in place of the VAULTED_ words.
- hosts: localhost
  gather_facts: false
  vars:
    token: VAULTED_token
  module_defaults:
    group/aws:
      access_key: VAULTED_key
      session_token: "{{ token }}"
  tasks:
    - name: In place
      converge.aws.eks_cluster:
        name: prod
        tags: {Run: first}
        secret_key: &secret VAULTED_secret

    - name: Copied
      converge.aws.eks_cluster:
        name: prod
        secret_key: *secret
      async: 120
      poll: 1

    - name: Refused
      converge.aws.eks_cluster:
        name: prod
        secret_key: *secret
        secret_kye: *secret
      register: refused
      ignore_errors: true

    - assert:
        that: refused.error.kind == 'invalid_input'
