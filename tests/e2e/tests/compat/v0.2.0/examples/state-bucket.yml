# Creates a bucket fit for Terraform or OpenTofu state, and the file that points them at it:
#   tofu init -backend-config=out/backend.tfbackend
- name: Bootstrap a state bucket
  hosts: localhost
  gather_facts: false
  vars_files: [vars.yml]
  module_defaults:
    group/aws:
      region: "{{ aws_region }}"
  tasks:
    - name: Create the bucket, versioned, encrypted and private
      converge.aws.s3_state_bucket:
        name: "{{ state_bucket }}"
        expected_bucket_owner: "{{ aws_account }}"
        noncurrent_version_days: 90
        tags:
          Project: "{{ cluster_name }}"
      register: bucket

    - name: Make the output folder
      ansible.builtin.file:
        path: "{{ output_dir }}"
        state: directory
        mode: "0755"

    - name: Write the backend file
      ansible.builtin.copy:
        dest: "{{ output_dir }}/backend.tfbackend"
        mode: "0644"
        content: |
          key = "{{ cluster_name }}/terraform.tfstate"
          {% for setting, value in bucket.backend | dictsort %}
          {{ setting }} = {{ value | to_json }}
          {% endfor %}
