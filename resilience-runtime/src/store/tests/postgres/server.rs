//! A PostgreSQL server of the test's own on a free loopback port, and a PgBouncer to put before it.
//!
//! The end-to-end tests include this file too, so it uses only `std` and `tempfile`.

#![allow(dead_code, reason = "each binary that includes it uses a part")]

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt as _, chown};
use std::os::unix::process::CommandExt as _;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::time::Duration;

use tempfile::TempDir;

/// Neither program runs as root.
const NOBODY: u32 = 65534;

static PROGRAMS: LazyLock<PathBuf> = LazyLock::new(|| {
    let debian =
        fs::read_dir("/usr/lib/postgresql").into_iter().flatten().map(|entry| entry.unwrap().path().join("bin"));
    let initdb = find("initdb", debian).canonicalize().unwrap();
    initdb.parent().unwrap().to_owned()
});

/// An empty cluster, kept beside the test binary, since copying it takes a fraction of what `initdb` does.
static TEMPLATE: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Folder::new();
    let version = run(folder.command("initdb").arg("--version")).replace(|c: char| !c.is_ascii_digit(), "");
    let template = std::env::current_exe().unwrap().with_file_name(format!("postgres-{version}-{}", folder.owner()));
    if !template.exists() {
        run(folder
            .command("initdb")
            .args("-A trust -U app --no-sync --no-locale -E UTF8 --wal-segsize=1 data".split(' ')));
        let staged = tempfile::tempdir_in(template.parent().unwrap()).unwrap();
        run(Command::new("cp").arg("-Rp").arg(folder.file("data")).arg(staged.path()));
        // Another process may have been quicker.
        _ = fs::rename(staged.path().join("data"), &template);
    }
    template
});

fn find(program: &str, usual: impl Iterator<Item = PathBuf>) -> PathBuf {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let found = std::env::split_paths(&path).chain(usual).map(|folder| folder.join(program)).find(|it| it.exists());
    found.unwrap_or_else(|| panic!("{program} on PATH"))
}

fn run(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

fn signal(name: &str, processes: &str) -> bool {
    Command::new("sh").args(["-c", &format!("kill -{name} {processes}")]).output().unwrap().status.success()
}

/// It belongs to the user that the servers run as.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        if folder.owner() == 0 {
            chown(&folder.0, Some(NOBODY), Some(NOBODY)).unwrap();
        }
        folder
    }

    fn owner(&self) -> u32 {
        self.0.path().metadata().unwrap().uid()
    }

    fn file(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(PROGRAMS.join(program));
        if self.owner() == NOBODY {
            command.uid(NOBODY).gid(NOBODY);
        }
        command.current_dir(&self.0).env_clear().env("LC_ALL", "C").stdin(Stdio::null());
        command
    }

    /// `None` if the program exits before its log says `ready`.
    fn launch(&self, command: &mut Command, ready: &str) -> Option<Child> {
        let log = self.file("log");
        let mut process = command.stderr(fs::File::create(&log).unwrap()).spawn().unwrap();
        while process.try_wait().unwrap().is_none() {
            if fs::read_to_string(&log).unwrap().contains(ready) {
                return Some(process);
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        None
    }

    /// Another test may take a port before the program does.
    fn on_a_free_port(&self, launch: impl Fn(u16) -> Option<Child>) -> (u16, Child) {
        let started = (0..5).find_map(|_| {
            let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
            launch(port).map(|process| (port, process))
        });
        started.unwrap_or_else(|| panic!("no start: {:?}", fs::read_to_string(self.file("log"))))
    }

    fn postgres(&self, options: &str, port: u16) -> Option<Child> {
        let fixed = format!("-D data -h 127.0.0.1 -p {port} -c fsync=off -c shared_buffers=8MB");
        let mut command = self.command("postgres");
        command.args(fixed.split(' ')).arg("-k").arg(self.0.path()).args(options.split_whitespace());
        self.launch(&mut command, "ready to accept")
    }
}

pub(crate) struct Server {
    /// For the superuser `app`, who needs no password.
    pub(crate) url: String,
    pub(crate) port: u16,
    options: String,
    process: Child,
    /// The ids of its processes, while they are frozen.
    frozen: Option<String>,
    folder: Folder,
}

impl Server {
    pub(crate) fn start() -> Self {
        Self::with("")
    }

    pub(crate) fn with(options: &str) -> Self {
        Self::prepared(options, "")
    }

    /// `script` runs first, in the data folder.
    pub(crate) fn prepared(options: &str, script: &str) -> Self {
        let folder = Folder::new();
        run(Command::new("cp").arg("-Rp").arg(&*TEMPLATE).arg(folder.file("data")));
        let path = std::env::var_os("PATH").unwrap_or_default();
        run(folder.command("/bin/sh").args(["-ec", script]).env("PATH", path).current_dir(folder.file("data")));
        Self::start_in(folder, options)
    }

    /// An asynchronous one, once it is streaming.
    pub(crate) fn standby(&self, has_slot: bool) -> Self {
        let folder = Folder::new();
        let options = if has_slot { "-D data -R -N -c fast -C -S second" } else { "-D data -R -N -c fast" };
        run(folder.command("pg_basebackup").args(["-d", &self.url]).args(options.split(' ')));
        let standby = Self::start_in(folder, "");
        self.wait_for("SELECT count(replay_lsn) FROM pg_stat_replication WHERE state = 'streaming'", "1");
        standby
    }

    fn start_in(folder: Folder, options: &str) -> Self {
        let (port, process) = folder.on_a_free_port(|port| folder.postgres(options, port));
        let url = format!("postgres://app@127.0.0.1:{port}/postgres");
        Self { url, port, options: options.to_owned(), process, frozen: None, folder }
    }

    /// The server's socket is in the folder itself, and its data in `data`.
    pub(crate) fn file(&self, name: &str) -> String {
        self.folder.file(name).display().to_string()
    }

    pub(crate) fn sql(&self, sql: &str) -> String {
        run(self.folder.command("psql").args(["-XAtq", "-d", &self.url, "-c", sql]))
    }

    pub(crate) fn wait_for(&self, sql: &str, expected: &str) {
        let is_there = |_| {
            std::thread::sleep(Duration::from_millis(50));
            self.sql(sql) == expected
        };
        assert!((0..400).any(is_there), "{sql} gives {}", self.sql(sql));
    }

    /// With no checkpoint, so the next start recovers from the log.
    pub(crate) fn crash(&mut self) {
        self.thaw();
        if self.process.try_wait().unwrap().is_none() {
            signal("QUIT", &self.process.id().to_string());
            self.process.wait().unwrap();
        }
    }

    pub(crate) fn revive(&mut self) {
        self.process = self.folder.postgres(&self.options, self.port).expect("postgres to start again");
    }

    /// The process that accepts connections, and those that serve the store or receive the log.
    pub(crate) fn freeze(&mut self) {
        let others = self.sql(
            "SELECT string_agg(pid::text, ' ') FROM pg_stat_activity
             WHERE application_name = 'resilience-runtime' OR backend_type = 'walreceiver'",
        );
        assert!(signal("STOP", self.frozen.insert(format!("{} {others}", self.process.id()))));
    }

    pub(crate) fn thaw(&mut self) {
        if let Some(processes) = self.frozen.take() {
            signal("CONT", &processes);
        }
    }
}

impl AsRef<str> for Server {
    fn as_ref(&self) -> &str {
        &self.url
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.crash();
    }
}

/// In transaction mode, with fewer connections to the server than the store has, which it takes in turn.
pub(crate) struct PgBouncer {
    pub(crate) url: String,
    pub(crate) server: Server,
    process: Child,
    _folder: Folder,
}

impl PgBouncer {
    pub(crate) fn start() -> Self {
        let (server, folder) = (Server::start(), Folder::new());
        let program = find("pgbouncer", [PathBuf::from("/usr/sbin")].into_iter());
        let (port, process) = folder.on_a_free_port(|port| {
            let settings = format!(
                "[databases]\npostgres = host=127.0.0.1 port={} user=app\n[pgbouncer]\nlisten_addr = 127.0.0.1\n\
                 listen_port = {port}\nunix_socket_dir =\nauth_type = any\npool_mode = transaction\n\
                 default_pool_size = 3\nserver_round_robin = 1\n",
                server.port
            );
            fs::write(folder.file("pgbouncer.ini"), settings).unwrap();
            folder.launch(folder.command(&program).arg("pgbouncer.ini"), "process up")
        });
        Self {
            url: format!("postgresql://app@127.0.0.1:{port}/postgres?pgbouncer=true"),
            server,
            process,
            _folder: folder,
        }
    }
}

impl AsRef<str> for PgBouncer {
    fn as_ref(&self) -> &str {
        &self.url
    }
}

impl Drop for PgBouncer {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}
