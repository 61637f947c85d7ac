use std::time::Duration;

use super::receiver::{Answer, Receiver, SECRET};
use super::*;
use crate::support::{Gate, Outcome, night_after, wait_for};

fn notify(receiver: &Receiver, rest: &str) -> String {
    format!("[notify]\nurl = '{}'\ndashboard = 'https://stats.example/'\n{rest}\n", receiver.url)
}

/// A job of three days, whose every night is a message.
fn small(receiver: &Receiver, rest: &str) -> (Server, Job) {
    Job::over(&[&[1, 2], &[1], &[1, 3]], &notify(receiver, &format!("on = ['digest', 'failure']\n{rest}")))
}

#[test]
fn a_change_is_told_once_and_never_by_a_backfill() {
    let receiver = Receiver::start();
    let product =
        Product::with(|index, user| [30, 35].contains(&index) && country(user) == "BR", &notify(&receiver, ""));
    product.run_through(33);
    product.run_through(34);
    product.job.command("run", &["--now", &night_after(date(36)), "--dry-run"]).run().success();
    product.job.backfill_through("2025-02-05", &["--from", "2025-02-03"]).success();
    assert!(receiver.posts().is_empty(), "an old change, quiet nights, a dry run and a backfill are no news");

    // The night of the change itself was missed.
    product.run_through(36);
    let body = receiver.only_body();
    let title = body["text"].as_str().unwrap();
    assert!(title.starts_with("app: DAU fell 2") && title.ends_with("% on Wed 5 Feb (brazil)"), "{body}");
    assert!(body.to_string().contains("brazil accounts for") && body.to_string().contains("<https://stats.example/|"));
    product.run_through(36);
    product.run_through(37);
    assert!(receiver.posts().is_empty());
    product.job.command("changes", &["--date", "2025-02-05", "--send"]).run().success().prints("DAU fell");
    assert_eq!(receiver.only_body()["text"], title);
}

#[test]
fn a_message_that_cannot_be_sent_is_a_warning_and_goes_with_the_next_run() {
    let receiver = Receiver::start();
    let (_server, job) = small(&receiver, "format = 'discord'");
    job.edit(&receiver.url, "${HOOK}");
    let command = |name| job.command(name, &["--now", &night_after(date(2))]).env("BITCOHORT_TIMEOUT_MS", "3000");
    let run = |url: &str| -> Outcome { command("run").env("HOOK", url).run().success().never_shows(SECRET) };
    command("run").run().success().says("HOOK is not set");
    run(SECRET).says("not a URL");
    for (answers, tries, warning) in [
        (&[Answer::Status(500), Answer::Status(502), Answer::Status(503)][..], 3, "503"),
        (&[Answer::Status(404)], 1, "404"),
        (&[Answer::Reason("invalid_blocks")], 1, "400 Bad Request: invalid_blocks at ***"),
        (&[Answer::Status(302)], 1, "302"),
        (&[Answer::Later(3600)], 1, "429"),
        (&[Answer::Silence], 1, "no answer"),
    ] {
        receiver.answer(answers);
        run(&receiver.url).says("no message was sent").says(warning);
        assert_eq!(receiver.posts().len(), tries, "{warning}");
    }
    receiver.answer(&[Answer::Later(1)]);
    run(&receiver.url).says("sent a message");
    let [refused, sent] = &receiver.posts()[..] else { panic!("expected two tries") };
    assert!(sent.at - refused.at >= Duration::from_secs(1));
    assert_eq!(sent.uri, format!("/{SECRET}?wait=true"));
    assert!(sent.body["content"].as_str().unwrap().contains("DAU: 2"), "{}", sent.body);
    run(&receiver.url);
    assert!(receiver.posts().is_empty());

    receiver.answer(&[Answer::Status(404)]);
    command("changes").args(&["--send"]).env("HOOK", &receiver.url).run().exits(1).says("404").never_shows(SECRET);
}

#[test]
fn a_missing_day_and_a_failed_run_are_messages() {
    let receiver = Receiver::start();
    let (mut server, job) = small(&receiver, "format = 'json'");
    job.edit("'digest', ", "");
    job.run_through("2025-01-04").exits(3);
    assert!(receiver.only_body()["failure"].as_str().unwrap().contains("2025-01-04: keys are missing"));
    server.set_bits("active:2025-01-05", [1]);
    job.run_through("2025-01-05").exits(3);
    assert!(receiver.posts().is_empty(), "the same day is still missing");

    job.edit("since = \"2025-01-01\"", "since = \"2025-01-02\"");
    job.run_through("2025-01-05").exits(2);
    job.run_through("2025-01-05").exits(2);
    assert!(receiver.only_body()["text"].as_str().unwrap().contains("exit code 2"));

    server.stop();
    job.command("run", &[]).env("BITCOHORT_RETRY_MS", "0").run().exits(1);
    assert!(receiver.only_body()["text"].as_str().unwrap().contains("exit code 1"));
}

#[test]
fn a_malformed_s3_setting_is_named_in_a_message_and_leaves_no_lease() {
    let (receiver, gate) = (Receiver::start(), Gate::alone());
    let address = gate.address();
    for (name, value, complaint) in [
        ("AWS_ENDPOINT", address.clone(), "must start with https://"),
        ("AWS_ENDPOINT", format!("\"http://{address}\""), "has quotes"),
        ("AWS_ENDPOINT", format!("http://{address} "), "starts or ends with a space"),
        ("AWS_ENDPOINT", format!("http://{address}/a b"), "is not a server's address"),
        ("AWS_ENDPOINT", format!("http://me:hush-hush@{address}"), "cannot hold keys"),
        ("AWS_ENDPOINT", String::new(), "is empty"),
        ("AWS_ENDPOINT_URL_S3", "http://127.0.0.1:99999".into(), "is not a server's address"),
        ("AWS_ACCESS_KEY_ID", "hush-hush\n".into(), "holds a line break"),
        ("AWS_SECRET_ACCESS_KEY", "hush-hush\r".into(), "holds a line break"),
        ("AWS_SESSION_TOKEN", "hush-hush\n".into(), "holds a line break"),
        ("AWS_REGION", "EU (Ireland)".into(), "is not a region's name"),
    ] {
        let (server, job) = small(&receiver, "format = 'json'\n[history]\nurl = 's3://data/app'");
        let run = gate.serving(job.command("run", &["--now", &night_after(date(2))])).env(name, value).run();
        let complaint = format!("{name} {complaint}");
        run.exits(2).says(&complaint).never_shows("hush-hush");
        assert!(server.keys("*lease*").is_empty(), "{complaint}");
        let message = receiver.only_body().to_string();
        assert!(message.contains(&complaint) && !message.contains("hush-hush"), "{message}");
    }
}

#[test]
fn a_divided_run_and_the_scheduler_send_one_message() {
    let receiver = Receiver::start();
    let (_server, job) = small(&receiver, "format = 'json'\n[schedule]\ncron = '0 2 * * *'");
    job.run_through("2025-01-01").success();
    assert_eq!(receiver.only_body()["digest"][0]["value"], 2);
    for part in ["0/2", "1/2"] {
        job.command("run", &["--now", &night_after(date(1)), "--part", part]).run().success();
    }
    assert_eq!(receiver.only_body()["digest"][0]["day"], "2025-01-02");
    let _scheduler = job.command("schedule", &["--now", "2025-01-04T01:59:59Z"]).spawn();
    assert_eq!(wait_for("a message", || receiver.posts().pop()).body["digest"][0]["day"], "2025-01-03");
}

#[test]
fn slips_in_the_table_are_named() {
    for (table, complaint) in [
        ("format = 'slack'", "notify.url is required"),
        ("url = 'hooks.example/s3cr3t-hook'", "must start with https://"),
        ("url = '${HOOK}'\nformat = 'slak'", "did you mean \"slack\""),
        ("url = '${HOOK}'\non = ['changes']", "did you mean \"change\""),
        ("url = '${HOOK}'\ndashboard = 'https://a.example/|x>'", "notify.dashboard"),
    ] {
        let job = Job::from_text(&format!(
            "name = 'a'\nsince = 2025-01-01\n[source]\nurl = '${{UNSET}}'\nkey = 'a:{{date}}'\n[notify]\n{table}"
        ));
        job.command("changes", &[]).run().exits(2).says(complaint).never_shows(SECRET);
    }
}
