# A cluster with nodes. Its roles, its add-ons and a hardened launch template are supplied.
#   converge apply minimal.yml
name: minimal
subnets: [subnet-0a0000000000000a1, subnet-0a0000000000000b1] # private, in two zones
nodegroups:
  - {name: workers, instance_types: [m7i.large], scaling_config: {min_size: 2, max_size: 4}}
