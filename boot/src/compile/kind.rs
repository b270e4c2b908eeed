//! The two kinds of program, and the target of each.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use proc_macro2::{TokenStream, TokenTree};

use crate::sources::Tree;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    NoStd,
    /// Ordinary Rust, with the real `std` over the C layer in `kernel/libc`.
    Std,
}

impl Kind {
    /// That of a crate's root file.
    pub fn of_file(path: &Path) -> Result<Self> {
        let source = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        // What is not Rust is left to rustc, which needs the fewest libraries to say so.
        let Ok(tokens) = String::from_utf8_lossy(&source).parse::<TokenStream>() else {
            return Ok(Self::NoStd);
        };
        let tokens: Vec<_> = tokens.into_iter().collect();
        let is_no_std = tokens.windows(3).any(|three| match three {
            [TokenTree::Punct(hash), TokenTree::Punct(bang), TokenTree::Group(attribute)] => {
                (hash.as_char(), bang.as_char()) == ('#', '!')
                    && attribute.stream().into_iter().any(mentions_no_std)
            }
            _ => false,
        });
        Ok(if is_no_std { Self::NoStd } else { Self::Std })
    }

    /// The name of its target. Build scripts know what to make of the second's `linux-musl`.
    pub fn target(self) -> &'static str {
        match self {
            Self::NoStd => "x86_64-burrow",
            Self::Std => "x86_64-burrow-linux-musl",
        }
    }

    pub fn target_spec(self, tree: &Tree) -> PathBuf {
        tree.kernel().join(self.target()).with_extension("json")
    }

    /// Has cargo build Rust's own libraries.
    pub fn build_std(self) -> [&'static str; 2] {
        match self {
            Self::NoStd => ["-Zbuild-std=core,alloc", "-Zbuild-std-features=compiler-builtins-mem"],
            Self::Std => [
                "-Zbuild-std=std,panic_unwind,panic_abort,test",
                "-Zbuild-std-features=compiler-builtins-mem,panic-unwind",
            ],
        }
    }
}

fn mentions_no_std(token: TokenTree) -> bool {
    match token {
        TokenTree::Group(group) => group.stream().into_iter().any(mentions_no_std),
        token => token.to_string() == "no_std",
    }
}
