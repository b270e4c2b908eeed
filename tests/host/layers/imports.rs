//! Which file of a crate imports from which.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
};

use burrow_tests::{files, root};
use regex::Regex;

/// From the crate's root.
pub type Path = Vec<String>;

pub struct Crate {
    /// Each module's source, without comments.
    pub code: BTreeMap<Path, String>,
    /// The paths in each module's `use` declarations, as they are written.
    uses: BTreeMap<Path, Vec<Path>>,
}

fn split(path: &str) -> Path {
    path.split("::")
        .map(str::trim)
        .filter(|part| !["", "self"].contains(part))
        .map(Into::into)
        .collect()
}

/// The paths of a `use` declaration, with its braces multiplied out.
fn expand(tree: &str) -> Vec<Path> {
    let (mut paths, mut prefixes) = (Vec::new(), Vec::new());
    for piece in tree.split_inclusive(['{', '}', ',']) {
        let name = piece.trim_end_matches(['{', '}', ',']).split(" as ").next().unwrap();
        if piece.ends_with('{') {
            prefixes.push(name);
        } else if !name.trim().is_empty() {
            paths.push(split(&(prefixes.concat() + name)));
        }
        prefixes.pop_if(|_| piece.ends_with('}'));
    }
    paths
}

impl Crate {
    pub fn read(folder: &str) -> Self {
        let comment = Regex::new("//.*").unwrap();
        let declaration = Regex::new(r"\buse ([^;]+);").unwrap();
        let (mut code, mut uses) = (BTreeMap::new(), BTreeMap::new());
        for file in files(folder, "rs") {
            let name = file.strip_prefix(folder).unwrap().with_extension("");
            let parts = name.iter().map(|part| part.to_str().unwrap().to_owned());
            let path: Path =
                parts.filter(|part| !["mod", "lib", "main"].contains(&&**part)).collect();
            let source = fs::read_to_string(root().join(&file)).unwrap();
            let source = comment.replace_all(source.split("#[cfg(test)]").next().unwrap(), "");
            let declared = declaration.captures_iter(&source).flat_map(|it| expand(&it[1]));
            uses.insert(path.clone(), declared.collect());
            code.insert(path, source.into_owned());
        }
        Self { code, uses }
    }

    /// The module that defines what `from` calls `path`, if this crate does.
    fn resolve(&self, from: &Path, path: &[String]) -> Option<Path> {
        let child = |module: &Path, name: &String| [module.clone(), vec![name.clone()]].concat();
        let mut module = from.clone();
        for (index, name) in path.iter().enumerate() {
            match name.as_str() {
                "crate" => module.clear(),
                "super" => _ = module.pop(),
                _ if self.code.contains_key(&child(&module, name)) => module.push(name.clone()),
                _ if index == 0 => return None,
                _ => {
                    let exported = self.uses[&module].iter().find(|it| it.last() == Some(name));
                    return exported.and_then(|it| self.resolve(&module, it)).or(Some(module));
                }
            }
        }
        Some(module)
    }

    pub fn imports(&self) -> Graph {
        let spelt_out = Regex::new(r"[^\w:{](\w+(?:::\w+)+)(::\{)?").unwrap();
        let imports_of = |(module, code): (&Path, &String)| {
            let inline = spelt_out.captures_iter(code).filter(|it| it.get(2).is_none());
            let paths = inline.map(|it| split(&it[1])).chain(self.uses[module].iter().cloned());
            let imported = paths.filter_map(|path| self.resolve(module, &path));
            (module.clone(), imported.filter(|it| it != module).collect())
        };
        Graph(self.code.iter().map(imports_of).collect())
    }
}

pub struct Graph(pub BTreeMap<Path, BTreeSet<Path>>);

impl Graph {
    /// The modules that `start` imports, directly or not.
    fn reach<'a>(&'a self, start: &'a Path) -> BTreeSet<&'a Path> {
        let (mut seen, mut pending) = (BTreeSet::new(), vec![start]);
        while let Some(module) = pending.pop() {
            pending.extend(self.0[module].iter().filter(|&next| seen.insert(next)));
        }
        seen
    }

    /// The groups of modules in which each leads to every other.
    pub fn circles(&self) -> BTreeSet<Vec<&Path>> {
        let reach: BTreeMap<_, _> = self.0.keys().map(|it| (it, self.reach(it))).collect();
        let circle = |module| {
            reach[module].iter().copied().filter(|it| reach[it].contains(module)).collect()
        };
        self.0.keys().map(circle).filter(|circle: &Vec<_>| !circle.is_empty()).collect()
    }
}
