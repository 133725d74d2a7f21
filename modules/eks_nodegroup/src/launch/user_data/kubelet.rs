//! The names that a KubeletConfiguration's settings have in Bottlerocket and on the kubelet's command line.

use converge_common::text::nearest;
use converge_common::{Error, Result};

/// Each setting, its key in Bottlerocket's `settings.kubernetes`, and its flag. An empty name means that
/// there is none.
const NAMES: [(&str, &str, &str); 33] = [
    ("allowedUnsafeSysctls", "allowed-unsafe-sysctls", ""),
    ("clusterDNS", "cluster-dns-ip", "cluster-dns"),
    ("clusterDomain", "cluster-domain", "cluster-domain"),
    ("containerLogMaxFiles", "container-log-max-files", "container-log-max-files"),
    ("containerLogMaxSize", "container-log-max-size", "container-log-max-size"),
    ("cpuCFSQuota", "cpu-cfs-quota-enforced", ""),
    ("cpuManagerPolicy", "cpu-manager-policy", "cpu-manager-policy"),
    ("cpuManagerReconcilePeriod", "cpu-manager-reconcile-period", "cpu-manager-reconcile-period"),
    ("eventBurst", "event-burst", "event-burst"),
    ("eventRecordQPS", "event-qps", "event-qps"),
    ("evictionHard", "eviction-hard", "eviction-hard"),
    ("evictionMaxPodGracePeriod", "eviction-max-pod-grace-period", "eviction-max-pod-grace-period"),
    ("evictionSoft", "eviction-soft", "eviction-soft"),
    ("evictionSoftGracePeriod", "eviction-soft-grace-period", "eviction-soft-grace-period"),
    ("featureGates", "", "feature-gates"),
    ("imageGCHighThresholdPercent", "image-gc-high-threshold-percent", "image-gc-high-threshold"),
    ("imageGCLowThresholdPercent", "image-gc-low-threshold-percent", "image-gc-low-threshold"),
    ("kubeAPIBurst", "kube-api-burst", "kube-api-burst"),
    ("kubeAPIQPS", "kube-api-qps", "kube-api-qps"),
    ("kubeReserved", "kube-reserved", "kube-reserved"),
    ("maxPods", "max-pods", "max-pods"),
    ("memoryManagerPolicy", "memory-manager-policy", ""),
    ("podPidsLimit", "pod-pids-limit", ""),
    ("registryBurst", "registry-burst", "registry-burst"),
    ("registryPullQPS", "registry-qps", "registry-qps"),
    ("reservedSystemCPUs", "reserved-cpus", "reserved-cpus"),
    ("seccompDefault", "seccomp-default", ""),
    ("serverTLSBootstrap", "server-tls-bootstrap", "rotate-server-certificates"),
    ("shutdownGracePeriod", "shutdown-grace-period", ""),
    ("shutdownGracePeriodCriticalPods", "shutdown-grace-period-for-critical-pods", ""),
    ("systemReserved", "system-reserved", "system-reserved"),
    ("topologyManagerPolicy", "topology-manager-policy", "topology-manager-policy"),
    ("topologyManagerScope", "topology-manager-scope", "topology-manager-scope"),
];

pub fn bottlerocket_key(setting: &str) -> Result<&str> {
    respelt(setting, "Bottlerocket", NAMES.map(|(name, key, _)| (name, key)))
}

pub fn flag(setting: &str) -> Result<&str> {
    respelt(setting, "Windows", NAMES.map(|(name, _, flag)| (name, flag)))
}

/// A name with hyphens is the family's own already, and passes as it is.
fn respelt<'a>(setting: &'a str, family: &str, names: [(&'static str, &'static str); 33]) -> Result<&'a str> {
    let is_plain = |letter: char| letter.is_ascii_lowercase() || letter.is_ascii_digit() || letter == '-';
    if setting.contains('-') && setting.chars().all(is_plain) {
        return Ok(setting);
    }
    let known = || names.into_iter().filter(|(_, there)| !there.is_empty());
    known().find(|(name, _)| *name == setting).map(|(_, there)| there).ok_or_else(|| {
        let hint = match nearest(setting, known().map(|(name, _)| name)) {
            Some(near) => format!("the nearest is `{near}`"),
            None => "give the name with hyphens that it has there".to_owned(),
        };
        Error::refused(format!(
            "`launch_settings.kubelet.{setting:.120}` has no known form on {family}; {hint}"
        ))
    })
}
