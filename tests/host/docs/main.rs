//! The manual: its examples work, its links lead somewhere, and the API reference builds.

mod examples;
mod links;

use std::{fs, path::PathBuf};

use burrow_tests::{Outcome, burrow, files, root};

/// Markdown, on the same lines as in the file that it is from.
struct Page {
    file: PathBuf,
    text: String,
}

impl Page {
    fn read(file: PathBuf) -> Self {
        Self { text: fs::read_to_string(root().join(&file)).unwrap(), file }
    }

    /// `file:line` for a place in the text.
    fn place(&self, offset: usize) -> String {
        format!("{}:{}", self.file.display(), self.text[..offset].matches('\n').count() + 1)
    }
}

fn manual() -> impl Iterator<Item = Page> {
    [PathBuf::from("README.md")].into_iter().chain(files("docs", "md")).map(Page::read)
}

#[test]
fn the_api_reference_builds_anywhere_without_a_warning() {
    let folder = tempfile::TempDir::with_prefix("my docs, ").unwrap();
    let document = |arguments: &str| {
        Outcome::of(burrow().current_dir(&folder).arg("doc").args(arguments.split(' ')))
    };
    let front_page = folder.path().canonicalize().unwrap().join("target/doc/burrow/index.html");
    let html = || fs::read_to_string(&front_page).unwrap();

    document("-- -Dwarnings -Dmissing-docs").succeeds().stdout_has(front_page.to_str().unwrap());
    for item in ["fn.go.html", "macro.select.html", "chan/index.html"] {
        assert!(html().contains(item) && front_page.with_file_name(item).exists(), "{item}");
    }
    assert!(!html().contains("sched/index.html"));

    document("--private -- -Dwarnings").succeeds();
    assert!(html().contains("sched/index.html"));
}
