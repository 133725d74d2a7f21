//! The settings of a KubeletConfiguration, from the Kubernetes reference. The kubelet ignores one that it does
//! not know, and does not start if a value has the wrong type.

use converge_common::text::show;
use converge_common::{Error, Result};
use serde_json::Value;

const FLAGS: &str = "cgroupsPerQOS cpuCFSQuota enableContentionProfiling enableControllerAttachDetach \
    enableDebugFlagsHandler enableDebuggingHandlers enableProfilingHandler enableServer enableSystemLogHandler \
    enableSystemLogQuery failCgroupV1 failSwapOn kernelMemcgNotification localStorageCapacityIsolation \
    makeIPTablesUtilChains mergeDefaultEvictionSettings protectKernelDefaults registerNode rotateCertificates \
    runOnce seccompDefault serializeImagePulls serverTLSBootstrap singleProcessOOMKill";
const NUMBERS: &str = "containerLogMaxFiles containerLogMaxWorkers eventBurst eventRecordQPS \
    evictionMaxPodGracePeriod healthzPort imageGCHighThresholdPercent imageGCLowThresholdPercent iptablesDropBit \
    iptablesMasqueradeBit kubeAPIBurst kubeAPIQPS maxOpenFiles maxParallelImagePulls maxPods \
    nodeLeaseDurationSeconds nodeStatusMaxImages oomScoreAdj podPidsLimit podsPerCore port readOnlyPort \
    registryBurst registryPullQPS";
/// Maps whose values are text, even where they look like numbers.
const TEXT_MAPS: &str = "cpuManagerPolicyOptions evictionHard evictionMinimumReclaim evictionSoft \
    evictionSoftGracePeriod kubeReserved qosReserved systemReserved topologyManagerPolicyOptions";
const LISTS: &str = "allowedUnsafeSysctls clusterDNS enforceNodeAllocatable registerWithTaints \
    reservedMemory shutdownGracePeriodByPodPriority tlsCipherSuites";
const DURATIONS: &str = "containerLogMonitorInterval cpuCFSQuotaPeriod cpuManagerReconcilePeriod \
    evictionPressureTransitionPeriod fileCheckFrequency httpCheckFrequency imageMaximumGCAge imageMinimumGCAge \
    nodeStatusReportFrequency nodeStatusUpdateFrequency runtimeRequestTimeout shutdownGracePeriod \
    shutdownGracePeriodCriticalPods streamingConnectionIdleTimeout syncFrequency volumeStatsAggPeriod";
/// Text that can look like a number.
const TEXTS: &str = "containerLogMaxSize reservedSystemCPUs";
const OTHERS: &str = "address authentication authorization cgroupDriver cgroupRoot clusterDomain \
    configMapAndSecretChangeDetectionStrategy containerRuntimeEndpoint contentType cpuManagerPolicy \
    crashLoopBackOff featureGates hairpinMode healthzBindAddress imageServiceEndpoint kubeReservedCgroup \
    kubeletCgroups logging memoryManagerPolicy memorySwap memoryThrottlingFactor podCIDR podLogsDir providerID \
    resolvConf staticPodPath staticPodURL staticPodURLHeader systemCgroups systemReservedCgroup tlsCertFile \
    tlsMinVersion tlsPrivateKeyFile topologyManagerPolicy topologyManagerScope tracing userNamespaces \
    volumePluginDir";

/// Gives `value` the type of its setting, since before Ansible 2.19 all that is templated arrives as text.
/// Kubernetes keeps adding settings, so an unknown one passes, unless it is a slip of a known one.
pub fn convert(setting: &str, value: &mut Value) -> Result<()> {
    let wrong = |expected: &str| {
        Error::invalid(format!("`launch_settings.kubelet.{setting:.120}` must be {expected}"))
    };
    let is_among = |names: &str| names.split(' ').any(|name| name == setting);
    let flag = |value: &Value| show(value).to_lowercase().parse::<bool>().map(Value::from);
    if is_among(FLAGS) {
        *value = flag(value).map_err(|_| wrong("a boolean"))?;
    } else if is_among(NUMBERS) {
        *value = show(&*value).parse::<i64>().map_err(|_| wrong("a whole number"))?.into();
    } else if is_among(TEXT_MAPS) {
        let members = value.as_object_mut().ok_or_else(|| wrong("an object"))?;
        members.values_mut().for_each(|member| *member = show(&*member).into());
    } else if is_among(LISTS) {
        value.as_array().ok_or_else(|| wrong("a list"))?;
    } else if is_among(DURATIONS) {
        let text = show(&*value);
        let has_unit = text.starts_with(|it: char| it.is_ascii_digit()) && text.ends_with(['s', 'm', 'h']);
        if text != "0"
            && (!has_unit || text.contains(|it: char| !it.is_ascii_digit() && !".numsh".contains(it)))
        {
            return Err(wrong("a duration such as 30s or 1h30m"));
        }
        *value = text.into();
    } else if is_among(TEXTS) {
        *value = show(&*value).into();
    } else if setting == "memoryThrottlingFactor" {
        *value = Value::Number(show(&*value).parse().map_err(|_| wrong("a number"))?);
    } else if setting == "featureGates" {
        for gate in value.as_object_mut().ok_or_else(|| wrong("an object"))?.values_mut() {
            *gate = flag(gate).map_err(|_| wrong("an object of booleans"))?;
        }
    } else if !is_among(OTHERS) && !setting.contains('-') && setting.len() < 100 {
        let distance =
            |name: &str| strsim::damerau_levenshtein(&name.to_lowercase(), &setting.to_lowercase());
        let known = [FLAGS, NUMBERS, TEXT_MAPS, LISTS, DURATIONS, TEXTS, OTHERS]
            .into_iter()
            .flat_map(|names| names.split(' '));
        if let Some(meant) = known.min_by_key(|name| distance(name)).filter(|name| distance(name) <= 2) {
            return Err(wrong(&format!("a setting of the kubelet; the nearest is `{meant}`")));
        }
    }
    Ok(())
}
