//! `burrow lab start`: derives a student's kernel from the shipped one.

use std::{fs, ops::Range, path::Path};

use anyhow::{Context, Result, bail};
use syn::{Block, ImplItem, Item, Type, spanned::Spanned};

use super::catalog::{Blank, Lab, MANIFEST, SOURCE, Started};
use crate::{new, scaffold, shell, sources};

const HANDOUT: &str = "README.md";
/// The end of every handout.
const HOW_TO_WORK: &str = include_str!("../../bundle/labs/how-to-work.md");
const LINTS: &str = "[lints.rust]\n";
const ALLOW_UNUSED: &str = r#"# Some code is unused until the lab's functions are written.
dead_code = "allow"
unused_imports = "allow"
unused_variables = "allow"
"#;

pub fn start(lab: &Lab, folder: &Path) -> Result<()> {
    scaffold::create(folder, |stage| {
        write_solved(lab, stage)?;
        edit(&stage.join(HANDOUT), |text| Ok(text + "\n" + HOW_TO_WORK))?;
        edit(&stage.join(MANIFEST), |text| Ok(Started::stamp() + &text))?;
        sources::unpack("examples", &stage.join("examples"))?;
        sources::unpack("licences", stage)?;
        new::write_tool_settings(stage)?;
        for blank in &lab.blanks {
            edit(&stage.join(SOURCE).join(&blank.file), |text| empty(text, blank))
                .with_context(|| format!("cannot empty {}", blank.file.display()))?;
        }
        Ok(())
    })?;
    eprintln!(
        "burrow: started {}\nRead {}. To see your points, run: burrow lab grade {}",
        lab.heading(),
        folder.join(HANDOUT).display(),
        shell::join([folder]),
    );
    Ok(())
}

/// Writes all that a lab's tests need, with the kernel still whole.
pub fn write_solved(lab: &Lab, folder: &Path) -> Result<()> {
    sources::unpack(&format!("labs/{}", lab.name), folder)?;
    sources::unpack("kernel", &folder.join("kernel"))?;
    let allow_unused = |text: String| Ok(text.replace(LINTS, &[LINTS, ALLOW_UNUSED].concat()));
    edit(&folder.join("kernel/Cargo.toml"), allow_unused)
}

fn edit(path: &Path, change: impl FnOnce(String) -> Result<String>) -> Result<()> {
    Ok(fs::write(path, change(fs::read_to_string(path)?)?)?)
}

/// Replaces one function's body, and leaves every other byte of `source` as it is.
fn empty(mut source: String, blank: &Blank) -> Result<String> {
    let (body, indent) = find_body(&source, &blank.function)?;
    let todo = format!("todo!({:?})", blank.function);
    let placeholder = blank.placeholder.as_ref().unwrap_or(&todo);
    let lines = ["// LAB: your code here."].into_iter().chain(placeholder.lines());
    let lines: String = lines.map(|line| format!("{:indent$}    {line}\n", "")).collect();
    source.replace_range(body, &format!("{{\n{lines}{:indent$}}}", ""));
    Ok(source)
}

/// Where the body of `wanted` is, braces included, and how far the function is indented.
fn find_body(source: &str, wanted: &str) -> Result<(Range<usize>, usize)> {
    let file = syn::parse_file(source)?;
    let found: Vec<_> =
        file.items.iter().flat_map(functions).filter(|(name, _)| name == wanted).collect();
    let [(_, body)] = found[..] else {
        bail!("{} functions are called {wanted}", found.len());
    };
    Ok((body.span().byte_range(), body.brace_token.span.close().start().column))
}

/// The functions that `item` defines, with their names as a lab gives them.
fn functions(item: &Item) -> Vec<(String, &Block)> {
    match item {
        Item::Fn(function) => vec![(function.sig.ident.to_string(), &function.block)],
        Item::Impl(block) => {
            let Type::Path(path) = &*block.self_ty else { return Vec::new() };
            let owner = &path.path.segments.last().expect("a path has a segment").ident;
            let methods = block.items.iter().filter_map(|item| match item {
                ImplItem::Fn(method) => Some(method),
                _ => None,
            });
            methods
                .map(|method| (format!("{owner}::{}", method.sig.ident), &method.block))
                .collect()
        }
        _ => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SOURCE: &str = "/// Für {.\nfn pop() -> char { '}' }\n\
                          impl<T> Ring<T> {\n    fn pop() {\n        secret(\"}\");\n    }\n}\n";

    fn emptied(function: &str, placeholder: Option<&str>) -> Result<String> {
        let (function, placeholder) = (function.into(), placeholder.map(Into::into));
        empty(SOURCE.into(), &Blank { file: "".into(), function, placeholder })
    }

    #[test]
    fn only_the_named_body_changes() {
        let blank = |body| format!("// LAB: your code here.\n{body}");
        let with = |body| SOURCE.replace("secret(\"}\");\n", &blank(body));
        assert_eq!(emptied("Ring::pop", None).unwrap(), with("        todo!(\"Ring::pop\")\n"));
        assert_eq!(emptied("Ring::pop", Some("")).unwrap(), with(""));
    }

    #[test]
    fn a_function_that_was_renamed_is_an_error() {
        let error = emptied("Queue::pop", None).unwrap_err();
        assert_eq!(error.to_string(), "0 functions are called Queue::pop");
    }
}
