//! No silent gaps: what the modules read and send, held against botocore's model of EKS.

mod botocore;
mod reads;
mod sends;
mod tour;
