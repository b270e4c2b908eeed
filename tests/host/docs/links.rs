//! Relative links. One that is named for an item, such as [`Type::item`](file.rs), must also find
//! that item defined in its file.

use burrow_tests::root;
use pulldown_cmark::{Event, Parser, Tag, TagEnd};
use regex::Regex;

use crate::{Page, manual};

/// The anchors that GitHub gives the page's headings.
fn anchors(page: &Page) -> Vec<String> {
    let (mut anchors, mut heading) = (Vec::new(), String::new());
    for event in Parser::new(&page.text) {
        match event {
            Event::Start(Tag::Heading { .. }) => heading.clear(),
            Event::Text(text) | Event::Code(text) => heading.push_str(&text),
            Event::End(TagEnd::Heading(_)) => {
                let words = heading.to_lowercase().replace(' ', "-");
                anchors
                    .push(words.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), ""));
            }
            _ => {}
        }
    }
    anchors
}

fn leads_somewhere(page: &Page, link: &str, url: &str) -> bool {
    let (path, anchor) = url.split_once('#').unwrap_or((url, ""));
    let target = if path.is_empty() { page.file.clone() } else { page.file.with_file_name(path) };
    if !root().join(&target).exists() {
        return false;
    }
    let named_item = Regex::new(r"^\[`(?:\w+::)*(\w+)!?`\]").unwrap().captures(link);
    if let Some(item) = named_item.filter(|_| path.ends_with(".rs")) {
        let definition = Regex::new(&format!(r"\b(fn|struct|enum|type) {}\b", &item[1])).unwrap();
        return definition.is_match(&Page::read(target).text);
    }
    anchor.is_empty() || anchors(&Page::read(target)).iter().any(|found| found == anchor)
}

#[test]
fn every_link_leads_somewhere() {
    let (mut count, mut broken) = (0, Vec::new());
    for page in manual() {
        for (event, span) in Parser::new(&page.text).into_offset_iter() {
            if let Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) = event
                && !dest_url.contains("://")
            {
                count += 1;
                let link = &page.text[span.clone()];
                if !leads_somewhere(&page, link, &dest_url) {
                    broken.push(format!("{}: {link}", page.place(span.start)));
                }
            }
        }
    }
    assert!(count > 0 && broken.is_empty(), "\n{}", broken.join("\n"));
}

#[test]
fn the_readme_lists_every_page() {
    let readme = manual().next().unwrap();
    for page in manual().skip(1) {
        let cell = format!("]({}) |", page.file.display());
        assert!(readme.text.contains(&cell), "{} is not in the table", page.file.display());
    }
}
