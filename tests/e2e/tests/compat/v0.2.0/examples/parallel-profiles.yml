# Adds Fargate profiles to the cluster of platform.yml, all started at once. EKS creates one profile
# at a time and refuses the rest, so the jobs queue among themselves and none of them fails.
- name: Create Fargate profiles in parallel
  hosts: localhost
  gather_facts: false
  vars_files: [vars.yml]
  module_defaults:
    group/aws:
      region: "{{ aws_region }}"
  tasks:
    - name: Start a job for each profile
      converge.aws.fargate_profile:
        cluster_name: "{{ cluster_name }}"
        name: "{{ item }}"
        role_arn: "{{ fargate_role }}"
        subnets: "{{ private_subnets }}"
        selectors:
          - namespace: "{{ item }}"
        wait: true
      loop: "{{ fargate_namespaces }}"
      # ansible-core 2.16 refuses async in check mode, where there is nothing to wait for anyway.
      async: "{{ 0 if ansible_check_mode else 3600 }}"
      poll: 0
      register: jobs
      # Ansible calls every job that it starts a change. The next task has the real answer.
      changed_when: ansible_check_mode and jobs is changed

    # Other work can go here. These retries are how Ansible collects any background job.
    - name: Collect the jobs
      ansible.builtin.async_status:
        jid: "{{ item.ansible_job_id }}"
      loop: "{{ jobs.results }}"
      loop_control:
        label: "{{ item.item }}"
      when: not ansible_check_mode
      register: profile
      until: profile is finished
      retries: 1800
      delay: 2
