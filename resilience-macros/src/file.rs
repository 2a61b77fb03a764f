//! Finds, reads and embeds the `resilience.toml` files of the crate being compiled.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::{env, fs, io};

use proc_macro2::{Span, TokenStream};
use quote::quote;
use resilience_policy::{Config, Rules, read_file};
use toml::de::DeTable;

use crate::errors::Errors;

const FILE_NAME: &str = "resilience.toml";

#[derive(Default)]
pub(crate) struct Files {
    nearest: Option<File>,
    /// The workspace root's file, when it is not the nearest.
    root: Option<File>,
    /// The crate is a git or registry dependency of the one being built.
    in_dependency: bool,
}

struct File {
    /// Its path from the workspace's root, for messages.
    name: String,
    /// `None` when the file could not be read, so that `include_str!` does not report that again.
    path: Option<String>,
    config: Rc<Result<Config, Vec<String>>>,
}

impl Files {
    pub(crate) fn find() -> Self {
        let Some(package) = env::var_os("CARGO_MANIFEST_DIR").map(PathBuf::from) else { return Self::default() };
        // `cargo install` downloads the application too, and marks it as the primary package.
        let in_dependency = env::var_os("CARGO_PRIMARY_PACKAGE").is_none() && download_of(&package).is_some();
        Self { in_dependency, ..Self::of_package(&package) }
    }

    fn of_package(package: &Path) -> Self {
        let root = workspace_root(package);
        let within = package.ancestors().take_while(|folder| folder.starts_with(&root) || *folder == package);
        let mut found = within.filter(|folder| *folder != root).filter_map(|folder| File::read(folder, &root));
        match (found.next(), File::read(&root, &root)) {
            (None, nearest) => Self { nearest, ..Self::default() },
            (nearest, root) => Self { nearest, root, ..Self::default() },
        }
    }

    /// Reports the files' own mistakes, and says whether they are sound.
    pub(crate) fn check(&self, span: Span, errors: &mut Errors) -> bool {
        let mistakes = self.nearest.iter().chain(&self.root).filter_map(|file| (*file.config).as_ref().err());
        mistakes.flatten().map(|message| errors.push(syn::Error::new(span, message))).count() == 0
    }

    pub(crate) fn config(&self) -> Option<&Config> {
        (*self.nearest.as_ref()?.config).as_ref().ok()
    }

    pub(crate) fn root_rules(&self) -> Option<&Rules> {
        (*self.root.as_ref()?.config).as_ref().ok().map(|config| &config.rules)
    }

    /// An `Embedded`. Through `include_str!`, Cargo checks the crate again whenever one of the files changes.
    pub(crate) fn embed(&self, private: &TokenStream) -> TokenStream {
        let [nearest, root] = [&self.nearest, &self.root].map(|file| match file {
            Some(File { name, path: Some(path), .. }) => quote! {
                ::core::option::Option::Some(#private::EmbeddedFile { name: #name, text: ::core::include_str!(#path) })
            },
            _ => quote!(::core::option::Option::None),
        });
        let in_dependency = self.in_dependency;
        quote!(#private::Embedded { nearest: #nearest, root: #root, in_dependency: #in_dependency })
    }
}

pub(crate) fn expand(runtime: &TokenStream) -> TokenStream {
    let (files, mut errors) = (Files::find(), Errors::default());
    files.check(Span::call_site(), &mut errors);
    let embedded = files.embed(&quote!(#runtime::__private));
    quote!({ #errors #embedded })
}

impl File {
    fn read(folder: &Path, root: &Path) -> Option<Self> {
        thread_local!(static CONFIGS: Memo<Result<Config, Vec<String>>> = Memo::default());
        let path = folder.join(FILE_NAME);
        let shown = path.strip_prefix(root).unwrap_or(&path).display().to_string();
        let unusable = |why: &str| {
            Some(Self { name: shown.clone(), path: None, config: Rc::new(Err(vec![format!("{shown}: {why}")])) })
        };
        match (read_file(&path), path.to_str()) {
            (Err(error), _) if error.kind() == io::ErrorKind::NotFound => None,
            (Err(error), _) => unusable(&format!("cannot be read: {error}")),
            (Ok(_), None) => unusable("cannot be embedded, since its path is not valid Unicode"),
            (Ok(text), Some(absolute)) => {
                let config = CONFIGS.with(|memo| memo.get(&path, text, |text| Config::parse(text, &shown)));
                Some(Self { name: shown, path: Some(absolute.to_owned()), config })
            }
        }
    }
}

/// The git checkout, registry package or vendored copy that holds the package, if Cargo fetched it.
fn download_of(package: &Path) -> Option<&Path> {
    if package.join(".cargo-checksum.json").exists() {
        return Some(package);
    }
    // Some project templates carry a stray `.cargo-ok`, so the folder must also lie where Cargo puts downloads.
    package.ancestors().find(|folder| {
        let cache = folder.ancestors().nth(2);
        cache.is_some_and(|cache| cache.ends_with("git/checkouts") || cache.ends_with("registry/src"))
            && folder.join(".cargo-ok").exists()
    })
}

/// The folder that Cargo takes for the package's workspace: its own, when it is in none.
fn workspace_root(package: &Path) -> PathBuf {
    // A packaged crate stands alone, even while `cargo package` verifies it under some workspace's `target`.
    if package.join("Cargo.toml.orig").exists() {
        return package.to_owned();
    }
    // Cargo's home may lie inside the application's workspace, which is not the download's.
    let download = download_of(package);
    let mut folders = package.ancestors().take_while(|folder| download.is_none_or(|top| folder.starts_with(top)));
    let root = folders.find_map(|folder| {
        let manifest = Manifest::read(folder)?;
        match &manifest.points_to {
            Some(root) => fs::canonicalize(folder.join(root)).ok(),
            None => (manifest.is_workspace && !manifest.excludes(folder, package)).then(|| folder.to_owned()),
        }
    });
    root.unwrap_or_else(|| package.to_owned())
}

/// What a `Cargo.toml` says about workspaces.
#[derive(Default)]
struct Manifest {
    is_workspace: bool,
    points_to: Option<String>,
    members: Vec<String>,
    exclude: Vec<String>,
}

impl Manifest {
    fn read(folder: &Path) -> Option<Rc<Self>> {
        thread_local!(static MANIFESTS: Memo<Manifest> = Memo::default());
        let path = folder.join("Cargo.toml");
        let text = fs::read_to_string(&path).ok()?;
        Some(MANIFESTS.with(|memo| memo.get(&path, text, Self::parse)))
    }

    fn parse(text: &str) -> Self {
        let Ok(document) = DeTable::parse(text) else { return Self::default() };
        let value = |table: &str, key: &str| Some(document.get_ref().get(table)?.get_ref().get(key)?.get_ref());
        let paths = |key: &str| {
            let items = value("workspace", key).and_then(|list| list.as_array()).into_iter().flatten();
            items.filter_map(|item| item.get_ref().as_str()).map(str::to_owned).collect()
        };
        Self {
            is_workspace: document.get_ref().contains_key("workspace"),
            points_to: value("package", "workspace").and_then(|root| root.as_str()).map(str::to_owned),
            members: paths("members"),
            exclude: paths("exclude"),
        }
    }

    fn excludes(&self, root: &Path, package: &Path) -> bool {
        let covers = |paths: &[String]| paths.iter().any(|path| package.starts_with(root.join(path)));
        covers(&self.exclude) && !covers(&self.members)
    }
}

/// The last parse of each file. It is checked against the content, since an editor keeps one macro process running.
struct Memo<T>(RefCell<HashMap<PathBuf, (String, Rc<T>)>>);

impl<T> Default for Memo<T> {
    fn default() -> Self {
        Self(RefCell::default())
    }
}

impl<T> Memo<T> {
    fn get(&self, path: &Path, text: String, parse: impl FnOnce(&str) -> T) -> Rc<T> {
        let mut known = self.0.borrow_mut();
        if let Some((_, parsed)) = known.get(path).filter(|(earlier, _)| *earlier == text) {
            return Rc::clone(parsed);
        }
        let parsed = Rc::new(parse(&text));
        known.insert(path.to_owned(), (text, Rc::clone(&parsed)));
        parsed
    }
}

#[cfg(test)]
mod tests;
