use std::fs;
use std::path::Path;

use super::{Files, download_of};

const PACKAGE: &str = "[package]\nname = \"app\"\n";

fn tree(files: &[(&str, &str)]) -> tempfile::TempDir {
    let top = tempfile::tempdir().unwrap();
    for (path, text) in files {
        let path = top.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    top
}

/// The `default` of the nearest file, and the `max_attempts` of the root's.
fn found(package: &Path) -> (Option<String>, Option<u32>) {
    let files = Files::of_package(package);
    (files.config().and_then(|config| config.default.clone()), files.root_rules().and_then(|rules| rules.max_attempts))
}

const ROOT_FILE: &str = "default = \"openai/root\"\n[rules]\nmax_attempts = 7\n";

#[test]
fn the_nearest_file_wins_and_the_root_keeps_its_rules() {
    let top = tree(&[
        ("Cargo.toml", "[workspace]"),
        ("resilience.toml", ROOT_FILE),
        ("team/resilience.toml", "default = \"openai/team\""),
        ("team/app/Cargo.toml", PACKAGE),
        ("other/Cargo.toml", PACKAGE),
    ]);
    assert_eq!(found(&top.path().join("team/app")), (Some("openai/team".into()), Some(7)));
    assert_eq!(found(&top.path().join("other")), (Some("openai/root".into()), None));
}

#[test]
fn a_file_above_the_workspace_or_a_lone_package_is_not_read() {
    let top = tree(&[
        ("resilience.toml", ROOT_FILE),
        ("lone/Cargo.toml", PACKAGE),
        ("space/Cargo.toml", "[workspace.package]\nedition = \"2024\""),
        ("space/app/Cargo.toml", PACKAGE),
    ]);
    assert_eq!(found(&top.path().join("lone")), (None, None));
    assert_eq!(found(&top.path().join("space/app")), (None, None));
}

#[test]
fn excluded_and_packaged_crates_stand_alone() {
    let top = tree(&[
        ("Cargo.toml", "[workspace]\nexclude = [\"vendor\"]"),
        ("resilience.toml", ROOT_FILE),
        ("vendor/app/Cargo.toml", PACKAGE),
        ("target/package/app/Cargo.toml", PACKAGE),
        ("target/package/app/Cargo.toml.orig", PACKAGE),
    ]);
    assert_eq!(found(&top.path().join("vendor/app")), (None, None));
    assert_eq!(found(&top.path().join("target/package/app")), (None, None));
}

#[test]
fn a_member_outside_its_workspace_folder_uses_the_root_file() {
    let top = tree(&[
        ("root/Cargo.toml", "[workspace]\nmembers = [\"../app\"]"),
        ("root/resilience.toml", ROOT_FILE),
        ("app/Cargo.toml", "[package]\nworkspace = \"../root\""),
    ]);
    assert_eq!(found(&top.path().join("app")), (Some("openai/root".into()), None));
}

#[test]
fn an_edit_is_seen_by_the_same_process() {
    let top = tree(&[("Cargo.toml", PACKAGE), ("resilience.toml", ROOT_FILE)]);
    assert_eq!(found(top.path()).0.as_deref(), Some("openai/root"));
    fs::write(top.path().join("resilience.toml"), "default = \"openai/edited\"").unwrap();
    assert_eq!(found(top.path()).0.as_deref(), Some("openai/edited"));
}

#[test]
fn downloads_are_told_from_the_applications_own_packages_and_stand_apart_from_its_workspace() {
    let top = tree(&[
        ("Cargo.toml", "[workspace]"),
        ("resilience.toml", ROOT_FILE),
        (".cargo-ok", ""),
        ("home/git/checkouts/lib-1f/9a/.cargo-ok", ""),
        ("home/registry/src/index-2e/lib-1.0.0/.cargo-ok", ""),
        ("vendor/lib/.cargo-checksum.json", "{}"),
    ]);
    for package in ["home/git/checkouts/lib-1f/9a/crates/lib", "home/registry/src/index-2e/lib-1.0.0", "vendor/lib"] {
        assert!(download_of(&top.path().join(package)).is_some(), "{package}");
        assert_eq!(found(&top.path().join(package)), (None, None), "{package}");
    }
    for package in ["app", "registry/src/crates/app"] {
        assert_eq!(download_of(&top.path().join(package)), None, "{package}");
    }
}
