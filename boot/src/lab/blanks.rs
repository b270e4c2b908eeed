//! Takes the answers out of a source file, and leaves every other byte as it is.

use std::ops::Range;

use anyhow::{Result, bail};
use syn::{Block, ImplItem, Item, Type, Visibility, spanned::Spanned};

use super::catalog::Blank;

/// Removes the fields of the public types, and the types, constants and functions that are private. The
/// student then designs those.
pub fn outline(mut source: String) -> Result<String> {
    let is_private = |visibility: &Visibility| matches!(visibility, Visibility::Inherited);
    let mut cuts = Vec::new();
    for item in &syn::parse_file(&source)?.items {
        let visibility = match item {
            Item::Const(it) => &it.vis,
            Item::Fn(it) => &it.vis,
            Item::Type(it) => &it.vis,
            Item::Struct(it) => &it.vis,
            Item::Impl(block) if block.trait_.is_none() => {
                let is_helper =
                    |it: &&ImplItem| matches!(it, ImplItem::Fn(it) if is_private(&it.vis));
                cuts.extend(block.items.iter().filter(is_helper).map(|it| (it.span(), "")));
                continue;
            }
            _ => continue,
        };
        if is_private(visibility) {
            cuts.push((item.span(), ""));
        } else if let Item::Struct(it) = item
            && it.fields.iter().all(|field| is_private(&field.vis))
        {
            cuts.push((it.fields.span(), " {\n    // LAB: your fields here.\n}"));
        }
    }
    for (span, text) in cuts.into_iter().rev() {
        let Range { start, end } = span.byte_range();
        source.replace_range(source[..start].trim_end().len()..end, text);
    }
    Ok(source)
}

/// Replaces one function's body.
pub fn empty(mut source: String, blank: &Blank) -> Result<String> {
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
    fn an_outline_keeps_only_what_is_public() {
        let source = "use a::B;\n\n/// How.\nconst N: u8 = 1;\n\npub struct Line {\n    /// How.\n    b: B,\n}\n\n\
                      impl Line {\n    pub fn pop() {}\n\n    fn help() {}\n}\n";
        let expected = "use a::B;\n\npub struct Line {\n    // LAB: your fields here.\n}\n\n\
                        impl Line {\n    pub fn pop() {}\n}\n";
        assert_eq!(outline(source.into()).unwrap(), expected);
    }

    #[test]
    fn a_function_that_was_renamed_is_an_error() {
        let error = emptied("Queue::pop", None).unwrap_err();
        assert_eq!(error.to_string(), "0 functions are called Queue::pop");
    }
}
