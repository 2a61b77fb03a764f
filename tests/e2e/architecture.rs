//! Holds the runtime's imports against the layers that `docs/architecture.md` lists.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

fn source_folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("resilience-runtime/src")
}

/// The code of a module and its submodules without comments and tests, each with its depth below the module.
fn code(module: &Path, depth: usize) -> Vec<(usize, String)> {
    if module.file_stem().unwrap() == "tests" {
        return Vec::new();
    }
    let mut files = Vec::new();
    for file in [module.with_extension("rs"), module.join("mod.rs")] {
        let text = fs::read_to_string(file).unwrap_or_default();
        let lines = text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
        files.push((depth, lines.filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n")));
    }
    files.extend(submodules(module).iter().flat_map(|name| code(&module.join(name), depth + 1)));
    files
}

fn submodules(folder: &Path) -> BTreeSet<String> {
    let paths = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    let modules = paths.filter(|path| path.is_dir() || path.extension().is_some_and(|extension| extension == "rs"));
    let names = modules.map(|path| path.file_stem().unwrap().to_str().unwrap().to_owned());
    names.filter(|name| !["mod", "lib", "tests"].contains(&name.as_str())).collect()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// The names that directly follow `prefix`: `a` in `PREFIXa::b`, and `a` and `c` in `PREFIX{a::b, c}`.
fn names_after<'a>(text: &'a str, prefix: &str) -> Vec<&'a str> {
    let starts = text.match_indices(prefix).filter(|(at, _)| !text[..*at].ends_with(':'));
    let paths = starts.map(|(at, _)| &text[at + prefix.len()..]).flat_map(|rest| match rest.strip_prefix('{') {
        Some(group) => group.split(';').next().unwrap().split(',').collect(),
        None => vec![rest],
    });
    paths.filter_map(|path| words(path).next()).collect()
}

#[test]
fn each_module_imports_only_from_the_layers_below_its_own() {
    let page = include_str!("../../docs/architecture.md");
    let table = page.split("## Layers of the runtime").nth(1).unwrap().split("\n## ").next().unwrap();
    let rows = table.lines().filter(|line| line.starts_with("| `")).map(|line| line.split('|').nth(1).unwrap());
    let layers: BTreeMap<_, _> =
        rows.enumerate().flat_map(|(at, row)| words(row).map(move |name| (name, at))).collect();
    assert_eq!(layers.keys().map(|name| (*name).to_owned()).collect::<BTreeSet<_>>(), submodules(&source_folder()));
    let mut upward = BTreeSet::new();
    for (module, layer) in &layers {
        for (_, text) in code(&source_folder().join(module), 0) {
            let imported = names_after(&text, "crate::").into_iter().filter(|name| name != module);
            let wrong = imported.filter(|name| layers.get(name).is_some_and(|other| other <= layer));
            upward.extend(wrong.map(|name| format!("{module} imports {name}")));
        }
    }
    assert!(upward.is_empty(), "{upward:#?}");
}

#[test]
fn the_parts_of_the_driver_and_of_the_guards_import_each_other_in_no_circle() {
    for parent in ["driver", "guard"] {
        let folder = source_folder().join(parent);
        let (parts, root) = (submodules(&folder), fs::read_to_string(folder.join("mod.rs")).unwrap());
        // A name that the parent passes on stands for the part that defines it.
        let mut imports = BTreeMap::new();
        for part in &parts {
            let used: &mut BTreeSet<_> = imports.entry(part).or_default();
            for (depth, text) in code(&folder.join(part), 1) {
                let prefixes = ["super::".repeat(depth), format!("crate::{parent}::")];
                for name in prefixes.iter().flat_map(|prefix| names_after(&text, prefix)) {
                    used.extend(
                        parts.iter().find(|other| {
                            *other == name || names_after(&root, &format!("use {other}::")).contains(&name)
                        }),
                    );
                }
            }
            used.remove(part);
        }
        // Taking away the parts that import none of the rest leaves only circles.
        while let Some((&leaf, _)) = imports.iter().find(|(_, used)| !used.iter().any(|it| imports.contains_key(it))) {
            imports.remove(leaf);
        }
        assert!(imports.is_empty(), "{parent}: {imports:#?}");
    }
}
