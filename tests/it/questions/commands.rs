//! What `query` and `funnel` print, and what they refuse.

use serde_json::json;

use super::{ask, ask_after, rows};
use crate::support::{Job, Layout, Proxy, Server};

const SHOP: &str = "[events]\ncart = 'cart:{date}'\nbuy = 'buy:{date}'\n[dimensions]\ncountry = 'country:{value}'";

fn shop() -> (Server, Job) {
    let (server, job) = Job::over(&[&[1, 2, 3, 4], &[1, 2, 5], &[1, 3], &[2, 6], &[7]], SHOP);
    for (key, users) in [
        ("cart:2025-01-01", &[1, 2, 3][..]),
        ("buy:2025-01-02", &[1, 9]),
        ("buy:2025-01-04", &[2]),
        ("country:=DE", &[1]),
        ("country:BR", &[2, 3]),
    ] {
        server.set_bits(key, users.iter().copied());
    }
    (server, job)
}

#[test]
fn a_row_has_its_interval_and_the_default_date_is_the_newest_that_has_closed() {
    let (_server, job) = shop();
    let mut row =
        ask_after("2025-01-04", &job, "query", &["active[3]", "--of", "new", "--format", "json"]).success().json()[0]
            .take();
    let ends = ["low", "high"].map(|end| format!("{:.4}", row[end].take().as_f64().unwrap()));
    assert_eq!(ends, ["0.0456", "0.6994"]);
    for (field, value) in
        [("date", json!("2025-01-01")), ("value", json!(null)), ("rate", json!(0.25)), ("status", json!("provisional"))]
    {
        assert_eq!(row[field], value);
    }
}

#[test]
fn today_is_read_only_when_it_is_asked_for() {
    let (_server, job) = shop();
    let brief = |arguments: &[&str]| {
        let rows = ask_after("2025-01-04", &job, "query", &[arguments, &["--format", "csv"]].concat()).success().stdout;
        rows.lines().skip(1).map(|line| line.replace(",,,,,", " ").replace(",,", " ")).collect::<Vec<_>>().join("; ")
    };
    assert_eq!(
        brief(&["active", "--from", "2025-01-02"]),
        "2025-01-02 3 final,false,; 2025-01-03 2 provisional,false,; 2025-01-04 2 provisional,false,"
    );
    assert_eq!(brief(&["active", "--date", "today"]), "2025-01-05 1 open,false,");
    assert_eq!(brief(&["new", "--date", "2025-01-05"]), "2025-01-05 1 open,false,older_users");
    assert_eq!(brief(&["active[today] or active"]), "2025-01-05 1 open,false,".replace("05 1", "04 3"));
    assert_eq!(brief(&["active[1]", "--date", "yesterday"]), "");
    assert_eq!(brief(&["active[1..]", "--date", "2025-01-02"]), "2025-01-02 4 provisional,false,");
    assert_eq!(brief(&["active", "--from", "2025-01-01", "--total"]), "2025-01-01 6 provisional,false,");
}

#[test]
fn tables_say_the_question_in_words_and_a_csv_keeps_values_as_text() {
    let (_server, job) = shop();
    let question = ["cart and not buy[0..1]", "--of", "active", "--date", "2025-01-01", "--by", "country"];
    let table = ask(&job, "query", &question).success().prints("BR").prints("100.0%").prints("█").prints("(none)");
    let words = table.stdout.split_whitespace().collect::<Vec<_>>().join(" ");
    let asked = "Of users who were active on 2025-01-01, those who did \"cart\" on 2025-01-01 and did not do \"buy\" on any day from 2025-01-01 to 2025-01-02";
    assert!(words.contains(asked), "{words}");
    let values = Vec::from_iter(rows(&job, "query", &question).iter().map(|row| row["value"].clone()));
    assert_eq!(json!(values), json!(["BR", "=DE", ""]));
    ask(&job, "query", &[&question[..], &["--format", "csv"]].concat()).success().prints(",'=DE,");

    let funnel = ["new", "cart", "buy", "--within", "2", "--from", "2025-01-01", "--to", "2025-01-02"];
    ask(&job, "funnel", &funnel).success().prints("3. buy").prints("33.3%").prints("20.0%");
    let csv = ask(&job, "funnel", &[&funnel[..], &["--format", "csv"]].concat()).success();
    csv.prints("step,set,value,users,base,rate,status,partial,assumed,caveat\n")
        .prints("1,new,,5,,,final,false,0,older_users\n2,cart,,3,5,0.6,final,false,0,older_users\n");
    // Those who started on the 2nd have not had their two days yet.
    ask_after("2025-01-03", &job, "funnel", &[&funnel[..], &["--format", "csv"]].concat())
        .success()
        .says("dates after 2025-01-01 are left out")
        .prints("1,new,,4,,,final,false");
}

#[test]
fn ids_are_those_of_one_whole_row() {
    let (server, job) = shop();
    assert_eq!(ask(&job, "query", &["buy", "--date", "2025-01-02", "--ids"]).success().stdout, "1\n9\n");
    ask(&job, "query", &["buy", "--from", "2025-01-02", "--ids"]).exits(2).says("one row");
    server.delete("active:2025-01-02");
    let question = ["active[-1..0]", "--date", "2025-01-03", "--ids", "--format", "json"];
    assert_eq!(ask(&job, "query", &question).exits(2).says("--force").stdout, "");
    assert_eq!(ask(&job, "query", &[&question[..], &["--force"]].concat()).success().json(), json!(["1", "3"]));
}

#[test]
fn a_day_that_has_lost_users_since_the_run_is_partial() {
    let (server, job) = shop();
    job.run_through("2025-01-05").success();
    server.exec("SETBIT active:2025-01-02 5 0");
    let found = rows(&job, "query", &["active", "--from", "2025-01-01", "--to", "2025-01-02"]);
    assert_eq!(json!([found[0]["partial"], found[1]["partial"]]), json!([false, true]));
}

#[test]
fn a_shard_alone_holds_the_users_ever_seen_in_it() {
    let (server, job) = Job::over(&[], "shard_size = 10");
    job.edit("{date}", "{date}:{shard}");
    for (day, users) in [("01", [1, 11, 12]), ("02", [1, 2, 13])] {
        Layout::Range { shard_size: 10 }.write(&server, &format!("active:2025-01-{day}:{{shard}}"), &users.into());
    }
    for (set, ids) in
        [("shard=1", "11\n12\n13\n"), ("shard=1 and active", "13\n"), ("shard=1 and not active", "11\n12\n")]
    {
        assert_eq!(ask_after("2025-01-02", &job, "query", &[set, "--ids"]).success().stdout, ids, "{set}");
    }
    assert_eq!(rows(&job, "query", &["active", "--date", "2025-01-01", "--by", "shard"])[0]["value"], "1");
}

#[test]
fn a_question_reads_only_the_bitmaps_that_it_names() {
    let (server, job) = shop();
    let (proxy, read) = (Proxy::before(&server), std::sync::Arc::new(std::sync::Mutex::new(Vec::new())));
    job.edit(&server.url(), &proxy.url());
    let heard = read.clone();
    proxy.rule(move |words| {
        // A key's first 16 bytes only show that it is a bitmap.
        if ["GETRANGE", "MGET"].contains(&words[0].as_str()) && words.last().unwrap() != "15" {
            heard.lock().unwrap().extend(words[1..].iter().filter(|word| word.contains(':')).cloned());
        }
        crate::support::Fate::Pass
    });
    assert_eq!(rows(&job, "query", &["buy and country=BR", "--date", "2025-01-04"])[0]["users"], 1);
    read.lock().unwrap().sort();
    assert_eq!(*read.lock().unwrap(), ["buy:2025-01-04", "country:BR"]);
}

#[test]
fn mistakes_and_questions_past_the_limits_exit_2() {
    let (server, job) = shop();
    for (arguments, advice) in [
        (&["active and country=BRA"][..], "did you mean \"BR\"?\n  active and country=BRA\n                     ^"),
        (&["active", "--where", "not cart"], "--where: `not` needs"),
        (&["active", "--by", "contry"], "\"country\""),
        (&["active", "--from", "2025-01-03", "--to", "2025-01-02"], "is after"),
        (&["((active[-3000..0])[-3000..0])[-9..0]"], "past the limit"),
    ] {
        assert_eq!(ask(&job, "query", arguments).exits(2).says(advice).stdout, "");
    }
    server.exec(&Vec::from_iter((0..2000).map(|value| format!("SETBIT country:{value} 1 1"))).join("\n"));
    ask(&job, "query", &["active", "--by", "country"]).exits(2).says("over 2000 values");
}
