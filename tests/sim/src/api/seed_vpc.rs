//! Seeding and inspecting what lies in the VPCs.

use serde_json::{Value, json};

use super::Sim;
use crate::network::VPC;
use crate::wire::{Refusal, Service};
use crate::{ec2, vpc};

impl Sim {
    /// Puts one resource in a VPC and returns its id:
    /// `sim.add_to_vpc(json!({"kind": "security_group", "name": "web", "tags": {"team": "a"}}))`.
    /// Each takes `tags`, `vpc` and `id`. A load balancer or an instance comes with one network interface.
    ///
    /// | `kind` | Required | Optional |
    /// |---|---|---|
    /// | `load_balancer` | `name`; `type`: `classic`, `application`, `network` or `gateway` | `groups`, `target_groups`, `protected`, `endpoint_service` |
    /// | `target_group`, `security_group` | `name` | |
    /// | `rule` | `group`, which holds it; `peer`, a group or a CIDR block | `egress`, `port`, `description` |
    /// | `network_interface` | | `description`, `groups`, `attached_to`, `outlives_holder`, `managed` |
    /// | `group_association` | `group`, of another VPC | |
    /// | `instance` | | `groups`, `protected`, `profile` (an ARN) |
    #[track_caller]
    pub fn add_to_vpc(&self, resource: Value) -> String {
        vpc::add(&mut self.state(), &self.region, resource).expect("the resource is valid")
    }

    /// Puts in [`VPC`] what this cluster's controllers would leave: a classic load balancer, an ALB and an
    /// NLB, two target groups, two security groups with a rule that names each, and a detached interface.
    /// If the cluster exists, that interface is in its security group, which EKS then leaves too.
    #[track_caller]
    pub fn add_leftovers(&self, cluster: &str) -> Vec<String> {
        vpc::add_leftovers(&mut self.state(), &self.region, cluster, VPC).expect("the VPC exists")
    }

    /// Puts this many detached interfaces in [`VPC`], at a cost that grows no faster than their number.
    #[track_caller]
    pub fn add_interfaces(&self, count: usize, tags: Value) {
        let first = self.add_to_vpc(json!({"kind": "network_interface", "tags": tags}));
        let mut state = self.state();
        let network = state.networks.of_mut(&self.region);
        for _ in 1..count {
            network.serial += 1;
            let id = format!("eni-0d{:015x}", network.serial);
            network.resources.insert(id.clone(), vpc::Resource { id, ..network.resources[&first].clone() });
        }
    }

    /// Puts in [`VPC`] the security group and the endpoint's interface that GuardDuty's runtime monitoring
    /// adds beside a cluster, and leaves (terraform-provider-aws, issue 46747). Returns the ids of the group
    /// and the endpoint.
    #[track_caller]
    pub fn add_guardduty(&self) -> [String; 2] {
        let (name, endpoint) = (format!("GuardDutyManagedSecurityGroup-{VPC}"), "vpce-0d000000000000001");
        let group = self.add_to_vpc(
            json!({"kind": "security_group", "name": name, "tags": {"GuardDutyManaged": "true"}}),
        );
        self.add_to_vpc(json!({
            "kind": "network_interface", "description": format!("VPC Endpoint Interface {endpoint}"),
            "groups": [group], "attached_to": endpoint,
        }));
        [group, endpoint.into()]
    }

    /// One resource in a VPC, as [`Sim::add_to_vpc`] takes it.
    pub fn in_vpc(&self, id: &str) -> Option<Value> {
        let all = vpc::contents(&self.state(), &self.region);
        all.iter().find(|resource| resource.id == id).map(|resource| json!(resource))
    }

    /// Changes a stored resource, as another writer would. Returns false if it is gone.
    #[track_caller]
    pub fn edit_in_vpc(&self, id: &str, edit: impl FnOnce(&mut Value)) -> bool {
        let mut state = self.state();
        let Some(resource) = vpc::change(&mut state, &self.region).resources.get_mut(id) else {
            return false;
        };
        let mut described = json!(resource);
        edit(&mut described);
        *resource = serde_json::from_value(described).expect("the resource is valid");
        true
    }

    /// Makes an EC2 call with these form fields, and returns the XML.
    pub fn try_ec2(&self, action: &str, parameters: &[(&str, &str)]) -> Result<String, Refusal> {
        self.try_query(Service::Ec2, ec2::VERSION, action, parameters)
    }

    /// Makes a call to this version of load balancing, `2012-06-01` or `2015-12-01`, and returns the XML.
    pub fn try_elb(
        &self,
        version: &str,
        action: &str,
        parameters: &[(&str, &str)],
    ) -> Result<String, Refusal> {
        self.try_query(Service::Elb, version, action, parameters)
    }

    /// DeleteVpc, which is refused while anything but the fixed network is in it.
    pub fn try_delete_vpc(&self, id: &str) -> Result<(), Refusal> {
        self.try_ec2("DeleteVpc", &[("VpcId", id)]).map(drop)
    }
}
