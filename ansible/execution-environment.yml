# An image for AWX with this collection in it. In the folder that holds the collection's tarball:
#   tar -xzf converge-aws-VERSION.tar.gz execution-environment.yml
#   ansible-builder build --tag converge-ee
version: 3
images:
  base_image:
    name: docker.io/redhat/ubi9:latest
dependencies:
  # The image's own Python is too old for ansible-core 2.16.
  python_interpreter:
    package_system: python3.12
    python_path: /usr/bin/python3.12
  ansible_core:
    package_pip: ansible-core
  ansible_runner:
    package_pip: ansible-runner
  system:
    - openssh-clients
  galaxy:
    collections:
      - name: tarballs/converge-aws-VERSION.tar.gz
        type: file
additional_build_files:
  - src: converge-aws-VERSION.tar.gz
    dest: tarballs
