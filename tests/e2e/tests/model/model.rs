//! botocore's model of the EKS API.

use std::collections::BTreeSet;

use converge_e2e::{Value, programs};

const PRINT: &str = "import botocore.loaders, json; \
    print(json.dumps(botocore.loaders.Loader().load_service_model('eks', 'service-2')))";

pub struct Model(Value);

impl Model {
    /// `None` if botocore is not installed.
    pub fn load() -> Option<Self> {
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

    /// The members' names, in snake_case, of each structure that a reply can hold.
    pub fn reply_structures(&self) -> BTreeSet<BTreeSet<String>> {
        let mut left: Vec<&Value> = self.operations().map(|name| self.shape_of(name, "output")).collect();
        let mut found = BTreeSet::new();
        while let Some(shape) = left.pop() {
            found.insert(members(shape).map(|(name, _)| snake_case(name)).collect());
            left.extend(members(shape).map(|(_, member)| self.shape(member)));
        }
        found
    }
}

pub fn members(shape: &Value) -> impl Iterator<Item = (&String, &Value)> {
    shape["members"].as_object().into_iter().flatten()
}

pub fn snake_case(name: &str) -> String {
    let spell = |letter: char| match letter.is_ascii_uppercase() {
        true => format!("_{}", letter.to_ascii_lowercase()),
        false => letter.to_string(),
    };
    name.chars().map(spell).collect()
}
