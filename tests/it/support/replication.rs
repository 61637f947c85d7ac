//! Replicas, and a sentinel that can promote one.

use std::fs;

use super::{Server, wait_until};

impl Server {
    /// A replica that has copied `primary`, which must have no password.
    pub fn replica_of(primary: &Self) -> Self {
        // A run waits for a replica to hear from its primary.
        primary.exec("CONFIG SET repl-diskless-sync no\nCONFIG SET repl-ping-replica-period 1");
        let replica = Self::start_with(&["--replicaof", "127.0.0.1", &primary.port().to_string()]);
        replica.wait_for_sync();
        replica
    }

    pub fn wait_for_sync(&self) {
        wait_until("the replica to sync", || self.info().contains("master_link_status:up"));
    }

    pub fn info(&self) -> String {
        self.query(&["INFO"])
    }
}

/// A primary and its replica, watched by one sentinel under the name `main`.
pub struct Watched {
    pub primary: Server,
    pub replica: Server,
    pub sentinel: Server,
}

impl Watched {
    /// `settings` are more lines for the sentinel's file.
    pub fn start(settings: &str) -> Self {
        let primary = Server::start();
        let replica = Server::replica_of(&primary);
        let sentinel = Server::launch(|port, folder| {
            let (file, watched) = (folder.join("sentinel.conf"), primary.port());
            let lines = format!("port {port}\nbind 127.0.0.1\nsentinel monitor main 127.0.0.1 {watched} 1\n{settings}");
            fs::write(&file, lines).unwrap();
            vec![file.to_str().unwrap().into(), "--sentinel".into()]
        });
        Self { primary, replica, sentinel }
    }

    /// Returns once the sentinel names the replica. The old primary still takes writes for a while.
    pub fn fail_over(&self) {
        let failover = || redis::cmd("SENTINEL").arg(&["FAILOVER", "main"]).exec(&mut self.sentinel.connection());
        wait_until("the sentinel to know the replica", || failover().is_ok());
        let named = || self.sentinel.query::<(String, u16)>(&["SENTINEL", "GET-MASTER-ADDR-BY-NAME", "main"]);
        wait_until("the failover", || named().1 == self.replica.port());
    }
}
