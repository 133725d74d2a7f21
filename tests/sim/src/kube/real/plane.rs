//! A real control plane: starting it, and emptying it for the next case.

use std::io;
use std::path::Path;
use std::sync::{Arc, Condvar, Mutex, PoisonError, Weak};

use serde_json::{Value, json};
use tokio::runtime::Runtime;

use super::pods::Pods;
use super::processes::Processes;
use super::{Client, fargate, lock};
use crate::api::wait_until;
use crate::kube::api::Api;
use crate::kube::route::{built_in, path_of, resource};
use crate::kube::{Kube, objects, text};
use crate::wire::Reply;
use crate::{server, tls};

/// The cluster whose turn it is.
type Tenant = Arc<Mutex<Option<Kube>>>;

/// etcd, kube-apiserver, kube-controller-manager and kube-scheduler, on loopback. They end when this is dropped, or
/// with the process. One simulated cluster at a time can [`attach`](ControlPlane::attach) to it.
pub struct ControlPlane {
    pub(super) client: Arc<Client>,
    pub(super) pods: Arc<Pods>,
    tenant: Tenant,
    vacated: Condvar,
    /// The uids of the objects that Kubernetes starts with.
    fixtures: Vec<Value>,
    _runtime: Runtime,
    _processes: Processes,
}

impl ControlPlane {
    /// The control plane that other threads are using or waiting for, or else a new one. `bin` is the folder of the
    /// programs. Keep the result to run several cases on it in turn.
    pub fn shared(bin: &Path) -> io::Result<Arc<Self>> {
        static RUNNING: Mutex<Weak<ControlPlane>> = Mutex::new(Weak::new());
        let mut running = lock(&RUNNING);
        let plane = running.upgrade().map_or_else(|| Self::start(bin), Ok)?;
        *running = Arc::downgrade(&plane);
        Ok(plane)
    }

    /// Starts one that is not shared, which takes some seconds and up to about 700 MiB.
    pub fn start(bin: &Path) -> io::Result<Arc<Self>> {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        let mut processes = Processes::start(bin, &[])?;
        let client =
            Client::new(processes.port, &processes.ca_pem, &processes.token, runtime.handle().clone())?;
        let (client, pods, tenant) = (Arc::new(client), Arc::<Pods>::default(), Tenant::default());
        let mut api = &*client;
        processes.wait_until(|| api.find("/readyz").is_some())?;
        processes.start_controllers()?;
        runtime.spawn(pods.clone().follow(client.clone()));

        let webhook = serve_webhook(&runtime, tenant.clone())?;
        let path = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations";
        processes.wait_until(|| api.call("POST", path, &webhook).0 == 201)?;
        let fixtures = objects_of(api).into_iter().map(|object| object["metadata"]["uid"].clone()).collect();
        // The controllers and the scheduler are up once a Deployment's pod has been found to fit nowhere.
        api.call("POST", "/apis/apps/v1/namespaces/default/deployments", &objects::deployment("probe", 1));
        processes.wait_until(|| {
            api.list("/api/v1/pods").iter().any(|pod| pod["status"]["conditions"].is_array())
        })?;
        let vacated = Condvar::new();
        Ok(Arc::new(ControlPlane {
            client,
            pods,
            tenant,
            vacated,
            fixtures,
            _runtime: runtime,
            _processes: processes,
        }))
    }

    /// Waits for the turn of `kube`.
    pub(super) fn take_turn(&self, kube: &Kube) {
        let vacant = self.vacated.wait_while(lock(&self.tenant), |tenant| tenant.is_some());
        *vacant.unwrap_or_else(PoisonError::into_inner) = Some(kube.clone());
    }

    pub(super) fn end_turn(&self) {
        *lock(&self.tenant) = None;
        self.vacated.notify_one();
    }

    /// Removes all that Kubernetes did not start with, but for namespaces.
    pub(super) fn empty(&self) {
        let mut api = &*self.client;
        wait_until("the control plane to be empty", || {
            let mut left = objects_of(api);
            left.retain(|object| !self.fixtures.contains(&object["metadata"]["uid"]));
            for object in &left {
                let path = path_of(object);
                if object["metadata"]["finalizers"].is_array() && object["kind"] != "CustomResourceDefinition"
                {
                    api.call("PATCH", &path, &json!({"metadata": {"finalizers": null}}));
                }
                api.call("DELETE", &path, &json!({"gracePeriodSeconds": 0}));
            }
            left.is_empty()
        });
        self.pods.catch_up(api);
    }
}

/// Every object that a case may have made, with workloads before their pods.
fn objects_of(mut api: &Client) -> Vec<Value> {
    let definitions = api.list("/apis/apiextensions.k8s.io/v1/customresourcedefinitions");
    let custom = definitions.iter().map(|it| {
        let api_version =
            format!("{}/{}", text(&it["spec"]["group"]), text(&it["spec"]["versions"][0]["name"]));
        (api_version, text(&it["spec"]["names"]["kind"]))
    });
    let mut kinds: Vec<(String, &str)> = custom.collect();
    kinds.extend(built_in().map(|kind| (kind.api_version.to_owned(), kind.name)));
    kinds.retain(|(_, kind)| !["Event", "Namespace"].contains(kind));
    kinds.sort_by_key(|(api_version, _)| api_version == "v1");
    let mut all = vec![];
    for (api_version, kind) in kinds {
        let root = if api_version == "v1" { "api" } else { "apis" };
        // Kubernetes' own roles are many and large.
        let query = "labelSelector=!kubernetes.io/bootstrapping";
        for mut object in api.list(&format!("/{root}/{api_version}/{}?{query}", resource(kind))) {
            (object["apiVersion"], object["kind"]) = (api_version.as_str().into(), kind.into());
            all.push(object);
        }
    }
    // The API server keeps these two, and makes them in its own time.
    let is_kept = |it: &Value| {
        (it["kind"] == "Service" && it["metadata"]["name"] == "kubernetes")
            || (it["kind"] == "ConfigMap" && text(&it["metadata"]["name"]).contains("apiserver"))
    };
    all.retain(|object| !is_kept(object));
    all
}

/// Serves Fargate's webhook for whichever cluster has the turn, and returns its registration.
fn serve_webhook(runtime: &Runtime, tenant: Tenant) -> io::Result<Value> {
    let _inside = runtime.enter();
    let (listener, (ca_pem, acceptor)) = (server::listen(0)?, tls::authority("fargate")?);
    let url = format!("https://{}/", listener.local_addr()?);
    runtime.spawn(async move {
        loop {
            let (stream, tenant) = (server::accept(&listener).await, tenant.clone());
            tokio::spawn(server::converse(stream, Some(acceptor.clone()), move |request| {
                let kube = lock(&tenant).clone();
                let cluster = kube.and_then(|kube| kube.shared.lock().eks.clusters.get(&kube.arn).cloned());
                let review = serde_json::from_slice(&request.body).unwrap_or_default();
                std::future::ready(Some(Reply::json(&fargate::admit(cluster.as_deref(), &review))))
            }));
        }
    });
    Ok(fargate::webhook(&url, &ca_pem))
}
