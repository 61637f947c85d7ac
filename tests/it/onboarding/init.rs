use std::collections::BTreeSet;
use std::process::Command;

use super::{Checked, assert_reports, days_ago, expire, init, recent};
use crate::support::{Activity, Job, Layout, Server};

const RANGE: Layout = Layout::Range { shard_size: 128 };

/// Two weeks that cross a month's end, with days on both sides of 10.
fn spring() -> Activity {
    Activity::random(1, "2025-02-26", 14, 300)
}

fn each_reports(layouts: &[(&str, Layout)]) {
    let (server, activity) = (Server::start(), spring());
    for (key, layout) in layouts {
        server.exec("FLUSHALL");
        activity.write_as(&server, key, *layout);
        assert_reports(&init(&server.url(), &[]).success(), &activity);
    }
}

#[test]
fn layouts_from_public_code_go_to_a_report_with_no_edit() {
    each_reports(&[
        ("dau:%Y%m%d", Layout::Unsharded),
        ("dau:%Y-%m-%d", Layout::Unsharded),
        ("login:%y%m%d", Layout::Unsharded),
        ("trackist_active_%Y-%-m-%-d", Layout::Unsharded),
        ("active:user:%Y%m%d:shard:{shard}", RANGE),
        ("bitmap:active:%Y-%m-%d:acme", Layout::Unsharded),
        ("active:{app}:%Y-%m-%d", Layout::Unsharded),
        ("laravel_database_dau:%Y%m%d", Layout::Unsharded),
        (":1:active:user:%Y%m%d:shard:{shard}", RANGE),
    ]);
}

#[test]
fn other_layouts_do_too() {
    each_reports(&[
        ("%Y%m%d", Layout::Unsharded),
        ("v2/{shard}/seen/%Y/%m/%d", Layout::Modulo { shards: 5 }),
        ("besucher.%d.%m.%Y", Layout::Unsharded),
        ("uv_%m-%d-%Y_part{shard}", RANGE),
        ("活跃:%Y年%-m月%-d日", Layout::Unsharded),
        ("a:{{shard}}:%Y_%m_%d", RANGE),
        ("\"odd\\ [name]* #100%%:%Y%m%d", Layout::Unsharded),
    ]);
}

#[test]
fn hourly_keys_are_one_day() {
    let (server, activity) = (Server::start(), spring());
    for hour in [0, 9, 15, 23] {
        let mut part = activity.clone();
        part.values_mut().for_each(|users| users.retain(|user| user % 24 <= hour && user % 24 + 9 >= hour));
        part.write_as(&server, &format!("play:%Y-%m-%d-{hour:02}"), Layout::Unsharded);
    }
    assert_reports(&init(&server.url(), &[]).success().prints("play:{date:%Y-%m-%d-%H}"), &activity);
}

#[test]
fn java_serialized_keys_are_found_with_or_without_a_glob() {
    let (server, activity) = (Server::start(), spring());
    for (name, bytes) in activity.bitmaps("dau:%Y%m%d:{shard}", RANGE) {
        let key = [b"\xac\xed\x00\x05t\x00", &[name.len() as u8][..], name.as_bytes()].concat();
        redis::cmd("SET").arg(key).arg(bytes).exec(&mut server.connection()).unwrap();
    }
    let printed = init(&server.url(), &[]).success().prints("key_encoding = \"java\"");
    assert_eq!(init(&server.url(), &["--match", "dau:*"]).success().stdout, printed.stdout);
    Checked::run(&assert_reports(&printed, &activity), &["--recount"], 0).finds("ok recount", &["5 days"]);
}

#[test]
fn the_likeliest_family_is_picked_and_what_is_no_bitmap_skipped() {
    let (server, activity) = (Server::start(), spring());
    activity.write_as(&server, "visits:%Y%m%d", Layout::Unsharded);
    for day in activity.keys() {
        server.exec(&format!(
            "PFADD dau:hll:{day} a b\nSADD dau:set:{day} 1\nINCRBY dau:count:{day} 812\nSET dau:json:{day} {{\"n\":1}}
             SETBIT tmp:dau:{day} 1 1\nSETBIT dau:{day}:2025-01-01 1 1\nSETBIT signup:{day} 200 1"
        ));
    }
    let printed = init(&server.url(), &[]).success();
    let printed = printed
        .prints("\nsignup = \"signup:{date:%Y-%m-%d}\"")
        .prints("dau:hll:{date:%Y-%m-%d}\": each holds a HyperLogLog")
        .prints("dau:set:{date:%Y-%m-%d}\": each holds a set")
        .prints("dau:count:{date:%Y-%m-%d}\": each holds a counter")
        .prints("dau:json:{date:%Y-%m-%d}\": each holds text")
        .prints("tmp:dau:{date:%Y-%m-%d}\": scratch keys");
    assert_reports(&printed, &activity);
    assert_eq!(init(&server.url(), &[]).stdout, printed.stdout, "the job's own keys were taken for a family");
    init(&server.url(), &["--match", "signup:*"]).success().prints("\nkey = \"signup:{date:%Y-%m-%d}\"");
    init(&server.url(), &["--match", "tmp:*"]).success().prints("\nkey = \"tmp:dau:");
    init(&server.url(), &["--match", "dau:hll:*"]).exits(2).says("no activity bitmaps").says("a HyperLogLog");
}

#[test]
fn among_names_that_say_nothing_the_fullest_bitmaps_are_picked() {
    let (server, activity) = (Server::start(), spring());
    activity.write_as(&server, "e:scroll:%Y%m%d", Layout::Unsharded);
    activity.keys().for_each(|day| server.set_bits(&format!("e:buy:{day}"), [200]));
    assert_reports(&init(&server.url(), &[]).success(), &activity);
}

#[test]
fn an_empty_server_gets_advice_and_no_job() {
    let server = Server::start();
    assert_eq!(init(&server.url(), &[]).exits(2).says("another database").says("bitcohort import").stdout, "");
}

#[test]
fn history_outlasts_a_short_ttl_and_an_expiring_day_is_left_out() {
    let (server, mut activity) = (Server::start(), recent(12));
    activity.write_as(&server, "dau:%Y%m%d:{shard}", RANGE);
    expire(&server, &activity, "dau:%Y%m%d:*", 14);
    let (oldest, _) = activity.pop_first().unwrap();
    server.exec(&oldest.format("EXPIRE dau:%Y%m%d:0 3000").to_string());

    let printed = init(&server.url(), &[]).success().prints("live about 14 days").prints("\nrolling = [7, 28, 30]\n");
    let job = assert_reports(&printed.prints(&format!("since = \"{}\"", oldest.succ_opt().unwrap())), &activity);
    Checked::run(&job, &[], 0).finds("ok TTL", &["14 days"]).finds("ok history", &["history/app"]).has_no_warning();
}

#[test]
fn what_a_first_run_would_meet_is_said() {
    let server = Server::start();
    recent(6).write(&server);
    server.delete(&format!("active:{}", days_ago(3)));
    server.exec(&format!("SETBIT active:1970-01-01 1 1\nEXPIRE active:{} 90", days_ago(0)));
    init(&server.url(), &[])
        .success()
        .says(&format!("no keys for {}", days_ago(3)))
        .says("EXPIRE takes seconds")
        .says("Keys from 1970-01-01")
        .prints(&format!("since = \"{}\"", days_ago(6)));
}

#[test]
fn keys_that_ended_long_ago_come_with_the_flag_that_stops_there() {
    let server = Server::start();
    spring().write(&server);
    let now = "2025-03-12T12:00:00+13:00";
    let printed = init(&server.url(), &["--timezone", "Pacific/Auckland"]).success().says(&format!("--now {now}"));
    let job = Job::from_text(&printed.never_shows("missing_day").stdout);
    job.command("run", &["--now", now]).run().success();
    assert_eq!(job.figures().filter(|row| row.metric == "active" && row.period == "day").len(), 14);
}

#[test]
fn shards_that_a_template_cannot_name_are_not_passed_over_in_silence() {
    let server = Server::start();
    for shard in 0..16 {
        spring().write_as(&server, &format!("dau:%Y%m%d:{shard:x}"), Layout::Unsharded);
    }
    init(&server.url(), &["--match", "dau:*"]).success().says("a shard is a decimal number");
}

#[test]
fn a_password_is_never_printed_and_the_job_takes_it_from_the_environment() {
    let server = Server::start_with(&["--requirepass", "hunter/2@x"]);
    recent(3).write(&server);
    let url = server.url().replace("://", "://:hunter%2F2%40x@");
    let printed = init(&url, &[]).success().never_shows("hunter").says("REDIS_PASSWORD");
    let job = Job::from_text(&printed.stdout);
    job.command("run", &[]).env("REDIS_PASSWORD", "hunter/2@x").run().success();
    job.command("check", &[])
        .env("REDIS_PASSWORD", "hunter3")
        .run()
        .exits(2)
        .prints("credentials")
        .never_shows("hunter");
    init(&url.replace("%40x", "y"), &[]).exits(2).never_shows("hunter");
}

#[test]
fn a_large_keyspace_takes_little_memory_and_hides_no_day() {
    let (server, activity) = (Server::start(), spring());
    activity.write_as(&server, "dau:%Y%m%d:{shard}", RANGE);
    let fill = "for id = 1, 150000 do redis.call('SET', string.rep('x', 200) .. ':' .. id, 1) end";
    server.query::<()>(&["EVAL", fill, "0"]);
    // Holding every name and its shape would take 60 MB.
    let limited = format!("ulimit -d 48000 && exec \"$0\" init --url {}", server.url());
    let output = Command::new("sh").args(["-c", &limited, env!("CARGO_BIN_EXE_bitcohort")]).output().unwrap();
    let printed = String::from_utf8(output.stdout).unwrap();
    assert!(printed.contains("since = \"2025-02-26\""), "{}", String::from_utf8_lossy(&output.stderr));
    assert!(printed.contains("\nkey = \"dau:{date:%Y%m%d}:{shard}\""), "{printed}");
    assert_eq!(server.calls("keys"), 0);
}

#[test]
fn sparse_shards_of_huge_ids_are_read() {
    let server = Server::start();
    let ids = |ids: &[u64]| ids.iter().map(|id| id + (1 << 60)).collect::<BTreeSet<_>>();
    let days = [ids(&[1, 1 << 40]), ids(&[1 << 40, 7 << 50]), ids(&[5])];
    let activity = Activity(spring().keys().copied().zip(days).collect());
    activity.write_as(&server, "active:%Y%m%d:shard:{shard}", RANGE);
    assert_reports(&init(&server.url(), &[]).success().never_shows("# shards ="), &activity);
}

#[test]
fn as_of_an_earlier_instant_later_keys_are_no_fault() {
    let (server, activity) = (Server::start(), spring());
    activity.write_as(&server, "sys01%Y%m%d", Layout::Unsharded);
    let now = ["--now", "2025-03-08T02:30:00Z"];
    let printed = init(&server.url(), &now).success().never_shows("Note:");
    Checked::run(&Job::from_text(&printed.stdout), &now, 0).has_no_warning().finds("ok reads", &["10 due days"]);
    assert_reports(&printed, &activity);
}

#[test]
fn only_bitmaps_that_the_job_could_read_are_written() {
    let server = Server::start();
    spring().write_as(&server, "active:%Y%m%d:{shard}", RANGE);
    spring().write_as(&server, "paid:%Y%m%d:{shard}", RANGE);
    spring().write_as(&server, "signup:%Y%m%d", Layout::Unsharded);
    let printed = init(&server.url(), &[]).success().prints("#   \"signup:").stdout;
    let offer = printed.split("\n\n").find(|paragraph| paragraph.contains("[events]")).unwrap();
    assert!(offer.contains("paid:") && !offer.contains("signup:"), "{printed}");
}

#[test]
fn a_second_job_on_a_server_gets_a_name_of_its_own() {
    let (server, activity) = (Server::start(), spring());
    for key in ["web:dau:%Y%m%d", "ios:dau:%Y%m%d", "ios:dau:%Y-%m-%d"] {
        activity.write_as(&server, key, Layout::Unsharded);
    }
    let jobs = [("web:*", "app"), ("ios:dau:????????", "ios-dau"), ("ios:dau:*-*", "ios-dau-2")];
    let init_names =
        |glob, name| init(&server.url(), &["--match", glob]).success().prints(&format!("\nname = \"{name}\""));
    for (glob, name) in jobs {
        // The job is run as it was printed, which is with history.
        Job::from_text(&init_names(glob, name).stdout).run_through("2025-03-01").success();
    }
    // A job that is written again keeps its name.
    for (glob, name) in jobs {
        init_names(glob, name);
    }
    let wished = init(&server.url(), &["--match", "ios:*", "--name", "app"]).success();
    wished.prints("\nname = \"app\"").says("choose another name");
}
