//! Clients that fall silent.

use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;
use std::process::Command;
use std::time::Duration;

use crate::support::{Feed, Job, Server, day};

const FIGURES: &str = "/api/jobs/app/figures";

fn sends(feed: &Feed, text: &str) -> TcpStream {
    let mut stream = TcpStream::connect(feed.url.trim_start_matches("http://")).unwrap();
    stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    stream.write_all(text.as_bytes()).unwrap();
    stream
}

fn asks(feed: &Feed, path: &str) -> TcpStream {
    sends(feed, &format!("GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n"))
}

/// Reads no further, and so stalls a long reply.
fn status(stream: &mut TcpStream) -> String {
    let mut line = [0; 12];
    stream.read_exact(&mut line).unwrap();
    String::from_utf8_lossy(&line[9..]).into()
}

#[track_caller]
fn read_until_closed(mut stream: TcpStream) -> Vec<u8> {
    let mut bytes = Vec::new();
    let ended = stream.read_to_end(&mut bytes).map_err(|error| error.kind());
    assert!(matches!(ended, Ok(_) | Err(ErrorKind::ConnectionReset)), "{ended:?}");
    bytes
}

/// One real day of 51 segments, copied over `days` earlier ones. Forty are far more than a socket buffers.
fn many_figures(days: usize) -> (Server, Job) {
    let segments: String = (0..50).map(|nth| format!("s{nth} = \"s\"\n")).collect();
    let (server, job) = Job::over(&[&[1]], &format!("[segments]\n{segments}"));
    server.set_bits("s", [1]);
    job.run_through("2025-01-01").success();
    job.edit("2025-01-01", "2024-01-01");
    let earlier = day("2024-01-01").iter_days().take(days);
    server.exec(&String::from_iter(
        earlier.map(|day| format!("COPY bitcohort:{{app}}:2025-01-01 bitcohort:{{app}}:{day}\n")),
    ));
    (server, job)
}

#[test]
fn idle_and_half_sent_connections_are_closed() {
    let (_server, job) = Job::over(&[&[1]], "");
    let feed = Feed::start(job.command("serve", &[]).env("BITCOHORT_CLIENT_TIMEOUT_MS", "1000"));
    let (silent, half_sent, idle) = (sends(&feed, ""), sends(&feed, "GET /healthz HT"), asks(&feed, "/healthz"));
    assert_eq!([read_until_closed(silent), read_until_closed(half_sent)], [b""; 2]);
    assert!(read_until_closed(idle).ends_with(b"\r\n\r\nok\n"));
}

#[test]
fn silent_clients_cannot_keep_a_probe_out_whatever_the_limit_on_files() {
    let (_server, job) = Job::over(&[&[1]], "");
    for (files, clients, warning) in [(560, 570, "512 connections are open"), (64, 80, "cannot accept")] {
        let mut limited = Command::new("sh");
        let script = format!("ulimit -n {files} && exec \"$0\" \"$@\"");
        limited.args(["-c", &script, env!("CARGO_BIN_EXE_bitcohort"), "serve", job.path()]);
        let feed = Feed::start(limited.into());
        let mut silent: Vec<_> = (0..clients).map(|_| sends(&feed, "GET /")).collect();
        assert_eq!(status(&mut asks(&feed, "/healthz")), "200");
        read_until_closed(silent.swap_remove(0));
        assert_eq!(feed.program.stderr().matches(warning).count(), 1, "{}", feed.program.stderr());
    }
}

#[test]
fn a_long_reply_is_read_as_it_is_taken_and_broken_off_if_redis_goes() {
    let (mut server, job) = many_figures(300);
    let feed = Feed::serve(&job);
    let mut stalled = asks(&feed, FIGURES);
    assert_eq!(status(&mut stalled), "200");
    server.stop();
    assert!(!read_until_closed(stalled).ends_with(b"\r\n0\r\n\r\n"), "a part passed for the whole");
}

#[test]
fn stalled_readers_are_limited_in_number_and_hold_up_no_small_reply() {
    let (_server, job) = many_figures(60);
    let feed = Feed::serve(&job);
    let first_days = format!("{FIGURES}?to=2024-01-05");
    let expected = job.command("report", &["--format", "json", "--to", "2024-01-05"]).run().success().rows();
    assert!(expected.len() > 4000, "{}", expected.len());
    let mut stalled = Vec::new();
    let refusal = (0..100).find_map(|_| {
        stalled.push(asks(&feed, FIGURES));
        Some(status(stalled.last_mut().unwrap())).filter(|status| status != "200")
    });
    assert_eq!(refusal.as_deref(), Some("503"));
    feed.get(&format!("{FIGURES}?metric=active&period=day&segment=")).ok();
    feed.get("/metrics").ok();
    drop(stalled);
    feed.get_until(&first_days, |reply| reply.status != 503).ok().rows().assert_same(&expected);
}
