//! Events, dimensions, segments by expression and custom metrics in a job file.

use serde_json::json;

use super::{LAST_DAY, Shop, ask, rows};
use crate::support::{Job, Layout, Row, Server};

const WHERE: &str = "country=DE,BR and not plan=pro[-1..0]";

#[test]
fn a_segment_by_expression_publishes_what_where_gives() {
    let (server, mut shop) = (Server::start(), Shop::new(7));
    shop.world.lose("2025-01-09");
    let job = shop.install(&server, Layout::Range { shard_size: 32 });
    job.edit("[segments]", &format!("[segments]\nalias = {{ where = 'w' }}\nw = {{ where = '{WHERE}' }}"));
    job.run_through(LAST_DAY).exits(3);
    let published = job.figures();
    let of =
        |segment: &str| Vec::from_iter(published.iter().filter(|row| row.segment.as_deref() == Some(segment)).cloned());
    let unnamed = |rows: Vec<Row>| Vec::from_iter(rows.into_iter().map(|row| Row { segment: None, ..row }));
    assert!(of("w").iter().filter(|row| row.users > 0 && !row.partial).count() > 100);
    assert_eq!(unnamed(of("alias")), unnamed(of("w")));
    // A filter does not narrow the return, so that alone can differ from a segment's.
    let without_returns = |rows: Vec<Row>| {
        let of_cohort = |row: Row| Row { users: 0, partial: false, ..row };
        unnamed(rows.into_iter().map(|row| if row.metric == "retention" { of_cohort(row) } else { row }).collect())
    };
    for (typed, segment) in [(WHERE, "w"), ("ios", "ios"), ("paid", "paid")] {
        let asked = ask(&job, "report", &["--where", typed, "--format", "json"]).success().rows();
        assert!(asked.iter().all(|row| row.segment.as_deref() == Some(typed)));
        assert_eq!(without_returns(asked.iter().cloned().collect()), without_returns(of(segment)), "{typed}");
    }
    for (metric, question) in [("retention", &["active[7]", "--of", "new"][..]), ("active", &["active"])] {
        let asked = rows(&job, "query", &[question, &["--from", "2025-01-01", "--where", WHERE]].concat());
        let is_meant = |row: &&Row| {
            row.metric == metric
                && row.period == "day"
                && (metric == "active" || (row.n, row.cohort.as_deref()) == (Some(7), Some("new")))
        };
        let figures = ask(&job, "report", &["--where", WHERE, "--format", "json"]).success().rows();
        assert!(figures.iter().filter(is_meant).count() > 10);
        for figure in figures.iter().filter(is_meant) {
            let row = asked.iter().find(|row| row["date"] == figure.date.to_string()).unwrap();
            let found = json!([row["users"], row["base"], row["status"], row["partial"]]);
            assert_eq!(found, json!([figure.users, figure.base, figure.status, figure.partial]), "{}", figure.name());
        }
    }
}

#[test]
fn a_report_by_a_dimension_has_a_segment_for_each_value_and_they_add_up() {
    let server = Server::start();
    let job = Shop::new(2).install(&server, Layout::Modulo { shards: 2 });
    let whole = rows(&job, "query", &["active"])[0]["users"].as_u64().unwrap();
    for (by, segments) in [
        ("country", json!(["country=BR", "country=DE", "country=\"São Tomé\"", "country=\"\""])),
        ("shard", json!(["shard=0", "shard=1", "shard=\"\""])),
    ] {
        let found = rows(&job, "report", &["--by", by, "--metric", "active", "--period", "day", "--from", LAST_DAY]);
        assert_eq!(json!(Vec::from_iter(found.iter().map(|row| &row["segment"]))), segments);
        assert_eq!(found.iter().map(|row| row["users"].as_u64().unwrap()).sum::<u64>(), whole);
    }
    ask(&job, "report", &["--where", "active[1]"]).exits(2).says("later days");
}

#[test]
fn custom_metrics_are_published_under_the_last_day_that_they_read() {
    let custom = "[events]\nbuy = 'buy:{date}'\n[segments]\nodd = 'odd'\n[metrics.custom]\n\
                  'at:risk' = 'active[-2..-1] and not active'\nbuyers = { users = 'buy[0..2]', of = 'new' }";
    let (server, job) = Job::over(&[&[1, 2, 3], &[1, 4], &[4], &[2, 5]], custom);
    server.set_bits("buy:2025-01-03", [1, 2, 4]);
    server.set_bits("odd", [1, 3, 5]);
    job.run_through("2025-01-04").success();
    let found = rows(&job, "report", &["--metric", "buyers,AT:RISK", "--from", "2025-01-01"]);
    let brief = |row: &serde_json::Value| {
        json!([row["metric"], row["date"], row["segment"], row["users"], row["base"], row["partial"]])
    };
    assert_eq!(
        json!(Vec::from_iter(found.iter().map(brief))),
        json!([
            ["at:risk", "2025-01-02", null, 2, null, true],
            ["at:risk", "2025-01-02", "odd", 1, null, true],
            ["at:risk", "2025-01-03", null, 3, null, false],
            ["buyers", "2025-01-01", null, 2, 3, false],
            ["at:risk", "2025-01-03", "odd", 2, null, false],
            ["buyers", "2025-01-01", "odd", 1, 2, false],
            ["at:risk", "2025-01-04", null, 2, null, false],
            ["buyers", "2025-01-02", null, 1, 1, false],
            ["at:risk", "2025-01-04", "odd", 1, null, false],
            ["buyers", "2025-01-02", "odd", 0, 0, false],
        ])
    );
    assert_eq!(server.query::<u64>(&["HGET", "bitcohort:{app}:2025-01-03", "buyers:day"]), 2);
    ask(&job, "report", &[]).success().prints("buyers").prints("66.7%");
    ask(&job, "report", &["--metric", "byers"]).exits(2).says("\"buyers\"");
    let explained = ask(&job, "explain", &["buyers", "--date", "2025-01-01"]).success();
    explained.prints("did \"buy\" on any day from 2025-01-01 to 2025-01-03");
    assert_eq!(ask(&job, "explain", &["buyers", "--date", "2025-01-01", "--ids"]).success().stdout, "1\n2\n");
}

#[test]
fn a_set_that_cannot_be_published_is_refused_with_its_line() {
    let (_server, job) = Job::over(&[&[1]], "# here");
    for (table, advice) in [
        ("[metrics.custom]\na = 'active[1..]'", "need an end"),
        ("[metrics.custom]\na = 'active[2025-01-01]'", "number of days"),
        ("[metrics.custom]\nchurned = 'active'", "built in"),
        ("[metrics.custom]\na = { user = 'active' }", "\"users\""),
        ("[metrics.custom]\na = '((active[-3000..0])[-3000..0])[-9..0]'", "too much work"),
        ("[segments]\na = { where = 'active[1]' }", "later days"),
        ("[segments]\na = { where = 'a' }", "\"a\" is not"),
        ("[dimensions]\ncountry = 'country'", "{value}"),
        ("[dimensions]\nshard = 's:{value}'", "built in"),
        ("[events]\nseen = 's:{date}'", "built in"),
    ] {
        job.edit("# here", table);
        ask(&job, "query", &["active"]).exits(2).says("line 7").says(advice);
        job.edit(table, "# here");
    }
}
