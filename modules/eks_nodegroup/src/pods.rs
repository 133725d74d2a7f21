//! What a group's settings say of the nodes that pods can move to.

use converge_kube::drain::Shape;
use converge_kube::model::Taint;

use crate::settings::Settings;

pub fn shape(settings: &Settings) -> Shape {
    let taints = settings.taints.iter().flatten().map(|taint| {
        let effect = match taint.effect.as_str() {
            "NO_EXECUTE" => "NoExecute",
            "PREFER_NO_SCHEDULE" => "PreferNoSchedule",
            _ => "NoSchedule",
        };
        Taint { key: taint.key.clone(), value: taint.value.clone(), effect: effect.to_owned() }
    });
    // For a size that is left out, EKS takes two.
    let size = |size: Option<i32>| size.map_or(2, i32::unsigned_abs);
    Shape {
        labels: settings.labels.clone().unwrap_or_default(),
        taints: taints.collect(),
        subnets: settings.subnets.iter().flatten().cloned().collect(),
        desired_size: size(settings.scaling_config.desired_size),
        max_size: size(settings.scaling_config.max_size),
    }
}
