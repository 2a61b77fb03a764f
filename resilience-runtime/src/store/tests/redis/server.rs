//! A `redis-server` of the test's own, on a free loopback port.
//!
//! The end-to-end tests and the benchmarks include this file too, so it uses only `std` and `tempfile`.

#![allow(dead_code, reason = "each binary that includes it uses a part")]

use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use tempfile::TempDir;

pub(crate) struct Server {
    pub(crate) url: String,
    pub(crate) port: u16,
    options: String,
    process: Child,
    folder: TempDir,
}

impl Server {
    pub(crate) fn start() -> Self {
        Self::with("")
    }

    pub(crate) fn with(options: &str) -> Self {
        Self::start_in(tempfile::tempdir().unwrap(), format!("--port PORT {options}"))
    }

    /// With a new certificate for 127.0.0.1, which is the file `cert.pem`.
    pub(crate) fn with_tls() -> Self {
        Self::with_tls_for("IP:127.0.0.1")
    }

    pub(crate) fn with_tls_for(name: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let request = format!(
            "req -x509 -newkey rsa:2048 -nodes -days 1 -keyout key.pem -out cert.pem -subj /CN=test \
                       -addext subjectAltName={name} -addext basicConstraints=critical,CA:FALSE"
        );
        let made = Command::new("openssl").args(request.split(' ')).current_dir(&folder).output().unwrap();
        assert!(made.status.success(), "{made:?}");
        let options = "--port 0 --tls-port PORT --tls-cert-file cert.pem --tls-key-file key.pem --tls-auth-clients no";
        Self::start_in(folder, options.to_owned())
    }

    /// `settings` are the lines of its file.
    pub(crate) fn sentinel(settings: &str) -> Self {
        Self::sentinel_with(settings, "--port PORT")
    }

    pub(crate) fn sentinel_with(settings: &str, options: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("sentinel.conf"), settings).unwrap();
        Self::start_in(folder, format!("sentinel.conf --sentinel {options}"))
    }

    fn start_in(folder: TempDir, options: String) -> Self {
        // Another test may take the port before the server does, and a cluster's node also needs the one 10,000 up.
        let started = (0..20).find_map(|_| {
            let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
            launch(folder.path(), &options, port).map(|process| (port, process))
        });
        let (port, process) = started.expect("redis-server to start");
        Self { url: format!("redis://127.0.0.1:{port}"), port, options, process, folder }
    }

    pub(crate) fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// What `redis-cli` prints. The words of `command` are its arguments, and `""` is an empty one.
    pub(crate) fn cli(&self, command: &str) -> String {
        let words = command.split_whitespace().map(|word| if word == r#""""# { "" } else { word });
        let output = Command::new("redis-cli").args(["-p", &self.port.to_string()]).args(words).output();
        String::from_utf8(output.expect("redis-cli on PATH").stdout).unwrap().trim().to_owned()
    }

    pub(crate) fn kill(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }

    pub(crate) fn revive(&mut self) {
        self.process = launch(self.folder.path(), &self.options, self.port).expect("redis-server to start again");
    }

    pub(crate) fn signal(&self, name: &str) {
        let sent = Command::new("sh").args(["-c", &format!("kill -{name} {}", self.process.id())]).status();
        assert!(sent.unwrap().success());
    }
}

/// `None` if the server exits instead of listening.
fn launch(folder: &Path, options: &str, port: u16) -> Option<Child> {
    let log = folder.join("log");
    let mut process = Command::new("redis-server")
        .args(options.replace("PORT", &port.to_string()).split_whitespace())
        .args(["--bind", "127.0.0.1", "--save", ""])
        .current_dir(folder)
        .stdin(Stdio::null())
        .stdout(std::fs::File::create(&log).unwrap())
        .spawn()
        .expect("redis-server on PATH");
    while process.try_wait().unwrap().is_none() {
        let text = std::fs::read_to_string(&log).unwrap();
        if text.contains("Ready to accept connections") || text.contains("Sentinel ID is") {
            return Some(process);
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    None
}

impl AsRef<str> for Server {
    fn as_ref(&self) -> &str {
        &self.url
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
    }
}
