//! botocore's model of the EKS API.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use converge_e2e::{Call, Service, Value, programs};

const PRINT: &str = "import botocore.loaders, json; \
    print(json.dumps(botocore.loaders.Loader().load_service_model('eks', 'service-2')))";

pub struct Model(Value);

impl Model {
    /// `None` if botocore is not installed.
    pub fn get() -> Option<&'static Self> {
        static MODEL: LazyLock<Option<Model>> = LazyLock::new(Model::load);
        MODEL.as_ref()
    }

    fn load() -> Option<Self> {
        let (python, home) = (programs::python_with_boto()?, tempfile::tempdir().unwrap());
        let output = programs::isolated(&python, home.path()).args(["-c", PRINT]).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        Some(Self(serde_json::from_slice(&output.stdout).unwrap()))
    }

    pub fn operations(&self) -> impl Iterator<Item = &String> {
        self.0["operations"].as_object().unwrap().keys()
    }

    /// The shape of an operation's `input` or `output`. It is null if there is no such operation.
    pub fn shape_of(&self, operation: &str, side: &str) -> &Value {
        self.shape(&self.0["operations"][operation][side])
    }

    /// The shape that a member refers to. For a list, that of its items.
    pub fn shape(&self, reference: &Value) -> &Value {
        let shape = &self.0["shapes"][reference["shape"].as_str().unwrap_or_default()];
        if shape["type"] == "list" { self.shape(&shape["member"]) } else { shape }
    }

    /// The dotted path of each value that these calls' `side` holds, which is `input` or `output`. Panics if
    /// the model does not know one.
    pub fn fields_of(&self, calls: &[Call], side: &str) -> BTreeSet<String> {
        let mut paths = BTreeSet::new();
        for call in calls.iter().filter(|call| call.service == Service::Eks) {
            assert!(
                self.0["operations"][&call.operation].is_object(),
                "{} is not in the model",
                call.operation
            );
            let body = match side {
                "input" => call.body.clone(),
                _ => serde_json::from_slice(&call.reply).unwrap_or_default(),
            };
            self.record(&call.operation, self.shape_of(&call.operation, side), &body, &mut paths);
        }
        paths
    }

    fn record(&self, path: &str, shape: &Value, value: &Value, paths: &mut BTreeSet<String>) {
        match value {
            Value::Array(items) if shape["type"] == "structure" => {
                items.iter().for_each(|item| self.record(path, shape, item, paths));
            }
            Value::Object(members) if shape["type"] == "structure" => {
                for (name, value) in members {
                    let (member, path) = (&shape["members"][name], format!("{path}.{name}"));
                    assert!(member.is_object(), "{path} is not in the model");
                    self.record(&path, self.shape(member), value, paths);
                }
            }
            _ => drop(paths.insert(path.to_owned())),
        }
    }

    /// The dotted path of each value that a request's body can hold.
    pub fn body_fields(&self, shape: &Value) -> Vec<String> {
        let mut paths = Vec::new();
        for (name, member) in members(shape).filter(|(_, member)| member["location"].is_null()) {
            match self.body_fields(self.shape(member)).as_slice() {
                [] => paths.push(name.clone()),
                inner => paths.extend(inner.iter().map(|path| format!("{name}.{path}"))),
            }
        }
        paths
    }
}

fn members(shape: &Value) -> impl Iterator<Item = (&String, &Value)> {
    shape["members"].as_object().into_iter().flatten()
}
