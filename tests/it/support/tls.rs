//! A private certificate authority, and servers with its certificates.

use std::process::Command;

use tempfile::TempDir;

use super::Server;

/// Holds `ca.crt`, and `leaf.crt` with `leaf.key`, which serve 127.0.0.1 as a server or as a client.
pub struct Authority {
    folder: TempDir,
}

impl Authority {
    pub fn new() -> Self {
        Self::naming("IP:127.0.0.1")
    }

    /// The leaf is for this name instead, such as `DNS:localhost`.
    pub fn naming(name: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let leaf = format!("-CA ca.crt -CAkey ca.key -addext subjectAltName={name} -addext basicConstraints=CA:FALSE");
        for (name, more) in [("ca", ""), ("leaf", &leaf)] {
            let arguments = format!(
                "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} \
                 -keyout {name}.key -out {name}.crt {more}"
            );
            let made =
                Command::new("openssl").args(arguments.split_whitespace()).current_dir(&folder).output().unwrap();
            assert!(made.status.success(), "{}", String::from_utf8_lossy(&made.stderr));
        }
        Self { folder }
    }

    pub fn file(&self, name: &str) -> String {
        self.folder.path().join(name).to_str().unwrap().into()
    }

    /// A server and its `rediss://` URL. Its plain port stays open for the test's own use.
    pub fn server(&self, extra: &[&str]) -> (Server, String) {
        let server = Server::launch(|port, _| {
            let [ca, certificate, key] = ["ca.crt", "leaf.crt", "leaf.key"].map(|name| self.file(name));
            let usual = format!("--port {port} --tls-port {} --bind 127.0.0.1", port + 1);
            let files = ["--tls-ca-cert-file", &ca, "--tls-cert-file", &certificate, "--tls-key-file", &key];
            usual.split(' ').chain(files).chain(extra.iter().copied()).map(String::from).collect()
        });
        let (_, port): (String, u16) = server.query(&["CONFIG", "GET", "tls-port"]);
        (server, format!("rediss://127.0.0.1:{port}"))
    }
}
