//! Filters, advice and messages, as a team meets them after the first day.

use crate::support::{Feed, Job, Rows, Server, bitcohort};

const SEGMENTS: &str = "[segments]\nios = 'ios'\nweb = 'web'\n'a,b' = 'web'\n";

fn five_days(rest: &str) -> (Server, Job) {
    let (server, job) = Job::over(&[&[1, 2][..]; 5], rest);
    server.set_bits("ios", [1]);
    server.set_bits("web", [2]);
    (server, job)
}

fn report(job: &Job, filters: &[&str]) -> Rows {
    job.command("report", &["--format", "json"]).args(filters).run().success().rows()
}

#[test]
fn a_single_n_is_not_the_range_that_starts_there() {
    let (_server, job) = five_days("[metrics.retention]\nday = [2, '2-3']");
    job.run_through("2025-01-05").success();
    let expected = job.figures().filter(|row| row.n == Some(2) && row.through.is_none());
    assert!(job.figures().iter().any(|row| row.through == Some(3)));
    report(&job, &["-n", "2"]).assert_same(&expected);
    Feed::serve(&job).get("/api/jobs/app/figures?n=2").ok().rows().assert_same(&expected);
}

#[test]
fn several_segments_can_be_asked_for_and_a_slip_among_them_is_named() {
    let (_server, job) = five_days(SEGMENTS);
    job.run_through("2025-01-02").success();
    let of = |names: &[&str]| job.figures().filter(|row| names.contains(&row.segment.as_deref().unwrap_or("")));
    report(&job, &["--segment", "ios, WEB"]).assert_same(&of(&["ios", "web"]));
    report(&job, &["--segment", "a,b", "--segment", ""]).assert_same(&of(&["a,b", ""]));
    job.command("report", &["--segment", "ios,wbe"]).run().exits(2).says("did you mean \"web\"");
    job.command("explain", &["active", "--segment", "ios,web"]).run().exits(2).says("one segment");
    let feed = Feed::serve(&job);
    feed.get("/api/jobs/app/figures?segment=ios&segment=").ok().rows().assert_same(&of(&["ios", ""]));
    feed.get("/api/jobs/app/figures?segment=ios&segment=wbe").has_status(400);
}

#[test]
fn a_cohort_may_have_offsets_of_its_own() {
    let (_server, job) = five_days("[metrics.retention]\nday = [1, 3]\n[metrics.retention.for.active]\nday = [2]");
    job.run_through("2025-01-05").success();
    job.figures().assert(&["retention day 2025-01-01 active 1: none", "retention day 2025-01-01 new 2: none"]);
    for name in ["active 2", "new 1", "new 3"] {
        assert_eq!(job.figures().users(&format!("retention day 2025-01-01 {name}")), 2);
    }
    job.edit("day = [2]", "days = [2]");
    job.run_through("2025-01-05").exits(2).says("did you mean \"day\"");
    job.edit("days = [2]", "day = [2]");
    job.edit("for.active", "for.actve");
    job.run_through("2025-01-05").exits(2).says("did you mean \"active\"");
}

#[test]
fn explain_says_that_templates_are_ored_and_its_command_can_be_pasted() {
    let (server, job) = five_days("[segments]\n'big $pender; x' = ['ios', 'web']");
    job.edit("\"app\"", "'my app'");
    job.run_through("2025-01-02").success();
    let explained = job.command("explain", &["active", "--segment", "big $pender; x"]).run().success();
    let explained = explained.prints("segments.big $pender; x are ORed").never_shows("source.key are");
    let (_, command) = explained.stdout.lines().find_map(|line| line.split_once("stored at")).unwrap();
    let words = shlex::split(command).unwrap();
    assert_eq!(server.query::<u8>(&Vec::from_iter(words.iter().map(String::as_str))), 2);
}

#[test]
fn a_suggested_command_takes_no_job_file_for_a_flag() {
    let (_server, job) = five_days("");
    job.file("-x y.toml", std::fs::read(job.path()).unwrap());
    let in_folder = |arguments: &[&str]| {
        let mut program = bitcohort(arguments);
        program.command.current_dir(job.folder());
        program.stdin("user,day\n7,2025-01-02").run()
    };
    let imported = in_folder(&["import", "--format", "json", "--", "-x y.toml", "-"]).success().json();
    let mut words = shlex::split(imported["next"].as_str().unwrap()).unwrap();
    words.extend(["--to".into(), "2025-01-05".into()]);
    in_folder(&Vec::from_iter(words[1..].iter().map(String::as_str))).success();
    assert_eq!(job.figures().users("active day 2025-01-02"), 3);
}

#[test]
fn a_backfill_is_suggested_once_for_what_was_added_and_check_remembers_it() {
    let (_server, job) = five_days("[metrics]\nrolling = [7]\n[segments]");
    job.run_through("2025-01-04").success().never_shows("backfill");
    job.edit("[7]\n[segments]", "[7, 3]\n[segments]\nios = 'ios'");
    let command = format!("bitcohort backfill {} --from 2025-01-01", job.path());
    let check = || job.command("check", &["--now", "2025-01-06T02:30:00Z"]).run().success();
    check().prints(&command);
    job.run_through("2025-01-05").success().says("active:3d").says("segments.ios").says(&command);
    job.run_through("2025-01-05").success().never_shows("backfill");
    check().prints(&command);
    job.backfill_through("2025-01-05", &["--from", "2025-01-01"]).success();
    check().never_shows(&command);
}

#[test]
fn a_short_ttl_is_warned_of_once_and_again_when_more_figures_outlive_it() {
    let (server, job) = five_days("[metrics]\nrolling = [7]");
    (1..=5).for_each(|day| server.exec(&format!("EXPIRE active:2025-01-0{day} {}", 20 * 86_400)));
    job.run_through("2025-01-02").success().says("needs a TTL").says("[history]");
    job.run_through("2025-01-03").success().never_shows("TTL");
    job.command("run", &["--dry-run", "--now", "2025-01-05T02:30:00Z"]).run().success().says("needs a TTL");
    job.edit("[7]", "[7, 45]");
    job.run_through("2025-01-04").success().says("active (45d) needs a TTL");
}

#[test]
fn a_loss_in_many_segments_is_told_in_one_short_sentence() {
    let segments: String = (0..30).map(|nth| format!("s{nth} = 'paid:{{date}}'\n")).collect();
    let (server, job) = five_days(&format!("[segments]\n{segments}"));
    (1..=5).for_each(|day| server.set_bits(&format!("paid:2025-01-0{day}"), [1]));
    job.run_through("2025-01-02").success();
    server.delete("paid:2025-01-02");
    let log = job.run_through("2025-01-03").exits(3).says("segments.s0").says("and 25 more").stderr;
    assert!(log.lines().all(|line| line.len() < 600), "{log}");
}

#[test]
fn a_changed_setting_is_told_in_plain_words() {
    let (_server, job) = five_days("");
    job.run_through("2025-01-03").success();
    job.edit("2025-01-01", "2025-01-02");
    job.run_through("2025-01-03").exits(2).says("`since` has changed from 2025-01-01 to 2025-01-02");
}
