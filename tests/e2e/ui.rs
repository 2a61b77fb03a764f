//! The text of every compile error. To accept a change, run with `TRYBUILD=overwrite` and read the diff.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use serde_json::Value;

#[test]
fn each_mistake_is_one_error_on_its_token() {
    trybuild::TestCases::new().compile_fail("tests/ui/*.rs");
}

/// The cases that need a `resilience.toml`, which trybuild cannot give them.
#[test]
fn functions_are_checked_against_the_files_of_their_workspace() {
    let workspace = Workspace::lay_out();
    let as_windows_saves_it = "\u{feff}[models.own]\r\nprovider = \"ollama\"\r\nname = \"llama3.2\"\r\n";
    workspace.write("renamed/resilience.toml", as_windows_saves_it);

    let messages = workspace.check();
    assert_eq!(rendered(&messages, "renamed"), "");
    for member in FAULTY {
        let (expected, actual) = (sources().join(member).join("lib.stderr"), rendered(&messages, member));
        if env::var("TRYBUILD").is_ok_and(|mode| mode == "overwrite") {
            fs::write(&expected, &actual).unwrap();
        }
        assert!(fs::read_to_string(expected).unwrap() == actual, "the errors of `{member}` are now:\n{actual}");
    }

    workspace.write("renamed/resilience.toml", &as_windows_saves_it.replace("models.own", "models.owl"));
    let after_edit = rendered(&workspace.check(), "renamed");
    assert!(after_edit.contains("did you mean `owl`?"), "an edit to the file alone checks again:\n{after_edit}");
}

const PROJECT: &str = env!("CARGO_MANIFEST_DIR");
const FAULTY: [&str; 3] = ["faulty_file", "names", "rules"];

fn sources() -> PathBuf {
    Path::new(PROJECT).join("tests/ui/workspace")
}

struct Workspace(PathBuf);

impl Workspace {
    fn lay_out() -> Self {
        let workspace = Self(Path::new(env!("CARGO_TARGET_TMPDIR")).join("ui-workspace"));
        let members = format!("members = [\"renamed\", \"{}\"]", FAULTY.join("\", \""));
        // With the project's profile and lock file, its target directory already holds most of what is needed.
        workspace
            .write("Cargo.toml", &format!("[workspace]\nresolver = \"3\"\n{members}\n[profile.dev]\ndebug = false"));
        workspace.write("Cargo.lock", &fs::read_to_string(Path::new(PROJECT).join("Cargo.lock")).unwrap());
        workspace.copy("resilience.toml");
        workspace.add("renamed", "2021", "llm");
        for member in FAULTY {
            workspace.add(member, "2024", "resilience-runtime");
        }
        workspace.copy("faulty_file/resilience.toml");
        workspace.copy("rules/resilience.toml");
        workspace
    }

    fn add(&self, member: &str, edition: &str, runtime_name: &str) {
        let runtime = Value::from(format!("{PROJECT}/resilience-runtime"));
        let manifest = format!(
            "[package]\nname = \"{member}\"\nedition = \"{edition}\"\n[lib]\npath = \"lib.rs\"\n\
             [dependencies]\n{runtime_name} = {{ package = \"resilience-runtime\", path = {runtime} }}"
        );
        self.write(&format!("{member}/Cargo.toml"), &manifest);
        self.copy(&format!("{member}/lib.rs"));
    }

    fn copy(&self, path: &str) {
        self.write(path, &fs::read_to_string(sources().join(path)).unwrap());
    }

    fn write(&self, path: &str, text: &str) {
        let path = self.0.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    /// Cargo's messages, once it has got as far as the members.
    fn check(&self) -> Vec<Value> {
        let output = Command::new(env!("CARGO"))
            .args(["check", "--workspace", "--offline", "--keep-going", "--message-format=json", "--target-dir"])
            .arg(Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap())
            .current_dir(&self.0)
            .output()
            .unwrap();
        let lines = String::from_utf8_lossy(&output.stdout);
        let messages: Vec<Value> = lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        let reached = messages.iter().any(|message| message["target"]["name"] == "renamed");
        assert!(reached, "{}", String::from_utf8_lossy(&output.stderr));
        messages
    }
}

fn rendered(messages: &[Value], member: &str) -> String {
    let own = messages.iter().filter(|message| message["target"]["name"] == member).map(|message| &message["message"]);
    let placed = own.filter(|message| message["spans"].as_array().is_some_and(|spans| !spans.is_empty()));
    placed.filter_map(|message| message["rendered"].as_str()).collect()
}
