//! An application with a real git dependency that has a `resilience.toml` of its own. The sources are in `dependency/`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use resilience_runtime::testing::{FakeModel, Reply};
use serde_json::Value;

const PROJECT: &str = env!("CARGO_MANIFEST_DIR");

#[tokio::test(flavor = "multi_thread")]
async fn the_application_decides_where_a_dependencys_prompts_go() {
    let application = build_application();
    let [authors, own] = ["the author's", "the application's"].map(|text| FakeModel::new([Reply::text(text)]));
    let servers = (authors.listen().await.unwrap(), own.listen().await.unwrap());
    let addresses = [("OLLAMA_HOST", servers.0.base_url()), ("HOSTED_VLLM_API_BASE", servers.1.base_url())];
    let says = |way: &str, variables: &[(&str, &str)], expected: &str| {
        let mut command = Command::new(&application);
        let said = run(command.arg(way).env_clear().envs(addresses.clone()).envs(variables.iter().copied()));
        assert!(said.contains(expected), "{way}: {said}");
    };

    says("own function", &[], "the application's\n");
    says("no client", &[], "config: `dishes::name_a_dish` comes from a dependency");
    says("its own client", &[], "config: `load_config!()` was called in a dependency");
    says("its own model", &[], "`allowed_providers` forbids (set in resilience.toml)");
    assert_eq!(own.hits(), 1);

    let file = folder().join("application/resilience.toml");
    says("installed", &[], "the application's\n");
    says("scoped", &[], "the application's\n");
    says("no client", &[("RESILIENCE_MODEL", "vllm/applications")], "the application's\n");
    says("no client", &[("RESILIENCE_CONFIG", file.to_str().unwrap())], "the application's\n");
    assert_eq!((authors.hits(), own.hits()), (0, 5));
    for request in &own.requests()[1..] {
        let body = request.json();
        assert_eq!((&body["model"], &body["temperature"]), (&"applications".into(), &0.25.into()), "{body}");
    }
}

fn folder() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("git-dependency")
}

fn build_application() -> PathBuf {
    let repository = commit_library();
    // Offline, Cargo clones nothing, not even from a folder. This package needs no registry, so it can be fetched
    // online without a network, which leaves the repository in Cargo's cache.
    write("fetch/Cargo.toml", &format!("{}[workspace]\n[dependencies]\nempty = {repository}", package("fetch")));
    write("fetch/src/lib.rs", "");
    _ = fs::remove_file(folder().join("fetch/Cargo.lock"));
    run(cargo("fetch").arg("fetch").env("CARGO_NET_OFFLINE", "false"));

    // With the project's dependencies, profile and lock file, its target directory holds most of what is needed.
    let project = fs::read_to_string(Path::new(PROJECT).join("Cargo.toml")).unwrap();
    let table = |name: &str| project.split_once(&format!("\n[{name}]")).unwrap().1.split("\n[").next().unwrap();
    let shared =
        table("workspace.dependencies").replace("path = \"", &format!("path = \"{}/", PROJECT.replace('\\', "/")));
    let manifest = format!(
        "{}[workspace.dependencies]{shared}\n[dependencies]\ndishes = {repository}{}{}\n[profile.dev]{}\n\
         [patch.crates-io]\nresilience-runtime.path = {}",
        package("git-dependency-application"),
        table("dependencies"),
        table("dev-dependencies"),
        table("profile.dev"),
        Value::from(format!("{PROJECT}/resilience-runtime")),
    );
    write("application/Cargo.toml", &manifest);
    write("application/Cargo.lock", &fs::read_to_string(Path::new(PROJECT).join("Cargo.lock")).unwrap());
    write("application/src/main.rs", include_str!("dependency/application.rs"));
    write("application/resilience.toml", include_str!("dependency/application.toml"));
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap();
    run(cargo("application").args(["build", "--offline", "--target-dir"]).arg(target));
    target.join("debug/git-dependency-application")
}

/// Gives the table that depends on it. The commit is the same on each run, so Cargo builds and keeps it once.
fn commit_library() -> String {
    let repository = folder().join("dishes");
    _ = fs::remove_dir_all(&repository);
    write("dishes/Cargo.toml", &format!("{}[dependencies]\nresilience-runtime = \"*\"", package("dishes")));
    write("dishes/src/lib.rs", include_str!("dependency/library.rs"));
    write("dishes/resilience.toml", include_str!("dependency/library.toml"));
    write("dishes/empty/Cargo.toml", &package("empty"));
    write("dishes/empty/src/lib.rs", "");
    let git = |arguments: &[&str]| {
        let mut command = Command::new("git");
        command.current_dir(&repository).env_clear().envs(std::env::vars_os().filter(|(name, _)| name == "PATH"));
        command.envs(["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"].map(|name| (name, "2026-01-01T00:00:00Z")));
        run(command.args(["-c", "user.name=Test", "-c", "user.email=test@example.com"]).args(arguments))
    };
    git(&["init"]);
    git(&["add", "."]);
    git(&["commit", "--message", "Add the library"]);
    let url = reqwest::Url::from_file_path(&repository).unwrap();
    format!("{{ git = \"{url}\", rev = \"{}\" }}", git(&["rev-parse", "HEAD"]).trim())
}

fn package(name: &str) -> String {
    format!("[package]\nname = \"{name}\"\nedition = \"2024\"\n")
}

fn cargo(package: &str) -> Command {
    let mut command = Command::new(env!("CARGO"));
    command.current_dir(folder().join(package));
    command
}

fn write(path: &str, text: &str) {
    let path = folder().join(path);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    if !fs::read_to_string(&path).is_ok_and(|earlier| earlier == text) {
        fs::write(path, text).unwrap();
    }
}

fn run(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}
