//! Keeps the manual whole: each page is compiled and indexed, its links lead somewhere, and its settings are valid.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use resilience_policy::{Config, ERROR_KINDS};

/// A Markdown file, split at its fences.
struct Page {
    path: PathBuf,
    prose: String,
    blocks: Vec<Block>,
}

struct Block {
    /// What follows the opening fence, such as `rust,no_run`.
    tags: String,
    code: String,
}

impl Page {
    fn read(path: PathBuf) -> Self {
        let (mut prose, mut blocks, mut open) = (String::new(), Vec::new(), None::<Block>);
        for line in fs::read_to_string(&path).unwrap().lines() {
            match (line.trim_start().strip_prefix("```"), &mut open) {
                (Some(tags), None) => open = Some(Block { tags: tags.to_owned(), code: String::new() }),
                (Some(_), Some(_)) => blocks.extend(open.take()),
                (None, Some(block)) => block.code.extend([line, "\n"]),
                (None, None) => prose.extend([line, "\n"]),
            }
        }
        assert!(open.is_none(), "{} leaves a block open", path.display());
        Self { path, prose, blocks }
    }

    fn name(&self) -> String {
        self.path.strip_prefix(root()).unwrap().to_str().unwrap().replace('\\', "/")
    }

    /// The targets of its relative links, each as a path and an anchor, of which one may be empty.
    fn links(&self) -> impl Iterator<Item = (&str, &str)> {
        let outside_code = self.prose.split('`').step_by(2);
        let targets = outside_code.flat_map(|text| text.split("](").skip(1)).filter_map(|rest| rest.split(')').next());
        targets.filter(|target| !target.contains("://")).map(|target| target.split_once('#').unwrap_or((target, "")))
    }

    fn resolve(&self, link: &str) -> Option<PathBuf> {
        if link.is_empty() { Some(self.path.clone()) } else { self.path.parent()?.join(link).canonicalize().ok() }
    }

    /// Headings become anchors as they do on GitHub.
    fn has_anchor(&self, anchor: &str) -> bool {
        self.prose.lines().filter(|line| line.starts_with('#')).any(|heading| {
            let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
            words.chars().filter(|c| c.is_alphanumeric() || "-_".contains(*c)).eq(anchor.chars())
        })
    }
}

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).canonicalize().unwrap()
}

fn page(name: &str) -> Page {
    Page::read(root().join(name))
}

fn pages_in(folder: &Path) -> Vec<Page> {
    let mut pages = Vec::new();
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            pages.extend(pages_in(&path));
        } else if path.extension().is_some_and(|extension| extension == "md") {
            pages.push(Page::read(path));
        }
    }
    pages
}

fn manual() -> Vec<Page> {
    pages_in(&root().join("docs")).into_iter().chain([page("README.md")]).collect()
}

#[test]
fn every_page_is_listed_for_compiling() {
    let list = include_str!("../../src/lib.rs");
    let names = manual().into_iter().map(|page| page.name());
    let missing: Vec<_> = names.filter(|name| !list.contains(&format!("= \"../{name}\","))).collect();
    assert!(missing.is_empty(), "add these to src/lib.rs: {missing:#?}");
}

#[test]
fn no_example_escapes_the_compiler() {
    let mut escaped = Vec::new();
    for page in manual() {
        for Block { tags, code } in &page.blocks {
            // Outside a test harness the compiler drops a test function without checking it.
            let is_dropped =
                (code.contains("#[tokio::test") || code.contains("#[test]")) && !tags.contains("test_harness");
            if tags.contains("ignore") || is_dropped {
                escaped.push(format!("{}: {}", page.name(), code.lines().next().unwrap_or_default()));
            }
        }
    }
    assert!(escaped.is_empty(), "remove `ignore`, or add `test_harness` to a test: {escaped:#?}");
}

#[test]
fn every_page_is_in_the_index() {
    let index = page("docs/README.md");
    let listed: BTreeSet<_> = index.links().filter_map(|(link, _)| index.resolve(link)).collect();
    let pages = pages_in(&root().join("docs")).into_iter().filter(|page| page.path != index.path);
    let missing: Vec<_> = pages.filter(|page| !listed.contains(&page.path)).map(|page| page.name()).collect();
    assert!(missing.is_empty(), "add these to docs/README.md: {missing:#?}");
}

#[test]
fn every_relative_link_leads_to_a_file_and_a_heading() {
    let pages: Vec<_> = manual().into_iter().chain(["CHANGELOG.md", "fuzz/README.md"].map(page)).collect();
    let mut broken = Vec::new();
    for page in &pages {
        for (link, anchor) in page.links() {
            let has_anchor = |path| pages.iter().any(|target| target.path == path && target.has_anchor(anchor));
            if !page.resolve(link).is_some_and(|path| anchor.is_empty() || has_anchor(path)) {
                broken.push(format!("{}: {link}#{anchor}", page.name()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

/// A block of another file says so in its first line, as in `# Cargo.toml`.
#[test]
fn every_toml_example_is_a_valid_settings_file() {
    let is_another_file =
        |line: &str| line.starts_with('#') && line.ends_with(".toml") && !line.ends_with("resilience.toml");
    let mut mistakes = Vec::new();
    for page in manual() {
        for Block { code, .. } in page.blocks.iter().filter(|block| block.tags == "toml") {
            if !code.lines().next().is_some_and(is_another_file) {
                mistakes.extend(Config::parse(code, &format!("a block of {}", page.name())).err());
            }
        }
    }
    assert!(mistakes.is_empty(), "{mistakes:#?}");
}

#[test]
fn every_kind_of_error_is_explained() {
    let errors = page("docs/errors.md").prose;
    let missing: Vec<_> = ERROR_KINDS.iter().filter(|kind| !errors.contains(&format!("\n| `{kind}` |"))).collect();
    assert!(missing.is_empty(), "add these to docs/errors.md: {missing:?}");
}
