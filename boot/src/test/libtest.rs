//! `burrow test` for ordinary Rust. Each suite is a program with Rust's own harness, and gets one boot.

use anyhow::Result;

use super::Options;
use crate::{
    compile::Program,
    folders::Folder,
    image_options::ImageOptions,
    run::Run,
    status::{self, bail_usage},
};

pub fn run(options: &Options, program: &Program, image: ImageOptions) -> Result<u8> {
    if options.isolate {
        bail_usage!("--isolate is for `#[burrow::test]`. To run one `#[test]` alone, name it");
    }
    let (machine, trace) = (options.guest.machine()?, options.guest.trace()?);
    // As under cargo, tests start in their package. The user's own folders come later, and so win.
    let package = image.program.is_dir().then(|| Folder::open(&image.program, None, true));
    let mut folders = Vec::from_iter(package.transpose().map_err(anyhow::Error::msg)?);
    folders.extend_from_slice(&options.guest.dir);
    let run = Run {
        folders: &folders,
        name: &program.name,
        image: &ImageOptions { args: options.for_libtest(), ..image },
        guest: &options.guest,
        timeout: options.timeout,
        machine: &machine,
        trace: trace.as_ref(),
    };
    let mut failed = Vec::new();
    for suite in program.compile_tests(run.image.profile())? {
        eprintln!("     Running {}", suite.source.display());
        if run.execute::<Options>(&suite.executable)? != 0 {
            failed.push(suite.source);
        }
    }
    failed.iter().for_each(|source| eprintln!("burrow: the tests of {} failed", source.display()));
    Ok(if failed.is_empty() { 0 } else { status::CHECK_FAILED })
}
