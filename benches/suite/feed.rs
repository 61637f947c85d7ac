//! The feed, with two years of default metrics published.

use std::thread;
use std::time::{Duration, Instant};

use chrono::Days;

use crate::bench::Bench;
use crate::measure::{cpu_seconds, info, peak_mb, seconds};
use crate::support::{Activity, Feed, Job, Server, day};

const DAYS: usize = 730;
const LAST_DAY: &str = "2024-12-30";
const READERS: usize = 50;
const READING: Duration = Duration::from_secs(5);

/// What the dashboard asks for to show the last 90 days.
struct View {
    paths: [String; 4],
}

impl View {
    fn new() -> Self {
        // The headline reads further back than the range.
        let figures = format!("/api/jobs/app/figures?segment=&from={}&to={LAST_DAY}", day(LAST_DAY) - Days::new(120));
        Self { paths: ["/api/jobs".into(), "/api/jobs/app/status".into(), "/api/jobs/app/names".into(), figures] }
    }

    /// Asks as a browser with an empty cache does, and says how many requests failed.
    fn load(&self, feed: &Feed) -> usize {
        self.paths.iter().filter(|path| feed.send("GET", path, &[("accept-encoding", "gzip")]).status != 200).count()
    }

    fn milliseconds(&self, feed: &Feed) -> f64 {
        1e3 * seconds(|| assert_eq!(self.load(feed), 0))
    }
}

struct Load {
    errors: usize,
    views_a_second: f64,
    commands: f64,
    redis_milliseconds: f64,
    peak_mb: f64,
}

/// On a feed that has just started, so that every reader finds it cold.
fn load(server: &Server, job: &Job, view: &View, readers: usize) -> Load {
    let feed = Feed::serve(job);
    let (commands, cpu) = (info(server, "total_commands_processed"), cpu_seconds(server));
    let start = Instant::now();
    let reader = || Vec::from_iter(std::iter::from_fn(|| (start.elapsed() < READING).then(|| view.load(&feed))));
    let errors_by_view: Vec<usize> = thread::scope(|scope| {
        let running: Vec<_> = (0..readers).map(|_| scope.spawn(reader)).collect();
        running.into_iter().flat_map(|reader| reader.join().unwrap()).collect()
    });
    Load {
        errors: errors_by_view.iter().sum(),
        views_a_second: errors_by_view.len() as f64 / start.elapsed().as_secs_f64(),
        commands: info(server, "total_commands_processed") - commands,
        redis_milliseconds: 1e3 * (cpu_seconds(server) - cpu),
        peak_mb: peak_mb(feed.program.pid()).unwrap(),
    }
}

fn median(times: impl Iterator<Item = f64>) -> f64 {
    let mut times: Vec<_> = times.collect();
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

pub fn readers(bench: &mut Bench) {
    let server = bench.server();
    // The number of figures, which is all that the feed's work depends on, is the same for any number of users.
    Activity::random(5, "2023-01-01", DAYS, 20_000).write(&server);
    let (job, view) = (Job::simple(&server, "2023-01-01", ""), View::new());
    job.run_through(LAST_DAY).success();

    let cold = median((0..5).map(|_| view.milliseconds(&Feed::serve(&job))));
    let feed = Feed::serve(&job);
    let warm = median((0..21).map(|_| view.milliseconds(&feed)));
    bench.check(
        "Feed: the dashboard's requests for 90 days, two years published",
        format!("{cold:.0} ms on a cold feed, then {warm:.0} ms"),
        "under 100 ms",
        cold.max(warm) < 100.0,
    );

    let (one, many) = (load(&server, &job, &view, 1), load(&server, &job, &view, READERS));
    bench.check(
        format!("Feed: {READERS} readers at once, each reloading that view for {READING:?}"),
        format!("{} errors, {:.0} views a second in {:.0} MB", many.errors, many.views_a_second, many.peak_mb),
        "no errors",
        many.errors == 0,
    );
    bench.check(
        format!("Feed: the load on Redis of those {READERS} readers, against one"),
        format!(
            "{:.0} commands against {:.0}; {:.0} ms of CPU against {:.0}",
            many.commands, one.commands, many.redis_milliseconds, one.redis_milliseconds
        ),
        "under twice the commands",
        many.commands < 2.0 * one.commands,
    );
}
