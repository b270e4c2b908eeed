//! What a package's manifests say about how it must be built.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Deserialize;

use super::{Kind, Selection, cargo::Target};
use crate::toolchain::{self, Toolchain};

pub struct Survey {
    pub kind: Kind,
    /// The folder of the kernel that its workspace depends on.
    pub kernel: Option<PathBuf>,
}

#[derive(Deserialize)]
struct Workspace {
    packages: Vec<Member>,
    workspace_default_members: Vec<String>,
}

#[derive(Deserialize)]
struct Member {
    id: String,
    name: String,
    dependencies: Vec<Dependency>,
    targets: Vec<Target>,
}

#[derive(Deserialize)]
struct Dependency {
    name: String,
    path: Option<PathBuf>,
}

impl Survey {
    /// A package is of the kind of its program's root, or else of its library's. One that does not
    /// depend on the kernel can only be ordinary: the tests of a `no_std` library use `std` too.
    pub fn of(folder: &Path, selection: &Selection) -> Result<Self> {
        let mut cargo = Toolchain::find()?.command("cargo")?;
        cargo.current_dir(folder).args(["metadata", "--no-deps", "--format-version=1", "--quiet"]);
        let workspace: Workspace = serde_json::from_slice(&toolchain::run(&mut cargo)?)?;

        let mut dependencies = workspace.packages.iter().flat_map(|member| &member.dependencies);
        let kernel = dependencies.find_map(|it| it.path.clone().filter(|_| it.name == "burrow"));
        let is_chosen = |member: &&Member| match &selection.package {
            Some(name) => member.name == *name,
            None => workspace.workspace_default_members.contains(&member.id),
        };
        let targets = workspace.packages.iter().filter(is_chosen).flat_map(|it| &it.targets);
        let named = selection.bin.as_ref().or(selection.example.as_ref());
        let root = targets.min_by_key(|target| {
            (Some(&target.name) != named, target.kind != ["bin"], target.kind != ["lib"])
        });
        let kind = match root {
            Some(root) if kernel.is_some() || root.name == "burrow" => {
                Kind::of_file(&root.src_path)?
            }
            _ => Kind::Std,
        };
        Ok(Self { kind, kernel })
    }
}
