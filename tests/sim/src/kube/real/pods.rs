//! Every pod of a real control plane, kept current by one watch, and counts of the Ready ones.

use std::collections::BTreeMap;
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use serde_json::Value;

use super::{Client, lock};
use crate::api::wait_until;
use crate::kube::api::Api;
use crate::kube::{items, objects, text};

#[derive(Default)]
struct Seen {
    by_uid: BTreeMap<String, Arc<Value>>,
    /// The workloads that are watched, each with its lowest count so far.
    lowest: Vec<(String, usize)>,
    has_news: bool,
}

#[derive(Default)]
pub(super) struct Pods {
    seen: Mutex<Seen>,
    news: Condvar,
}

pub(super) fn is_leaving(pod: &Value) -> bool {
    !pod["metadata"]["deletionTimestamp"].is_null()
}

/// A pod that is being deleted takes no more traffic, so it does not count.
pub(super) fn is_ready(pod: &Value) -> bool {
    let conditions = items(&pod["status"]["conditions"]);
    !is_leaving(pod) && conditions.iter().any(|it| it["type"] == "Ready" && it["status"] == "True")
}

fn count_ready(pods: &BTreeMap<String, Arc<Value>>, workload: &str) -> usize {
    let (namespace, name) = objects::split(workload);
    let is_its =
        |pod: &Value| pod["metadata"]["namespace"] == namespace && pod["metadata"]["labels"]["app"] == name;
    pods.values().filter(|pod| is_its(pod) && is_ready(pod)).count()
}

impl Pods {
    /// Runs for as long as the control plane does.
    pub async fn follow(self: Arc<Self>, client: Arc<Client>) {
        let path = "/api/v1/pods?watch=true&timeoutSeconds=86400";
        loop {
            let _ = client.watch(path, |event| self.record(event)).await;
            tokio::time::sleep(Duration::from_millis(100)).await;
            lock(&self.seen).by_uid.clear();
        }
    }

    fn record(&self, mut event: Value) {
        let Some(uid) = event["object"]["metadata"]["uid"].as_str().map(String::from) else { return };
        let mut seen = lock(&self.seen);
        let Seen { by_uid, lowest, has_news } = &mut *seen;
        if event["type"] == "DELETED" {
            by_uid.remove(&uid);
        } else {
            by_uid.insert(uid, Arc::new(event["object"].take()));
        }
        for (workload, lowest) in lowest {
            *lowest = count_ready(by_uid, workload).min(*lowest);
        }
        *has_news = true;
        self.news.notify_all();
    }

    /// All pods, as soon as one has changed or after this long.
    pub fn next(&self, limit: Duration) -> Vec<Arc<Value>> {
        let waited = self.news.wait_timeout_while(lock(&self.seen), limit, |seen| !seen.has_news);
        let (mut seen, _) = waited.unwrap_or_else(std::sync::PoisonError::into_inner);
        seen.has_news = false;
        seen.by_uid.values().cloned().collect()
    }

    pub fn ready(&self, workload: &str) -> usize {
        count_ready(&lock(&self.seen).by_uid, workload)
    }

    /// Waits until the watch has brought all that has happened so far.
    pub fn catch_up(&self, mut client: &Client) {
        let version = |pod: &Value| pod["metadata"]["resourceVersion"].clone();
        wait_until("the watch of pods to catch up", || {
            let (listed, seen) = (client.list("/api/v1/pods"), lock(&self.seen));
            let is_current = |pod: &Value| {
                seen.by_uid.get(text(&pod["metadata"]["uid"])).is_some_and(|it| version(it) == version(pod))
            };
            listed.len() == seen.by_uid.len() && listed.iter().all(is_current)
        });
    }
}

/// The fewest Ready pods that a workload has had. It sees every change of every pod, so it misses no dip.
pub struct ReadyCount {
    pods: Arc<Pods>,
    client: Arc<Client>,
    index: usize,
}

impl ReadyCount {
    pub(super) fn start(pods: &Arc<Pods>, client: &Arc<Client>, workload: &str) -> Self {
        pods.catch_up(client);
        let mut seen = lock(&pods.seen);
        let count = count_ready(&seen.by_uid, workload);
        seen.lowest.push((workload.into(), count));
        ReadyCount { pods: pods.clone(), client: client.clone(), index: seen.lowest.len() - 1 }
    }

    pub fn lowest(&self) -> usize {
        self.pods.catch_up(&self.client);
        lock(&self.pods.seen).lowest[self.index].1
    }
}
