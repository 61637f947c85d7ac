//! Events, dimensions and segments, in `init` and `check`.

use serde_json::json;

use super::{Checked, assert_reports, days_ago, init, recent};
use crate::support::{Activity, Job, Layout, Server};

const RANGE: Layout = Layout::Range { shard_size: 128 };

fn only(activity: &Activity, is_in: impl Fn(u64) -> bool) -> Activity {
    let mut part = activity.clone();
    part.values_mut().for_each(|users| users.retain(|user| is_in(*user)));
    part
}

#[test]
fn init_writes_them_and_a_question_needs_no_edit() {
    let (server, activity) = (Server::start(), recent(5));
    activity.write_as(&server, "app:active:%Y%m%d:{shard}", RANGE);
    for (name, divisor) in
        [("events:cart", 2), ("events:purchase", 4), ("song:played", 2), ("song:liked", 6), ("new", 7)]
    {
        only(&activity, |user| user % divisor == 0).write_as(&server, &format!("app:{name}:%Y%m%d:{{shard}}"), RANGE);
    }
    for value in 0..30 {
        let key =
            format!("app:team:{}{}:%Y%m%d:{{shard}}", ["a", "b"][value / 26], char::from(b'a' + value as u8 % 26));
        only(&activity, |user| user % 30 == value as u64).write_as(&server, &key, RANGE);
    }
    for shard in 0..3 {
        server.set_bits(&format!("app:country:DE:{shard}"), (0..128).step_by(2));
        server.set_bits(&format!("app:country:BR:{shard}"), [1]);
        server.set_bits(&format!("app:paying:{shard}"), [0, 1]);
    }
    server.set_bits("vip", [0]);
    server.exec("SADD app:country:all:0 DE BR\nSET motd hello\nHSET user:1 name Ana\nSETBIT cache:page:0 0 1");

    let printed = init(&server.url(), &[])
        .success()
        .says("5 events, 2 dimensions, 1 segment")
        .prints("\ncart = \"app:events:cart:{date:%Y%m%d}:{shard}\"")
        .prints("\n\"song:liked\" = ")
        .prints("\nnew_2 = ")
        .prints("\nteam = \"app:team:{value}:{date:%Y%m%d}:{shard}\"")
        .prints("\ncountry = { key = \"app:country:{value}:{shard}\", values = [\"BR\", \"DE\"] }")
        .prints("\npaying = \"app:paying:{shard}\"")
        .prints("#   \"vip\": not sharded")
        .never_shows("motd")
        .never_shows("cache");
    let job = assert_reports(&printed, &activity);
    let asked = ["purchase and team=aa and country=DE", "--format", "json"];
    let expected = activity[&days_ago(1)].iter().filter(|user| *user % 60 == 0).count();
    assert_eq!(job.command("query", &asked).run().success().json()[0]["users"], json!(expected));
    Checked::run(&job, &[], 0).finds("ok dimensions", &["team has 30 values"]);
}

#[test]
fn check_finds_what_is_wrong_with_each() {
    let (server, activity) = (Server::start(), recent(5));
    activity.write(&server);
    activity.write_as(&server, "cart:%Y-%m-%d", Layout::Unsharded);
    server.delete(&format!("cart:{}", days_ago(2)));
    server.exec("SETBIT country:DE 0 1\nSETBIT country:BR 8 1\nSETBIT plan:pro 0 1");
    let names = r#"
        [events]
        cart = "cart:{date}"
        typo = "purchse:{date}"
        [dimensions]
        country = "country:{value}"
        os = "os:{value}"
        plan = { key = "plan:{value}", values = ["pro", "team"] }
        [segments]
        germans = { where = "country=DE and plan=pro" }
        austrians = { where = "country=AU" }"#;
    let job = Job::simple(&server, &days_ago(5).to_string(), names);
    Checked::run(&job, &[], 0)
        .finds("ok dimensions", &["country has 2 values", "BR", "DE"])
        .finds("ok segments", &["germans"])
        .finds("warning keys", &["events.typo"])
        .finds("note events", &["events.cart", &days_ago(2).to_string()])
        .finds("warning dimensions", &["dimensions.os", "os:{value}"])
        .finds("warning dimensions", &["plan=team"])
        .finds("warning segments", &["segments.austrians", "country=AU"]);
    server.exec("SADD country:all DE");
    Checked::run(&job, &[], 2).finds("problem type", &["country:all", "a set"]);
}

#[test]
fn an_event_with_keys_in_only_the_top_shard_is_sharded_too() {
    let server = Server::start();
    for (place, shard_size) in [("%Y%m%d:{shard}", 128), ("%Y_%m_%d_{shard}", 20), ("{shard}:%Y%m%d", 128)] {
        let (activity, layout) = (recent(5), Layout::Range { shard_size });
        let mut sign_ups = activity.clone();
        sign_ups.values_mut().for_each(|users| *users = [299].into());
        server.exec("FLUSHALL");
        activity.write_as(&server, &format!("v2:dau:{place}"), layout);
        sign_ups.write_as(&server, &format!("v2:ev:signup:{place}"), layout);
        // Its number is no shard of the activity's.
        sign_ups.write_as(&server, &format!("v2:ev:promo:{}", place.replace("{shard}", "77")), Layout::Unsharded);
        let printed = init(&server.url(), &[]).success().says("1 event").prints("\nsignup = ");
        let job = assert_reports(&printed, &activity);
        assert_eq!(job.command("query", &["signup", "--format", "json"]).run().success().json()[0]["users"], json!(1));
    }
}
