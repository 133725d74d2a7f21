//! The rules on which AWS's own sources disagree. A client should work under either reading of each.

/// Which reading of each unsettled rule the simulator takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rules {
    /// Off: a cluster's upgrade is refused unless its node groups are at its version (API reference,
    /// UpdateClusterVersion). On: they may end up to three minors behind (containers-roadmap #2250).
    pub nodes_may_trail: bool,
    /// On: a node group can go back to an earlier version or release (user guide, "Roll back a cluster").
    /// Off: it cannot (API reference, UpdateNodegroupVersion).
    pub nodegroup_rollback: bool,
    /// On: a `DEGRADED` node group takes updates (AWS re:Post, eks-managed-node-group-update).
    /// Off: it answers 409 (containers-roadmap #2326, #2204).
    pub degraded_updates: bool,
    /// On: an upgrade-readiness insight at `ERROR` blocks an upgrade without `force`, as for some days in 2025.
    /// Off: it does not, since AWS withdrew that "temporarily" (containers-roadmap #2570).
    pub insights_block: bool,
    /// On: an update moves vpc-cni by one of its minors at most (user guide; terraform-aws-eks #2749).
    /// Off: by any number, since nothing shows that EKS still enforces it.
    pub vpc_cni_steps: bool,
    /// On: a skew insight names nodes and kube-proxy by their Kubernetes URIs. Off: by the ARNs of node groups and
    /// add-ons. The API reference allows either (InsightResourceDetail).
    pub skew_by_uri: bool,
}

impl Default for Rules {
    fn default() -> Self {
        Rules {
            nodes_may_trail: false,
            nodegroup_rollback: true,
            degraded_updates: true,
            insights_block: false,
            vpc_cni_steps: true,
            skew_by_uri: false,
        }
    }
}

impl Rules {
    /// Applies a setting as the command line spells it: `nodes-may-trail=on`.
    pub fn set(&mut self, setting: &str) -> Result<(), String> {
        let (name, on) = match setting.split_once('=') {
            Some((name, "on")) => (name, true),
            Some((name, "off")) => (name, false),
            _ => return Err(format!("a rule is given as NAME=on or NAME=off, not as {setting}")),
        };
        let rule = match name {
            "nodes-may-trail" => &mut self.nodes_may_trail,
            "nodegroup-rollback" => &mut self.nodegroup_rollback,
            "degraded-updates" => &mut self.degraded_updates,
            "insights-block" => &mut self.insights_block,
            "vpc-cni-steps" => &mut self.vpc_cni_steps,
            "skew-by-uri" => &mut self.skew_by_uri,
            _ => return Err(format!("there is no rule {name}")),
        };
        *rule = on;
        Ok(())
    }
}
