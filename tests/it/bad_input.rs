//! Bad input gets one clear message and its exit code, and nothing is written but the record of a refused run.

use std::net::TcpListener;

use crate::support::{Job, Outcome, Server, bitcohort};

const PASSWORD: &str = "hunter2-s3cret";

#[track_caller]
fn refused(server: &Server, run: impl FnOnce() -> Outcome) -> Outcome {
    let before = server.keys("*");
    let outcome = run().exits(2);
    assert_eq!(server.keys("*"), before, "{outcome}");
    assert_eq!(outcome.stdout, "");
    outcome
}

/// For a run that got as far as the keys, which `status` and the dashboard must hear of.
#[track_caller]
fn refused_on_record(server: &Server, job: &Job, last_closed: &str) -> Outcome {
    const META: &str = "bitcohort:{app}:meta";
    let mut status = serde_json::Value::Null;
    let outcome = refused(server, || {
        let outcome = job.run_through(last_closed);
        status = job.command("status", &["--format", "json"]).run().success().json();
        server.exec(&format!("HDEL {META} format last_run"));
        outcome
    });
    assert_eq!(status["last_run"]["exit_code"], 2);
    outcome.says(status["last_run"]["error"].as_str().unwrap())
}

fn job_at(url: &str) -> Job {
    Job::from_text(&format!("name = \"app\"\nsince = 2025-01-01\n[source]\nurl = {url:?}\nkey = \"active:{{date}}\""))
}

#[test]
fn a_template_that_matches_nothing_shows_the_keys_that_it_tried() {
    for (key, tried) in [
        ("\"active:{date:%Y%m%d}\"", "active:20250102"),
        ("\"active:{date}:{shard}\"\nshards = 4", "active:2025-01-02:"),
        ("\"active:{date}:{shard}\"", "active:2025-01-02:"),
        ("\"actve:{date}\"\nmissing_day = \"zero\"", "actve:2025-01-02"),
    ] {
        let (server, job) = Job::over(&[&[1], &[1]], "");
        job.edit("\"active:{date}\"", key);
        refused_on_record(&server, &job, "2025-01-02").says(tried);
    }
}

#[test]
fn a_key_that_is_no_bitmap_is_named() {
    let rest = "exclude = \"staff\"\n[metrics.retention]\ncohorts = [\"signup\"]\n\
                [events]\nsignup = \"signup:{date}\"\n[segments]\npaid = \"paid\"";
    for key in ["active:2025-01-02", "staff", "signup:2025-01-01", "paid"] {
        for (write, found) in [("SADD", "set"), ("RPUSH", "list"), ("PFADD", "HyperLogLog")] {
            let (server, job) = Job::over(&[&[1], &[1], &[1]], rest);
            server.exec(&format!("DEL {key}\n{write} {key} 1"));
            refused_on_record(&server, &job, "2025-01-03").says(key).says(found);
        }
    }
}

#[test]
fn a_slip_in_the_job_file_is_shown_with_its_line_and_the_nearest_name() {
    for (rest, line, nearest) in [
        ("missing_dya = \"zero\"", "line 6", "missing_day"),
        ("missing_day = \"zeros\"", "line 6", "\"zero\""),
        ("[metrics]\nperiods = [\"weeks\"]", "line 7", "\"week\""),
        ("[metrics.retention]\ncohorts = [\"nwe\"]", "line 7", "\"new\""),
    ] {
        let (server, job) = Job::over(&[&[1]], rest);
        refused(&server, || job.run_through("2025-01-01")).says("job.toml").says(line).says(nearest);
    }
    let job = Job::from_text("");
    let absent = job.folder().join("absent.toml");
    bitcohort(&["run", absent.to_str().unwrap()]).run().exits(2).says("absent.toml");
}

#[test]
fn bad_arguments_are_refused() {
    let (server, job) = Job::over(&[&[1], &[1], &[1]], "");
    for (command, arguments, cause) in [
        ("run", &["--now", "2140-01-01T00:00:00Z"][..], "future"),
        ("run", &["--now", "last night"], "--now"),
        ("backfill", &[], "--from"),
        ("backfill", &["--from", "01/02/2025"], "year first"),
        ("backfill", &["--from", "2025-01-03", "--to", "2025-01-02"], "2025-01-03"),
        ("report", &["--from", "2025-01-03", "--to", "2025-01-02"], "2025-01-03"),
        ("report", &["--metric", "retension"], "\"retention\""),
        ("report", &["--period", "fortnight"], "7d"),
        ("report", &["--cohort", "nwe"], "\"new\""),
        ("report", &["--segment", "ios"], "--segment"),
    ] {
        refused(&server, || job.command(command, arguments).run()).says(cause);
    }
}

#[test]
fn a_server_that_is_absent_or_silent_fails_the_run() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = silent.local_addr().unwrap().to_string();
    let job = job_at(&format!("redis://:{PASSWORD}@{address}"));
    job.run_through("2025-01-01").exits(1).says(&address).never_shows(PASSWORD);

    let socket = job.folder().join("absent.sock");
    let job = job_at(&format!("unix://{}?pass={PASSWORD}", socket.display()));
    for command in ["run", "report", "status"] {
        job.command(command, &[]).run().exits(1).says("absent.sock").never_shows(PASSWORD);
    }
}

#[test]
fn a_password_is_never_shown() {
    let server = Server::start_with(&["--requirepass", PASSWORD]);
    server.set_bits("active:2025-01-01", [1]);
    let address = format!("127.0.0.1:{}", server.port());
    for (url, code) in [
        (format!("redis://:{PASSWORD}x@{address}"), 2),
        (format!("redis://nobody:{PASSWORD}@{address}"), 2),
        (format!("redis://{address}"), 2),
        (format!("redis://:{PASSWORD}@{address}/not-a-number"), 2),
        (format!("reddis://:{PASSWORD}@{address}"), 2),
        (format!("redis://:{PASSWORD}@{address}"), 0),
    ] {
        let job = job_at("${URL}");
        let now = ["--now", "2025-01-02T12:00:00Z"];
        for (command, arguments) in [("run", &now[..]), ("status", &[]), ("report", &[])] {
            job.command(command, arguments).env("URL", &url).run().exits(code).never_shows(PASSWORD);
        }
        job_at(&url).command("run", &now).args(&["--dry-run"]).run().exits(code).never_shows(PASSWORD);
    }
    let unclosed = Job::from_text(&format!("[source]\nurl = \"redis://:{PASSWORD}@{address}\n"));
    unclosed.command("run", &[]).run().exits(2).says("line 2").never_shows(PASSWORD);
}
