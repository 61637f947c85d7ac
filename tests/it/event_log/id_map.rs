//! `ids = "mapped"`, through the commands that use it.

use std::collections::{BTreeSet, HashMap};

use super::{bits, email, import, log_with};
use crate::support::{Activity, Job, Server};

const PREFIX: &str = "bitcohort-ids:{users}:";
const FORMAT_1: &str = include_str!("../../formats/1/id-map.redis");

fn mapped(server: &Server) -> Job {
    Job::simple(server, "2025-01-01", "ids = \"mapped\"")
}

/// In order of number, as docs/reference/storage.md says to read them.
fn ids(server: &Server) -> Vec<String> {
    let page = |page| server.query::<Vec<String>>(&["LRANGE", &format!("{PREFIX}ids:{page}"), "0", "-1"]);
    (0..).map(page).take_while(|ids| !ids.is_empty()).flatten().collect()
}

fn users(server: &Server, date: &str) -> BTreeSet<String> {
    let ids = ids(server);
    bits(server, format!("active:{date}")).into_iter().map(|number| ids[number as usize].clone()).collect()
}

#[test]
fn concurrent_imports_give_each_id_one_dense_number() {
    let server = Server::start();
    let job = mapped(&server);
    let shares: Vec<Vec<u64>> = (0..3).map(|share| (3000 * share..3000 * share + 7000).collect()).collect();
    let start = |(at, share): (usize, &Vec<u64>)| {
        let mut activity = Activity::of("2025-01-09", &[share]);
        activity.extend(Activity::of(&format!("2025-01-0{}", at + 1), &[share]).0);
        job.command("import", &[&job.file(&format!("{at}.csv"), log_with(&activity, email))])
    };
    let programs: Vec<_> = shares.iter().enumerate().map(start).collect();
    let running: Vec<_> = programs.into_iter().map(|program| program.spawn()).collect();
    running.into_iter().for_each(|import| _ = import.wait().success());

    assert_eq!(bits(&server, "active:2025-01-09"), Vec::from_iter(0..13_000));
    for (at, share) in shares.iter().enumerate() {
        assert!(users(&server, &format!("2025-01-0{}", at + 1)) == share.iter().copied().map(email).collect());
    }
    assert_eq!(server.query::<u64>(&["HGET", &format!("{PREFIX}meta"), "count"]), 13_000);
    assert_eq!(server.keys(&format!("{PREFIX}ids:*")).len(), 4);
    let mut sizes = redis::pipe();
    server.keys(&format!("{PREFIX}numbers:*")).iter().for_each(|key| _ = sizes.cmd("HLEN").arg(key));
    let sizes: Vec<u64> = sizes.query(&mut server.connection()).unwrap();
    assert!(sizes.iter().sum::<u64>() == 13_000 && sizes.iter().all(|size| *size < 12));

    // This writer starts more pages behind the count than a script names.
    import(&job, "user_id,day\nlate,2025-01-05").success();
    assert_eq!(bits(&server, "active:2025-01-05"), [13_000]);
}

#[test]
fn an_id_stays_text_and_one_that_cannot_is_refused() {
    let server = Server::start();
    let (job, longest) = (mapped(&server), "x".repeat(512));
    let odd = ["007", "7", "Ann", "ann", "a b", "{tag}", "用户", "1323802873036800001", "'); FLUSHALL", &longest];
    import(&job, &format!("user,day\n{}", odd.map(|id| format!("{id},2025-01-01\n")).concat())).success();
    assert_eq!(ids(&server), odd);
    import(&job, &format!("user,day\n{longest}x,2025-01-01")).exits(2).says("line 2: an id takes 1 to 512 bytes");
    import(&job, "user,day\n\u{1b}[2J,2025-01-01").exits(2).says("not printable").never_shows("\u{1b}");
}

#[test]
fn explain_lists_the_original_ids_or_says_that_they_are_lost() {
    let server = Server::start();
    let (everyone, returning): (Vec<_>, Vec<_>) = ((0..4500).collect(), (0..4500).step_by(7).collect());
    let job = Job::simple(&server, "2025-01-01", "ids = 'mapped'\nshards = 3\nshard_by = 'modulo'");
    job.edit("{date}", "{date}:{shard}");
    import(&job, &log_with(&Activity::of("2025-01-01", &[&everyone, &returning]), email)).success();
    job.run_through("2025-01-02").success();
    let explain = || job.command("explain", &["retained", "--period", "day", "--date", "2025-01-02", "--ids"]).run();
    let listed: BTreeSet<_> = explain().success().stdout.lines().map(String::from).collect();
    assert!(listed == returning.into_iter().map(email).collect());
    server.delete(&format!("{PREFIX}ids:1"));
    explain().exits(2).says("is damaged").says("ids:1");
    server.delete(&format!("{PREFIX}*"));
    explain().exits(2).says("has given out only 0");
}

#[test]
fn track_and_user_agree_with_import_and_never_take_a_lost_user_for_a_new_one() {
    let server = Server::start();
    let job = mapped(&server);
    import(&job, "user,day\nann,2025-01-01\nbob,2025-01-01").success();
    let ask = |command, id| job.command(command, &[id, "--date", "2025-01-01", "--format", "json"]).run();
    assert_eq!(["bob", "cy"].map(|id| ask("user", id).success().json()[0]["active"] == true), [true, false]);
    assert_eq!(["bob", "cy"].map(|id| ask("track", id).success().json()[0]["first"] == true), [false, true]);
    assert_eq!(ids(&server), ["ann", "bob", "cy"]);
    server.delete(&format!("{PREFIX}numbers:*"));
    for command in ["user", "track"] {
        ask(command, "bob").exits(2).says("is damaged");
    }
}

#[test]
fn jobs_share_a_map_unless_they_name_another() {
    let server = Server::start();
    import(&mapped(&server), "user,day\nann,2025-01-01\nbob,2025-01-01").success();
    let other = mapped(&server);
    other.edit("\"app\"", "\"other\"");
    import(&other, "user,day\nbob,2025-01-02").success();
    assert_eq!(bits(&server, "active:2025-01-02"), [1]);
    other.edit("[source]", "[source]\nid_map = 'shop'");
    import(&other, "user,day\nbob,2025-01-02").exits(2).says("the id map \"shop\" is empty");
    other.edit("active:", "orders:");
    import(&other, "user,day\nbob,2025-01-02").success();
    assert_eq!(bits(&server, "orders:2025-01-02"), [0]);
}

#[test]
fn a_map_in_format_1_still_opens_and_is_still_what_is_written() {
    let log =
        "user,day\nann@example.com,2025-01-01\n0b9e7dc2-5f0c-4a57-9d1e-3c6f1b2a8e44,2025-01-01\n用户,2025-01-01\n";
    let (stored, fresh) = (Server::start(), Server::start());
    stored.exec(FORMAT_1);
    import(&mapped(&fresh), log).success();
    assert_eq!(stored.snapshot("bitcohort-ids:*"), fresh.snapshot("bitcohort-ids:*"));

    import(&mapped(&stored), "user,day\nnew,2025-01-02\n用户,2025-01-02\nann@example.com,2025-01-03").success();
    assert_eq!([bits(&stored, "active:2025-01-02"), bits(&stored, "active:2025-01-03")], [vec![2, 3], vec![0]]);
    stored.exec(&format!("HSET {PREFIX}meta format 2"));
    import(&mapped(&stored), log).exits(2).says("upgrade bitcohort");
}

#[test]
fn a_fuzzed_map_is_refused_or_gives_everyone_their_own_number() {
    let (server, mut random) = (Server::start(), fastrand::Rng::with_seed(6));
    let job = mapped(&server);
    let known = ["ann@example.com", "0b9e7dc2-5f0c-4a57-9d1e-3c6f1b2a8e44", "用户", "new"];
    let rows = known.iter().zip(1..).map(|(id, date)| format!("{id},2025-01-0{date}\n"));
    let (log, mut outcomes) = (format!("user,day\n{}", rows.collect::<String>()), HashMap::new());
    for _ in 0..80 {
        server.exec(&format!("FLUSHALL\n{FORMAT_1}"));
        let key = random.choice(server.keys("*")).unwrap();
        let junk = random.choice(["-1", "1.5", "1e99", "nan", "x", "2", "9", "99999999999999999999"]).unwrap();
        let damage = match random.u8(..6) {
            0 | 1 => format!("DEL {key}"),
            2 => format!("DEL {key}\nSADD {key} {junk}"),
            3 => format!("HSET {PREFIX}meta {} {junk}", random.choice(["count", "format", "later"]).unwrap()),
            4 => format!("HDEL {PREFIX}meta {}", random.choice(["count", "format"]).unwrap()),
            _ => format!("RPUSH {PREFIX}ids:{} {junk}", random.u8(..2)),
        };
        server.exec(&damage);
        let outcome = import(&job, &log);
        let written = Vec::from_iter(server.keys("active:*").iter().map(|key| bits(&server, key)));
        match outcome.code {
            0 => assert_eq!(written, [[0], [1], [2], [3]], "{damage}"),
            code => assert!(code == 2 && written.is_empty(), "{damage}: {outcome}"),
        }
        *outcomes.entry(outcome.code).or_insert(0) += 1;
    }
    assert!(outcomes[&0] > 3 && outcomes[&2] > 40, "{outcomes:?}");
}
