//! Lays out the collection `converge.aws` as `ansible-galaxy` expects it, so that packaging needs
//! no Ansible: the files of `ansible/`, a stub for each module, the binaries and two manifests.

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::LICENCES;
use super::platform::Platform;
use super::tarball::{Compression, Content, Tarball, sha256};
use super::xz;
use crate::workspace::{VERSION, files_below, modules, root};

/// For ansible-builder. It names the collection's tarball, so it gets the version filled in.
const IMAGE_DEFINITION: &str = "execution-environment.yml";

pub fn contents(
    platforms: &[Platform],
    repository: Option<&str>,
    notices: &str,
    compression: Compression,
) -> Result<Tarball> {
    let source = root().join("ansible");
    // These go into plugins/modules/, which in the checkout holds generated files alone.
    let scripts = ["module-stub.sh", "launch.sh", "in-collection.sh"].map(|name| source.join(name));
    let [stub, launcher, in_collection] = &scripts;
    let mut collection = Tarball::default();
    collection.lists_folders = true;
    for file in files_below(&source)?.iter().filter(|file| !scripts.contains(file)) {
        collection.add(file.strip_prefix(&source)?.to_string_lossy(), Content::file(file)?);
    }
    for name in LICENCES.into_iter().chain(["CHANGELOG.md"]) {
        collection.add(name, Content::file(&root().join(name))?);
    }

    let image = std::fs::read_to_string(source.join(IMAGE_DEFINITION))?;
    collection.add(IMAGE_DEFINITION, Content::File(image.replace("VERSION", VERSION).into()));

    // `ansible-doc` does not follow a redirect to a sidecar, so an alias gets a copy.
    let runtime: Value = serde_saphyr::from_str(&std::fs::read_to_string(source.join("meta/runtime.yml"))?)?;
    for (alias, route) in
        runtime["plugin_routing"]["modules"].as_object().context("runtime.yml has no routes")?
    {
        if let Some(module) = route["redirect"].as_str().and_then(|name| name.rsplit('.').next()) {
            let sidecar = Content::file(&source.join(format!("plugins/modules/{module}.yml")))?;
            collection.add(format!("plugins/modules/{alias}.yml"), sidecar);
        }
    }

    for module in modules()? {
        collection.add(format!("plugins/modules/{module}"), Content::program(stub)?);
    }
    collection.add("plugins/modules/__host/launch.sh", Content::program(launcher)?);
    for platform in platforms {
        // `ansible-doc --list` chokes on a binary, but skips folders that start with two underscores.
        let folder = format!("plugins/modules/__{}_{}", platform.system, platform.cpu);
        // One binary for all modules: the tarball would not share the code that they have in common.
        let path = platform.binaries.join("converge");
        let binary = std::fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
        // What an unpacked copy is checked against.
        collection.add(format!("{folder}/sha256"), Content::File(format!("{}\n", sha256(&binary)).into()));
        collection.add(format!("{folder}/converge"), Content::program(in_collection)?);
        let packed = xz::compress(&binary, &platform.cpu, compression)?;
        collection.add(format!("{folder}/converge.xz"), Content::File(packed));
        if let Some(glibc) = &platform.oldest_glibc {
            collection.add(format!("{folder}/oldest-glibc"), Content::File(format!("{glibc}\n").into()));
        }
    }
    collection.add(super::notices::FILE_NAME, Content::File(notices.into()));
    add_manifests(&mut collection, repository)?;
    Ok(collection)
}

fn add_manifests(collection: &mut Tarball, repository: Option<&str>) -> Result<()> {
    let folders = std::iter::once(".").chain(collection.folders()).map(|name| entry(name, None));
    let files = collection.checksums().into_iter().map(|(name, checksum)| entry(name, Some(checksum)));
    let listing = serde_json::to_vec_pretty(
        &json!({ "files": folders.chain(files).collect::<Vec<_>>(), "format": 1 }),
    )?;
    let manifest = json!({
        "collection_info": {
            "namespace": "converge",
            "name": "aws",
            "version": VERSION,
            "description": "Idempotent modules for Amazon EKS and Terraform state buckets, with waiters built in",
            "authors": ["The Converge authors"],
            "readme": "README.md",
            "tags": ["cloud", "aws", "eks", "kubernetes", "s3"],
            "license": ["MIT", "Apache-2.0"],
            "license_file": null,
            "dependencies": {},
            "repository": repository,
            "documentation": null,
            "homepage": null,
            "issues": null,
        },
        "file_manifest_file": entry("FILES.json", Some(sha256(&listing))),
        "format": 1,
    });
    collection.add("FILES.json", Content::File(listing));
    collection.add("MANIFEST.json", Content::File(serde_json::to_vec_pretty(&manifest)?));
    Ok(())
}

/// A manifest's entry for a file, or, without a checksum, for a folder.
fn entry(name: &str, checksum: Option<String>) -> Value {
    json!({
        "name": name,
        "ftype": if checksum.is_some() { "file" } else { "dir" },
        "chksum_type": checksum.as_ref().map(|_| "sha256"),
        "chksum_sha256": checksum,
        "format": 1,
    })
}
