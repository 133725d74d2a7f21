//! `eks_cluster_info`, as a binary.

mod describe;

const INFO: &str = "eks_cluster_info";
