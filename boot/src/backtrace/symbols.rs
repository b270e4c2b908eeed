//! What the debug information says about an address.

use std::{
    collections::HashMap,
    env, fmt,
    path::{Path, PathBuf},
};

use addr2line::{FunctionName, Loader, Location, gimli::Reader};
use anyhow::{Result, anyhow};

use super::names;
use crate::sources;

/// Whose source a function is in.
#[derive(Clone, Copy, PartialEq)]
pub enum Owner {
    Program,
    Runtime,
    /// `core` or `alloc`.
    Standard,
    /// A crate that cargo fetched, for the program or for the runtime.
    Dependency,
}

/// One call, which may have been inlined.
#[derive(Clone)]
pub struct Frame {
    pub owner: Owner,
    pub function: String,
    pub file: String,
    pub line: u32,
    /// From the start of the function, unless it was inlined.
    offset: Option<u64>,
}

impl Frame {
    /// Whether a program gets here by a trap or a panic, and not by a call that it spelled out.
    pub fn is_machinery(&self) -> bool {
        [
            "burrow_",
            "burrow::machine::",
            "core::panicking::",
            "__tsan",
            "burrow::sched::run::explore::",
            "?",
        ]
        .iter()
        .any(|prefix| self.function.starts_with(prefix))
    }
}

impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}(...)\n\t{}:{}", self.function, self.file, self.line)?;
        self.offset.map_or(Ok(()), |offset| write!(f, " +{offset:#x}"))
    }
}

/// An executable's debug information. Answers are kept, since goroutines tend to be alike.
pub struct Symbols {
    loader: Loader,
    frames: HashMap<u64, Vec<Frame>>,
    sites: HashMap<(String, u32, u32), Option<String>>,
}

impl Symbols {
    pub fn load(executable: &Path) -> Result<Self> {
        let loader = Loader::new(executable)
            .map_err(|error| anyhow!("cannot read {}: {error}", executable.display()))?;
        Ok(Self { loader, frames: HashMap::new(), sites: HashMap::new() })
    }

    /// The calls in progress at `address`, innermost first. There is at least one.
    pub fn frames(&mut self, address: u64) -> &[Frame] {
        let loader = &self.loader;
        self.frames.entry(address).or_insert_with(|| {
            let mut frames: Vec<_> = calls(loader, address)
                .map(|(name, location)| frame(&name.demangle().unwrap_or_default(), location))
                .collect();
            // Assembly has a symbol and no more. A wild address has neither.
            let text = loader.get_section_range(b".text");
            let symbol = text
                .filter(|text| (text.begin..text.end).contains(&address))
                .and_then(|_| loader.find_symbol_info(address));
            if frames.is_empty() {
                let name = symbol.as_ref().map_or("?", |symbol| symbol.name());
                frames.push(frame(&addr2line::demangle_auto(name.into(), None), None));
            }
            if let Some(outermost) = frames.last_mut() {
                outermost.offset = Some(address - symbol.map_or(0, |symbol| symbol.address()));
            }
            frames
        })
    }

    /// The calls in progress at each of these, innermost first.
    pub fn stack(&mut self, addresses: impl Iterator<Item = u64>) -> Vec<Frame> {
        addresses.flat_map(|address| self.frames(address).to_vec()).collect()
    }

    /// The function that makes the call at this place in the source. Searching the code for it
    /// spares every spawn from recording an address.
    pub fn function_at(&mut self, file: &str, line: u32, column: u32) -> Option<&str> {
        let loader = &self.loader;
        let is_site = |at: &Location| {
            (at.line, at.column) == (Some(line), Some(column))
                && at.file.is_some_and(|path| Path::new(path).ends_with(file))
        };
        let search = || {
            let text = loader.get_section_range(b".text")?;
            let rows = loader.find_location_range(text.begin, text.end).ok()?;
            let (name, _) = rows
                .flat_map(|(address, ..)| calls(loader, address))
                .find(|(_, location)| location.as_ref().is_some_and(is_site))?;
            Some(names::shorten(&name.demangle().ok()?))
        };
        let site = (file.to_owned(), line, column);
        self.sites.entry(site).or_insert_with(search).as_deref()
    }
}

/// The innermost call of a stack that the program makes, or else that a library does.
pub fn line_in_program(frames: &[Frame]) -> Option<&Frame> {
    let first = |owner| frames.iter().find(|frame| frame.owner == owner);
    first(Owner::Program).or(first(Owner::Dependency))
}

fn calls(
    loader: &Loader,
    address: u64,
) -> impl Iterator<Item = (FunctionName<impl Reader>, Option<Location<'_>>)> {
    let mut frames = loader.find_frames(address).ok();
    std::iter::from_fn(move || frames.as_mut()?.next().ok()?)
        .filter_map(|frame| Some((frame.function?, frame.location)))
}

fn frame(name: &str, location: Option<Location>) -> Frame {
    let (owner, file) = match location.as_ref().and_then(|location| location.file) {
        Some(file) => place(Path::new(file)),
        None => (Owner::Runtime, "?".into()),
    };
    Frame {
        // `#[burrow::main]` puts this function in the program's file.
        owner: if name == "__burrow_main" { Owner::Runtime } else { owner },
        function: names::shorten(name),
        file,
        line: location.and_then(|location| location.line).unwrap_or(0),
        offset: None,
    }
}

/// Whose file this is, and its path from the folder that holds its crate, or from the current one.
pub fn place(file: &Path) -> (Owner, String) {
    let above = |is_root: &dyn Fn(&Path) -> bool| -> Option<PathBuf> {
        file.ancestors().find(|&folder| is_root(folder)).map(Path::to_owned)
    };
    let is_registry =
        |folder: &Path| folder.parent().is_some_and(|up| up.ends_with("registry/src"));
    let holds_kernel = |folder: &Path| {
        file.starts_with(folder.join("kernel")) && folder.join(sources::TARGET_SPEC).is_file()
    };
    let (owner, root) = if let Some(root) = above(&|folder| folder.ends_with("rust/library")) {
        (Owner::Standard, root)
    } else if let Some(root) = above(&is_registry) {
        (Owner::Dependency, root)
    } else if let Some(root) = above(&holds_kernel) {
        (Owner::Runtime, root)
    } else {
        (Owner::Program, env::current_dir().unwrap_or_default())
    };
    (owner, file.strip_prefix(root).unwrap_or(file).display().to_string())
}
