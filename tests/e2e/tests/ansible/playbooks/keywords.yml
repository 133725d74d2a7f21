- hosts: localhost
  gather_facts: false
  collections: [converge.aws]
  tasks:
    - name: Check mode plans
      converge.aws.eks_cluster:
        name: prod
        tags: {Stage: planned}
      check_mode: true
      register: planned
      failed_when: planned is not changed or planned.actions | map(attribute='operation') | list != ['TagResource']

    - name: YAML's own types arrive as text, and omit as nothing
      converge.aws.eks_cluster:
        name: prod
        version: "{{ omit }}"
        validate_certs: false
        tags: {Expires: 2027-01-31, Count: 3, Public: true, Owner: Zoë's team}

    - name: A loop, by a short name
      eks_cluster:
        name: prod
        tags: "{{ {item: 'loop'} }}"
      loop: [first, second, second]
      register: looped

    - assert:
        that: looped.results | map(attribute='changed') | list == [true, true, false]

    - name: The task's environment wins over the block's
      environment:
        AWS_REGION: us-west-2
        A_NUMBER: 5
      block:
        - converge.aws.eks_cluster_info:
          environment:
            AWS_REGION: "{{ 'eu-west-1' }}"
          register: found
          failed_when: found.clusters | map(attribute='name') | list != ['europe']

    - name: Async with polling, by an alias
      converge.aws.aws_eks_cluster:
        name: prod
        tags: {Background: "yes"}
      async: 120
      poll: 1
      register: background
      failed_when: background is not changed or background.status != 'ACTIVE'

    - name: no_log hides the result and the diff
      converge.aws.eks_cluster:
        name: prod
        tags: {Quiet: hidden-by-no-log}
      no_log: true
      register: quiet
      failed_when: quiet is not changed

    - name: Braces in a result are text
      converge.aws.eks_access_entry:
        cluster_name: prod
        principal_arn: arn:aws:iam::123456789012:role/developer
        username: !unsafe "dev:{{SessionName}}"
      register: entry
      until: entry is success

    - set_fact:
        username: "{{ entry.username }}"

    - assert:
        that: username == 'dev:' ~ '{' * 2 ~ 'SessionName' ~ '}' * 2

    - add_host:
        name: unreachable
        ansible_connection: ssh
        ansible_ssh_executable: /bin/false
      changed_when: false

- hosts: unreachable
  gather_facts: false
  tasks:
    - name: Delegation to the controller needs no connection to the host
      converge.aws.eks_cluster:
        name: europe
        region: eu-west-1
      delegate_to: localhost
      register: delegated
      failed_when: delegated.status != 'ACTIVE'
