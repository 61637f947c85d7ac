//! A webhook on loopback.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use axum::http::{StatusCode, Uri};
use serde_json::Value;

pub const SECRET: &str = "s3cr3t-hook";

#[derive(Clone, Copy)]
pub enum Answer {
    Status(u16),
    /// 429, with these seconds to wait.
    Later(u32),
    /// 400, with this reason and the address that was asked for.
    Reason(&'static str),
    Silence,
}

pub struct Post {
    pub uri: String,
    pub body: Value,
    pub at: Instant,
}

pub struct Receiver {
    pub url: String,
    answers: Arc<Mutex<VecDeque<Answer>>>,
    posts: Arc<Mutex<Vec<Post>>>,
    runtime: tokio::runtime::Runtime,
}

impl Receiver {
    pub fn start() -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}/{SECRET}", listener.local_addr().unwrap());
        let receiver = Self { url, answers: Arc::default(), posts: Arc::default(), runtime };
        let (answers, posts) = (receiver.answers.clone(), receiver.posts.clone());
        let take = move |uri: Uri, axum::Json(body): axum::Json<Value>| {
            posts.lock().unwrap().push(Post { uri: uri.to_string(), body, at: Instant::now() });
            let answer = answers.lock().unwrap().pop_front().unwrap_or(Answer::Status(200));
            async move {
                let (status, seconds) = match answer {
                    Answer::Status(status) => (status, None),
                    Answer::Later(seconds) => (429, Some([("retry-after", seconds.to_string())])),
                    Answer::Reason(_) => (400, None),
                    Answer::Silence => std::future::pending().await,
                };
                let body =
                    if let Answer::Reason(reason) = answer { format!("{reason}\nat {uri}") } else { String::new() };
                (StatusCode::from_u16(status).unwrap(), seconds, body)
            }
        };
        let router = axum::Router::new().fallback(axum::routing::post(take));
        receiver.runtime.spawn(axum::serve(listener, router).into_future());
        receiver
    }

    /// The next answers. After them it answers 200.
    pub fn answer(&self, answers: &[Answer]) {
        *self.answers.lock().unwrap() = answers.iter().copied().collect();
    }

    /// Those that came since the last call.
    pub fn posts(&self) -> Vec<Post> {
        std::mem::take(&mut self.posts.lock().unwrap())
    }

    #[track_caller]
    pub fn only_body(&self) -> Value {
        let mut bodies: Vec<_> = self.posts().into_iter().map(|post| post.body).collect();
        assert_eq!(bodies.len(), 1, "{bodies:?}");
        bodies.remove(0)
    }
}
