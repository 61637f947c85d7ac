//! Accepts connections, and closes those that would crowd others out.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use http_body_util::BodyExt;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::TokioIo;
use hyper_util::server::graceful::GracefulShutdown;
use hyper_util::service::TowerToHyperService;
use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;

/// Half of the usual limit on open files. The rest is for Redis, and for runs in the same process.
const MOST_CONNECTIONS: usize = 512;
/// For a request's head, and for what of a reply the socket has yet to take.
const BUFFER_BYTES: usize = 128 << 10;
const SWEEP: Duration = Duration::from_millis(250);
const BETWEEN_WARNINGS: Duration = Duration::from_secs(60);
/// How long replies under way may take after a shutdown.
const DRAIN: Duration = Duration::from_secs(5);

/// Since when a connection has waited for its client to finish a request or to take more of a reply.
/// `None` while it is the feed that works.
type Waiting = Arc<Mutex<Option<Instant>>>;

struct Connection {
    task: JoinHandle<()>,
    waiting: Waiting,
}

struct Connections {
    router: Router,
    open: Vec<Connection>,
    graceful: GracefulShutdown,
    last_warning: Option<Instant>,
}

/// Serves until `shutdown` completes, and then lets replies under way finish.
pub async fn serve(socket: TcpListener, router: Router, patience: Duration, shutdown: impl Future<Output = ()>) {
    let mut connections =
        Connections { router, open: Vec::new(), graceful: GracefulShutdown::new(), last_warning: None };
    tokio::select! {
        () = connections.accept(&socket, patience) => {}
        () = shutdown => {}
    }
    drop(socket);
    _ = tokio::time::timeout(DRAIN, connections.graceful.shutdown()).await;
}

impl Connections {
    async fn accept(&mut self, socket: &TcpListener, patience: Duration) {
        let mut sweeps = tokio::time::interval(SWEEP);
        loop {
            tokio::select! {
                _ = sweeps.tick() => self.close_overdue(patience),
                accepted = socket.accept() => match accepted {
                    Ok((stream, _)) => {
                        self.open.retain(|connection| !connection.task.is_finished());
                        while self.open.len() >= MOST_CONNECTIONS {
                            self.make_room(&format!("{MOST_CONNECTIONS} connections are open")).await;
                        }
                        self.start(stream);
                    }
                    Err(error) if error.kind() == std::io::ErrorKind::ConnectionAborted => {}
                    // Most often the process has no file to spare.
                    Err(error) => self.make_room(&format!("cannot accept a connection: {error}")).await,
                },
            }
        }
    }

    fn start(&mut self, stream: TcpStream) {
        // Without it the end of a streamed reply waits for an acknowledgement.
        _ = stream.set_nodelay(true);
        let waiting = Waiting::new(Some(Instant::now()).into());
        let (router, noted) = (TowerToHyperService::new(self.router.clone()), waiting.clone());
        let service = service_fn(move |request| {
            *noted.lock() = None;
            let (reply, waiting) = (router.call(request), noted.clone());
            async move {
                let reply = reply.await?;
                *waiting.lock() = Some(Instant::now());
                // A piece is asked for only when the client has made room for it.
                let taken = move |piece| {
                    *waiting.lock() = Some(Instant::now());
                    piece
                };
                Ok::<_, Infallible>(reply.map(|body| body.map_frame(taken)))
            }
        });
        let served = http1::Builder::new().max_buf_size(BUFFER_BYTES).serve_connection(TokioIo::new(stream), service);
        let served = self.graceful.watch(served);
        self.open.push(Connection { task: tokio::spawn(async { _ = served.await }), waiting });
    }

    fn close_overdue(&mut self, patience: Duration) {
        let is_overdue = |open: &&Connection| open.waiting.lock().is_some_and(|since| since.elapsed() > patience);
        self.open.iter().filter(is_overdue).for_each(|connection| connection.task.abort());
        self.open.retain(|connection| !connection.task.is_finished());
    }

    /// Closes the connection that has waited longest, so that silent clients cannot keep a probe out.
    async fn make_room(&mut self, why: &str) {
        if self.last_warning.is_none_or(|last| last.elapsed() > BETWEEN_WARNINGS) {
            tracing::warn!("{why}; closing those that have been silent longest");
            self.last_warning = Some(Instant::now());
        }
        let waiting = self.open.iter().enumerate().filter_map(|(at, open)| Some(((*open.waiting.lock())?, at)));
        match waiting.min() {
            Some((_, at)) => {
                let Connection { task, .. } = self.open.swap_remove(at);
                task.abort();
                _ = task.await;
            }
            None => tokio::time::sleep(SWEEP).await,
        }
        self.open.retain(|connection| !connection.task.is_finished());
    }
}
