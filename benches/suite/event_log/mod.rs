//! `import` against its targets, and `analyze` against DuckDB and on Parquet.

mod duckdb;
mod log;
mod parquet;
mod properties;

use self::duckdb::Table;
use self::log::{FIRST_DAY, Ids, Log};
pub use self::properties::with_properties;
use crate::bench::Bench;
use crate::measure;
use crate::support::{Job, Rows, bitcohort};

const ROWS: u64 = 20_000_000;
const RUNS: usize = 3;
const MOST_MB: f64 = 512.0;

pub fn import(bench: &mut Bench) {
    let rows = bench.scaled(ROWS);
    for (ids, setting, target) in [(Ids::Integers, "integer", 2.0), (Ids::Uuids, "mapped", 0.3)] {
        let (log, server) = (Log::write(rows, ids), bench.server());
        let job = Job::simple(&server, FIRST_DAY, &format!("ids = '{setting}'"));
        let usage = measure::best(RUNS, || {
            server.exec("FLUSHALL");
            measure::process(job.command("import", &[log.path()])).0
        });
        let counts = server.keys("active:*").into_iter().map(|key| server.query::<u64>(&["BITCOUNT", &key]));
        assert_eq!(Vec::from_iter(counts), log.actives);
        let millions = rows as f64 / usage.seconds / 1e6;
        bench.check(
            format!("`import` of 20 million rows, 2 million users, {}", ids.name()),
            format!("{usage}: **{millions:.1} million rows a second**"),
            &format!("{target} million in {MOST_MB} MB"),
            millions >= target && usage.peak_mb <= MOST_MB,
        );
    }
}

pub fn analyze(bench: &mut Bench) {
    for ids in Ids::ALL {
        let log = Log::write(bench.scaled(ROWS), ids);
        let mut table = Table::new();
        let ours = measure::best(RUNS, || {
            let flags = ["--metric", "retention,new", "--period", "day", "--format", "csv"];
            let (usage, printed) = measure::process(bitcohort(&["analyze", log.path()]).args(&flags));
            table = cohort_table(&Rows::from_csv(&printed));
            usage
        });
        let agree = |theirs: Table| assert!(!table.is_empty() && theirs == table, "DuckDB's table differs");
        let (query, peer) = duckdb::at_its_best(&log, ids, RUNS, agree);
        let (version, ratio) = (duckdb::version(), peer.seconds / ours.seconds);
        bench.report(
            format!("`analyze` of 20 million rows, {}: the same {} cells as DuckDB", ids.name(), table.len()),
            format!("{ours}; DuckDB {version} with {query} {peer}: **{ratio:.1}x**"),
        );
    }
}

pub fn formats(bench: &mut Bench) {
    for ids in Ids::ALL {
        let log = Log::write(bench.scaled(ROWS / 2), ids);
        let copy = parquet::copy_of(&log, ids);
        let [csv, parquet] = [log.path(), copy.path().to_str().unwrap()].map(|path| {
            measure::best(RUNS, || {
                let flags = ["--metric", "active", "--period", "day", "--format", "csv"];
                let (usage, printed) = measure::process(bitcohort(&["analyze", path]).args(&flags));
                assert_eq!(Vec::from_iter(Rows::from_csv(&printed).iter().map(|row| row.users)), log.actives);
                usage
            })
        });
        let ratio = csv.seconds / parquet.seconds;
        bench.check(
            format!("`analyze` of 10 million rows as Parquet, {}", ids.name()),
            format!("{parquet}; as CSV {csv}: **{ratio:.1}x**"),
            "1x",
            ratio >= 1.0,
        );
    }
}

fn cohort_table(figures: &Rows) -> Table {
    let of_new_users = figures.iter().filter(|row| row.metric == "new" || row.cohort.as_deref() == Some("new"));
    let cells = of_new_users.map(|row| ((row.date, row.n.unwrap_or(0)), row.users));
    cells.filter(|((_, n), users)| *n <= duckdb::LAST_OFFSET && *users > 0).collect()
}
