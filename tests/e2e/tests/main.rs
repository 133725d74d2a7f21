//! The end-to-end tests: one binary, with a folder for each topic.

mod access;
mod ansible;
mod bucket;
mod calling;
mod cluster;
mod commands;
mod companions;
mod compat;
mod credentials;
mod crowds;
mod fargate;
mod iam;
mod info;
mod karpenter;
mod kubeconfig;
mod leftovers;
mod manual;
mod model;
mod platform;
mod pods;
mod sweep;
mod upgrade;
mod workloads;
