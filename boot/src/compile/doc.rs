//! `burrow doc`: the API reference. rustdoc reads the kernel's source and the libraries that were
//! built for programs, so nothing is compiled for it.

use std::{ffi::OsString, path};

use anyhow::{Context, Result};
use clap::Args;

use super::{Profile, runtime::Runtime};
use crate::{
    sources::Tree,
    toolchain::{self, Toolchain},
};

/// Where `cargo doc` would write.
const FOLDER: &str = "target/doc";

#[derive(Args)]
pub struct DocOptions {
    /// Show it in a browser
    #[arg(long)]
    open: bool,
    /// Include the kernel's internals
    #[arg(long)]
    private: bool,
    /// Rustdoc's own arguments, such as `-D warnings`
    #[arg(last = true)]
    args: Vec<OsString>,
}

/// Writes the reference, and prints the path of its front page.
pub fn document(options: &DocOptions) -> Result<()> {
    let tree = Tree::find(None)?;
    let runtime = Runtime::get(&tree, super::Kind::NoStd, Profile::Fast)?;
    let mut rustdoc = Toolchain::find()?.command("rustdoc")?;
    rustdoc.arg(tree.kernel().join("src/lib.rs"));
    rustdoc.args(["--crate-name=burrow", "--edition=2024", "--out-dir", FOLDER]);
    rustdoc.args(options.private.then_some("--document-private-items"));
    runtime.link_all(&mut rustdoc)?;
    toolchain::run(rustdoc.args(&options.args))?;

    let front_page = path::absolute(FOLDER)?.join("burrow/index.html");
    println!("{}", front_page.display());
    if options.open {
        open::that_detached(&front_page).context("cannot start a browser")?;
    }
    Ok(())
}
