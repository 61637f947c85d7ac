use std::path::Path;

use super::*;
use crate::model::Result;

const SMALLEST: &str = "name = \"app\"\nsince = 2025-01-01\n[source]\nkey = \"a:{date}\"\n";

fn parse(text: &str) -> Result<Job> {
    Job::parse(text, Path::new(""))
}

fn complaint(more: &str) -> String {
    parse(&format!("{SMALLEST}{more}")).unwrap_err().to_string()
}

#[test]
fn every_example_job_parses() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("jobs");
    let jobs: Vec<_> = folder.read_dir().unwrap().map(|entry| Job::load(&entry.unwrap().path()).unwrap()).collect();
    assert!(jobs.len() >= 3);
}

#[test]
fn a_file_as_people_type_it_is_the_same_job() {
    let typed = "\u{feff}Name = 'app'\r\n\r\nSINCE = \"2025/1/1\"\r\ntimezone = \"utc\"\r\nlookback_days = \"2\"\r\n\
                 [Source]\r\nkey = [\"a:{date}\"]\r\nmissing_day = \"Unknown\"\r\n[metrics]\r\nweek_start = \"Mon\"";
    assert_eq!(parse(typed).unwrap(), parse(SMALLEST).unwrap());
}

#[test]
fn a_slip_is_refused_with_its_line_and_the_nearest_name() {
    assert_eq!(complaint("shardz = 4"), "line 5: source.shardz: unknown key; did you mean \"shards\"?");
    assert!(complaint("[history]\npath = 'a'").contains("history.path: unknown key; the keys here are url, keep_days"));
    assert!(complaint("timezone = \"UTC\"").ends_with("\"timezone\" belongs at the top level"));
    let period = complaint("[metrics]\nperiods = [\n\"day\",\n\"weak\"]");
    assert!(period.starts_with("line 8: metrics.periods") && period.ends_with("did you mean \"week\"?"));
    let zone = parse(&format!("timezone = \"Asia/Shangai\"\n{SMALLEST}")).unwrap_err().to_string();
    assert!(zone.ends_with("did you mean \"Asia/Shanghai\"?"), "{zone}");
}

#[test]
fn values_that_make_no_sense_are_refused() {
    for (more, cause) in [
        ("shards = 4", "has no {shard}"),
        ("exclude = \"x:{shard}\"", "or none has"),
        ("exclude = \"x:{date}\"", "cannot have a date"),
        ("max_read_rate = \"fast\"", "not a rate"),
        ("shard_by = \"modulo\"", "source.shards"),
        ("[metrics]\nrolling = [0]", "from 1 to"),
        ("[metrics.retention]\nday = [\"14-8\"]", "ends before"),
        ("[metrics.retention]\nday = [9999]", "at most 3660"),
        ("[metrics.retention]\ncohorts = [\"signup\"]", "not one of active, new"),
        ("[events]\nnew = \"n:{date}\"", "built in"),
        ("[schedule]\nwindow = \"night\"", "span of hours"),
        ("[schedule]\ncron = \"0 30 2 * * *\"", "line 6: schedule.cron: takes five fields"),
    ] {
        assert!(complaint(more).contains(cause), "{more}: {}", complaint(more));
    }
}

#[test]
fn no_complaint_or_debug_output_shows_a_password() {
    for line in [
        "url = \"redis://:hunter2@h",
        "url = \"http://:hunter2@h\"",
        "uri = \"redis://:hunter2@h\"",
        "url = redis://:hunter2@h",
    ] {
        assert!(!complaint(line).contains("hunter2"), "{line}");
    }
    let job = parse(&format!("{SMALLEST}url = \"redis://:hunter2@h\"")).unwrap();
    assert!(!format!("{job:?}").contains("hunter2"));
}

#[test]
fn deep_nesting_is_refused() {
    assert!(complaint(&format!("shards = {}", "[".repeat(100_000))).contains("not valid TOML"));
}

#[test]
fn the_zone_decides_when_a_day_has_closed() {
    let now = "2025-01-07T18:00:00Z".parse().unwrap();
    let closed = |zone| parse(&format!("timezone = \"{zone}\"\n{SMALLEST}")).unwrap().last_closed_day(now).to_string();
    assert_eq!([closed("Asia/Shanghai"), closed("UTC")], ["2025-01-07", "2025-01-06"]);
}

#[test]
fn calendars_and_presence_that_make_no_sense_are_refused() {
    const YEARLY: &str = "key = 's:{date:%Y}:{user}'\nfirst_bit = 0\n";
    for (source, cause) in [
        ("key = 's:{date:%Y}:{user}'", "needs source.first_bit"),
        ("key = 's:{date:%Y}:{user}'\nfirst_bit = 2", "from 0 to 1"),
        ("key = 's:{user}'\nfirst_bit = 0", "needs source.epoch"),
        ("key = 's:{date}:{user}'\nfirst_bit = 0", "one year (%Y) or one month"),
        ("key = 's:{shard}:{user}'", "one {shard} or one {user}"),
        ("key = ['s:{date:%Y}:{user}', 'a:{date}']", "have {user} or none has"),
        (&format!("{YEARLY}epoch = 2025-01-01"), "source.key has a date"),
        (&format!("{YEARLY}ids = 'mapped'\nexclude = 'staff'"), "needs {user}"),
    ] {
        let complaint = parse(&format!("name = 'a'\nsince = 2025-01-01\n[source]\n{source}")).unwrap_err().to_string();
        assert!(complaint.contains(cause), "{source}: {complaint}");
    }
    for (more, cause) in [
        ("first_bit = 1", "has no {user}"),
        ("[segments]\nvip = 'vip:{user}'", "source.key has none"),
        ("[presence]\nkey = 'on:{shard}'\nstates = ['off', 'on']", "source.key has none"),
        ("[presence]\nkey = 'on:{date}'\nstates = ['off', 'on']", "cannot have {date}"),
        ("[presence]\nkey = 'on'\nstates = ['off']", "2 to 256"),
        ("[presence]\nkey = 'on'\nstates = ['off', 'on', 'off', 'busy']", "given twice"),
    ] {
        assert!(complaint(more).contains(cause), "{more}: {}", complaint(more));
    }
}

#[test]
fn a_file_saved_on_windows_is_the_same_job() {
    let text = "name = 'café'\r\nsince = 2025-01-01\r\nsource.key = 'a:{date}'\r\n";
    let marked = format!("\u{feff}{text}");
    let file = tempfile::NamedTempFile::new().unwrap();
    for bytes in [marked.encode_utf16().flat_map(u16::to_le_bytes).collect(), marked.into_bytes()] {
        std::fs::write(&file, bytes).unwrap();
        assert_eq!(Job { path: None, ..Job::load(file.path()).unwrap() }, Job::parse(text, Path::new("")).unwrap());
    }
}

#[test]
fn what_pasting_brings_along_is_named() {
    for (line, cause) in [
        ("```toml", "code fence"),
        ("name\u{a0}= 'a'", "no-break"),
        ("name = “a”", "curly quotes"),
        ("name ＝ 'a'", "full-width"),
        ("\u{200b}name = 'a'", "invisible"),
    ] {
        let message = Job::parse(&format!("# é\n{line}\n"), Path::new("")).unwrap_err().to_string();
        assert!(message.starts_with("line 2: ") && message.contains(cause), "{message}");
    }
}

const WITHOUT_KEYS: &str = "name = 'shop'\nsince = 2025-01-01\n[history]\nurl = 'history'\n";

#[test]
fn a_job_with_history_needs_no_keys() {
    for more in ["", "[source]\nexisting_below = 0"] {
        let job = parse(&format!("{WITHOUT_KEYS}{more}")).unwrap();
        assert!(!job.has_keys() && job.source.endpoint.urls.is_empty() && job.summary.urls.is_empty());
        assert_eq!((job.source.ids, job.source.shards), (Ids::Mapped, Shards::Unsharded));
        assert_eq!(job.source.existing_below.is_some(), !more.is_empty());
        assert_eq!(job.input(Family::Activity, job.since), Input::activity(job.since));
        assert_eq!(job.input(Family::Existing, job.since), Input::EXISTING);
    }
    assert!(parse(SMALLEST).unwrap().has_keys());
    let neither = parse("name = 'a'\nsince = 2025-01-01").unwrap_err().to_string();
    assert!(neither.contains("source.key is required") && neither.contains("[history]"), "{neither}");
}

#[test]
fn a_job_without_keys_refuses_settings_for_keys() {
    for (more, start) in [
        ("[source]\nurl = 'redis://:hunter2@h'", "line 6: source.url: "),
        ("[source]\nshards = 4", "line 6: source.shards: "),
        ("[source]\nexclude = 'staff'", "line 6: source.exclude: "),
        ("[source]\nexisting_below = 5", "line 6: source.existing_below: "),
        ("[summary]\nurl = 'redis://h'", "line 5: summary: "),
        ("[presence]\nkey = 'on'\nstates = ['off', 'on']", "line 5: presence: "),
        ("figures_in_redis_days = 30", "line 5: history.figures_in_redis_days: "),
        ("[events]\nbuy = 'buy:{date}'", "line 6: events.buy: "),
        ("[dimensions]\nplan = 'plan:{value}'", "line 6: dimensions.plan: "),
        ("[segments]\npaid = 'paid'", "line 6: segments.paid: "),
    ] {
        let message = parse(&format!("{WITHOUT_KEYS}{more}")).unwrap_err().to_string();
        assert!(message.starts_with(start) && message.contains("without source.key"), "{message}");
        assert!(!message.contains("hunter2"));
    }
}

#[test]
fn a_job_without_keys_declares_names_by_using_them() {
    let uses = "[segments]\na = { where = 'z and buy' }\nz = { where = 'country=DE,FR' }\n\
                [metrics.custom]\ninviters = 'invite[0..6] and Z and country=DE and buy'\n\
                [metrics.retention]\ncohorts = ['New', 'signup']";
    let job = parse(&format!("{WITHOUT_KEYS}{uses}")).unwrap();
    assert_eq!(job.events.iter().map(|event| &event.name).collect_vec(), ["signup", "buy", "invite"]);
    assert_eq!(job.values.iter().map(|value| job.spell_value(value)).collect_vec(), ["country=DE", "country=FR"]);
    assert_eq!(job.metrics.retention_cohorts, ["new", "signup"]);
    assert!(job.question("refund", job.since).unwrap_err().contains("is not an event"));

    let circle = format!("{WITHOUT_KEYS}[segments]\na = {{ where = 'b' }}\nb = {{ where = 'a' }}");
    assert!(parse(&circle).is_err());
    // Without history, no import could bring a name that has no keys.
    let on_keys = "[segments]\n";
    assert!(complaint(&format!("{on_keys}a = {{ where = 'buy' }}")).contains("is not an event"));
    assert!(complaint(&format!("{on_keys}a = {{ where = 'country=DE' }}")).contains("is no dimension"));
}

#[test]
fn events_that_imports_bring_are_dated_and_their_values_are_not() {
    let mut job = parse(SMALLEST).unwrap();
    let (event, dimension) = (job.add_event("buy".into()), job.add_dimension("plan".into()));
    assert_eq!((job.add_event("buy".into()), job.add_dimension("plan".into())), (event, dimension));
    assert_eq!(job.family_name(event), "events.buy");
    assert!(job.question("plan=pro", job.since).unwrap_err().contains("no import has brought one"));

    job.add_values(dimension, ["pro".to_owned()]);
    assert_eq!(job.question("plan=pro", job.since), Ok(Set::Name(Name::Undated(Family::Value(0)))));
    assert_eq!([event, Family::Value(0)].map(|family| job.input(family, job.since).day), [Some(job.since), None]);
}

#[test]
fn a_dimension_may_gain_any_number_of_values_over_time() {
    let mut job = parse(SMALLEST).unwrap();
    let dimension = job.add_dimension("campaign".into());
    // Each day has 300 values that are new, and 100 from the day before.
    for day in 0..10 {
        job.add_values(dimension, (300 * day..300 * day + 400).map(|value| format!("c{value}")));
    }
    assert_eq!(job.values_of(dimension).count(), 3100);
    assert_eq!(job.question("campaign=c3099", job.since), Ok(Set::Name(Name::Undated(Family::Value(3099)))));
}

#[test]
fn a_stated_missing_shard_can_be_told_from_the_default() {
    for (more, expected) in [
        ("", (Missing::Zero, false)),
        ("missing_shard = 'zero'", (Missing::Zero, true)),
        ("missing_shard = 'unknown'", (Missing::Unknown, true)),
    ] {
        let source = parse(&format!("{SMALLEST}{more}")).unwrap().source;
        assert_eq!((source.missing_shard, source.missing_shard_is_stated), expected, "{more}");
    }
}

#[test]
fn the_cohorts_table_must_be_renamed() {
    assert!(complaint("[cohorts]\nup = 'up:{date}'").starts_with("line 5: cohorts: rename this table to [events]"));
}

#[test]
fn a_value_of_the_wrong_type_is_named_but_not_shown() {
    for (more, expected) in [
        (
            "sentinel_password = 771177",
            "line 5: source.sentinel_password: expected text in quotes, found a TOML integer",
        ),
        ("url = [\n'redis://h',\n771177]", "line 7: source.url: expected text in quotes, found a TOML integer"),
        ("url = { password = '771177' }", "line 5: source.url: expected text in quotes, found a TOML table"),
        ("shards = ['771177']", "line 5: source.shards: expected a single value, found a TOML array"),
        ("[metrics]\nretention = '771177'", "line 6: metrics.retention: expected a table, found a TOML string"),
        ("[metrics]\ncustom = 'a, expected 771177'", "line 6: metrics.custom: expected a table, found a TOML string"),
        ("[segments]\nios = true", "line 6: segments.ios: expected text in quotes, found a TOML boolean"),
        ("[[notify]]\nurl = 'https://h/771177'", "line 5: notify: expected a table, found a TOML array"),
    ] {
        assert_eq!(complaint(more), expected);
    }
}

#[test]
fn a_bad_item_is_reported_on_its_own_line() {
    assert!(complaint("exclude = [\n'a',\n'{date:%Q}']").starts_with("line 7: source.exclude: "));
    assert!(complaint("[metrics]\nrolling = [\n7,\n0]").starts_with("line 8: metrics.rolling: "));
}

#[test]
fn a_missing_key_comes_with_an_example() {
    assert_eq!(parse("").unwrap_err().to_string(), "line 1: name is required, as in name = \"app\"");
    for (more, expected) in [
        ("cert_file = 'a'", "line 3: source.key_file is required, as in key_file = \"client.key\""),
        ("[dimensions.plan]\nvalues = 'a'", "line 5: dimensions.plan.key is required, as in key = \"country:{value}\""),
    ] {
        assert_eq!(complaint(more), expected);
    }
}

#[test]
fn keys_are_in_any_letter_case_and_names_keep_theirs() {
    let more = "[Dimensions]\nApp = { KEY = 'v:{value}', Values = [1.10, 2, 2025-01-01, true] }";
    let job = parse(&format!("{SMALLEST}{more}")).unwrap();
    let values = job.values.iter().map(|value| job.spell_value(value)).collect_vec();
    assert_eq!(values, ["App=1.10", "App=2", "App=2025-01-01", "App=true"]);
    assert_eq!(complaint("KEY = 'b:{date}'"), "line 4: source.key: is given twice");
}

#[test]
fn a_key_in_the_wrong_table_is_sent_to_its_own() {
    for (more, end) in [
        ("keep_days = 9", "\"keep_days\" belongs under [history]"),
        ("[metrics]\nCohorts = ['new']", "\"cohorts\" belongs under [metrics.retention]"),
        ("[summary]\nshards = 2", "\"shards\" belongs under [source]"),
    ] {
        assert!(complaint(more).ends_with(end), "{}", complaint(more));
    }
}

#[test]
fn every_metric_setting_is_read_from_the_file() {
    for setting in crate::model::SETTINGS {
        let job = parse(&format!("{SMALLEST}[metrics]\n{} = []", setting.key)).unwrap();
        let emptied = job.metrics.lists.iter().filter(|(_, list)| list.is_empty()).map(|(key, _)| *key);
        assert_eq!(emptied.collect_vec(), [setting.key]);
    }
}
