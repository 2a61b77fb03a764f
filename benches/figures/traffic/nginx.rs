//! An nginx of the benchmark's own, which offers HTTP/2 and HTTP/1.1 over TLS as a hosted provider does.

use std::fs;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use tempfile::TempDir;
use tokio::net::TcpStream;

use crate::rig::child::Child;
use crate::rig::ms;

pub const AUTHORITY: &str = "authority.crt";

pub struct Nginx {
    pub address: SocketAddr,
    _server: Child,
    _folder: TempDir,
}

/// A folder with an authority, and its certificate for 127.0.0.1. `None` if nginx or openssl is missing.
pub fn certificates() -> Result<Option<TempDir>> {
    if program().is_none() || Command::new("openssl").arg("version").output().is_err() {
        return Ok(None);
    }
    let folder = TempDir::new()?;
    let issue = |name: &str, options: &[&str]| {
        let mut openssl = Command::new("openssl");
        openssl.args(["req", "-x509", "-nodes", "-days", "1", "-newkey", "rsa:2048", "-subj", &format!("/CN={name}")]);
        openssl.args(["-keyout", &format!("{name}.key"), "-out", &format!("{name}.crt")]).args(options);
        let output = openssl.current_dir(&folder).output()?;
        ensure!(output.status.success(), "openssl failed: {}", String::from_utf8_lossy(&output.stderr));
        Ok(())
    };
    issue("authority", &[])?;
    let extensions = ["-addext", "basicConstraints=critical,CA:FALSE", "-addext", "subjectAltName=IP:127.0.0.1"];
    issue("provider", &[["-CA", AUTHORITY, "-CAkey", "authority.key"], extensions].concat())?;
    Ok(Some(folder))
}

fn program() -> Option<&'static str> {
    ["nginx", "/usr/sbin/nginx"].into_iter().find(|program| Command::new(program).arg("-v").output().is_ok())
}

impl Nginx {
    pub async fn start(certificates: &Path, upstream: &str, directives: &str) -> Result<Self> {
        let (folder, address) = (TempDir::new()?, TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?);
        let certificates = certificates.display();
        let scratch =
            ["client_body", "proxy", "fastcgi", "scgi", "uwsgi"].map(|kind| format!("{kind}_temp_path {kind};"));
        let scratch = scratch.concat();
        let settings = format!(
            r#"master_process off;
            daemon off;
            pid pid;
            events {{ worker_connections 1024; }}
            http {{
                {scratch}
                access_log off;
                ssl_certificate "{certificates}/provider.crt";
                ssl_certificate_key "{certificates}/provider.key";
                proxy_buffering off;
                proxy_http_version 1.1;
                {directives}
                server {{ listen {address} ssl http2; location / {{ proxy_pass {upstream}; }} }}
            }}"#
        );
        fs::write(folder.path().join("settings"), settings)?;
        let mut command = Command::new(program().context("nginx is gone")?);
        let server = Child::start(command.args(["-e", "errors", "-c", "settings", "-p"]).arg(folder.path()))?;
        for _ in 0..500 {
            if TcpStream::connect(address).await.is_ok() {
                return Ok(Self { address, _server: server, _folder: folder });
            }
            tokio::time::sleep(ms(10)).await;
        }
        bail!("nginx did not start: {}", fs::read_to_string(folder.path().join("errors"))?)
    }
}
