use super::receiver::Receiver;
use super::*;
use crate::support::Feed;

const DIMENSIONS: &str = "[dimensions]\ncountry = 'country:{value}:{shard}'\nplatform = 'platform:{value}:{shard}'\n";

fn sets(change: &Value) -> Vec<&str> {
    change["causes"].as_array().unwrap().iter().map(|cause| cause["set"].as_str().unwrap()).collect()
}

impl Product {
    /// The one row of `query` for a change's date, within its first cause.
    fn query(&self, change: &Value, question: &[&str]) -> Value {
        let flags = ["--where", sets(change)[0], "--date", change["date"].as_str().unwrap(), "--format", "json"];
        self.job.command("query", question).args(&flags).run().success().json()[0].clone()
    }
}

#[test]
fn a_value_a_pair_and_a_dead_shard_are_named_as_query_takes_them() {
    let is_out = |index, user| match index {
        29 => country(user) == COUNTRIES[4] && user % 7 > 1,
        33 => country(user) == "DE" && platform(user) == "android",
        37 => user % 8 == 5,
        41 => user % 7 == 0,
        _ => false,
    };
    let product = Product::with(is_out, DIMENSIONS);
    assert!(product.server.keys("active:2025-02-07:5").is_empty());
    // Otherwise the day of the dead shard would be partial, and so not judged.
    product.job.edit("shards = 8", "shards = 8\nmissing_shard = 'zero'");
    product.run_through(DAYS - 1);
    let changes = product.changes(&["--from", "2025-01-01"]);
    let expected = [&["country=\"<!channel> & co\""][..], &["country=DE and platform=android"], &["shard=5"], &[]];
    assert_eq!(Vec::from_iter(changes.iter().map(sets)), expected);
    for change in &changes[..3] {
        let cause = &change["causes"][0];
        assert_eq!(product.query(change, &["active"])["users"], cause["value"]);
        assert!((0.8..1.2).contains(&cause["share"].as_f64().unwrap()), "{change}");
    }
    assert_eq!(changes[0]["causes"][0]["value"], product.active(29, |user| country(user) == COUNTRIES[4]));
    product.job.command("changes", &["--date", "2025-02-11"]).run().success().prints("No slice stands out");
    product.job.command("report", &[]).run().success().prints("country=DE and platform=android accounts for");
}

#[test]
fn rates_are_judged_as_rates_and_a_message_names_the_cause() {
    let receiver = Receiver::start();
    let tables = format!(
        "{DIMENSIONS}[metrics.custom]\nback = {{ users = 'active[1]', of = 'active' }}\n[notify]\nurl = '{}'\nformat = 'json'",
        receiver.url
    );
    let product = Product::with(|index, user| index == 35 && platform(user) == "ios", &tables);
    product.job.edit("shards = 8", &format!("shards = 8\nexisting_below = {OLD_USERS}"));
    product.run_through(35);
    let changes = product.changes(&[]);
    let metrics = changes.iter().map(|change| (change["metric"].as_str().unwrap(), change["n"].as_u64()));
    let expected = [("active", None), ("retention", Some(1)), ("retention", Some(7)), ("new", None), ("back", None)];
    assert_eq!(Vec::from_iter(metrics), expected);
    assert!(changes.iter().all(|change| sets(change) == ["platform=ios"]), "{changes:#?}");
    for (at, question) in [(2, ["active[7]", "--of", "new"]), (4, ["active[1]", "--of", "active"])] {
        let (row, change) = (product.query(&changes[at], &question), &changes[at]);
        assert_eq!(
            (&row["base"], row["rate"].as_f64()),
            (&change["causes"][0]["base"], change["causes"][0]["value"].as_f64())
        );
        assert!((0.7..0.9).contains(&change["expected"].as_f64().unwrap()), "{change}");
    }
    assert_eq!(receiver.only_body()["changes"], Value::from(changes));

    // Those who were kept out are new a day late.
    product.run_through(DAYS - 1);
    assert_eq!(product.changes(&["--from", "2025-02-06"]), [Value::Null; 0]);
}

#[test]
fn as_keys_expire_nearer_days_serve_and_then_published_segments() {
    let product = Product::with(brazil_is_out, DIMENSIONS);
    product.run_through(35);
    for (expired, set, searched) in
        [("active:2025-01-*", "country=BR", "everything"), ("active:*", "brazil", "segments")]
    {
        product.server.delete(expired);
        let change = &product.changes(&[])[0];
        assert_eq!((sets(change), &change["searched"]), (vec![set], &searched.into()));
    }
}

#[test]
fn history_gives_causes_once_every_key_has_gone() {
    let product = Product::with(brazil_is_out, &format!("{DIMENSIONS}[history]\nurl = 'history'"));
    product.run_through(35);
    ["active:*", "country:*", "platform:*"].iter().for_each(|keys| product.server.delete(keys));
    let changes = product.changes(&[]);
    assert_eq!(sets(&changes[0]), ["country=BR"]);
    assert_eq!(Feed::serve(&product.job).get("/api/jobs/app/changes").ok().json(), Value::from(changes));
}
