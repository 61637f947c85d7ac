use chrono::Utc;
use tempfile::TempDir;

use super::inquiry::{Inquiry, Serving};
use super::{logging, output};
use crate::ask::Bitmaps;
use crate::ask::changes::Review;
use crate::compute::{Source, Tuning};
use crate::model::{Day, Endpoint, Error, Job, Result, Stop, Zone, check_order, counted, grouped};
use crate::onboard::demo::{Demo, OnServer};
use crate::present::changes;
use crate::present::feed::Feed;
use crate::present::report::{Format, View};
use crate::results;
use crate::results::Results;
use crate::run::history::{self, Live};
use crate::run::{Context, Request, open_source};
use crate::store::history::Access;
use crate::store::{KeyedSource, MemoryKeys};

const AFTER_HELP: &str = "\
The product has the events cart and purchase, the dimensions country and platform, and an experiment, checkout.

Examples:
  bitcohort demo
  bitcohort demo --serve
  bitcohort demo --query 'active[7]' --of new --by country
  bitcohort demo --funnel new cart purchase --within 7 --by platform
  bitcohort demo --query purchase --of cart --by checkout --against control
  bitcohort demo --changes
  bitcohort demo --metric retention --period week --cohort new
  bitcohort demo --redis redis://127.0.0.1:6379";

/// Make up a product's history, run the job over it, and show the report or answer a question
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Arguments {
    /// Go through this server, under a prefix of the demo's own, and not through memory
    #[arg(long, value_name = "URL")]
    redis: Option<String>,
    /// How many users sign up over the 90 days
    #[arg(long, default_value_t = 1_000_000, value_parser = clap::value_parser!(u32).range(1000..=50_000_000))]
    users: u32,

    /// List the figures that left their usual range, as `bitcohort changes` does, in the last two weeks or --from a day
    #[arg(long, conflicts_with_all = ["serve", "Filter", "Grouping", "query", "funnel"])]
    changes: bool,
    #[command(flatten)]
    serving: Serving,
    #[command(flatten)]
    inquiry: Inquiry,
}

impl Arguments {
    pub fn execute(self) -> Result<()> {
        let listener = self.serving.listener()?;
        let request = Request::at(Utc::now());
        let demo = Demo::ending(Day::at(request.now, Zone::UTC) - 1, self.users);
        // Being interrupted must not leave the folder behind.
        let (tuning, stop) = (&Tuning::from_environment()?, &Stop::on_signals()?);
        let folder = TempDir::with_prefix("bitcohort-demo-");
        let folder = folder
            .map_err(|error| Error::failed("cannot make a temporary folder; TMPDIR says where").because(error))?;
        let job = demo.job(self.redis.as_deref().map(Endpoint::from_url), folder.path())?;
        tracing::info!("making up {} users over {}", grouped(self.users.into()), counted(demo.history.len(), "day"));
        let results = publish(&demo, &job, self.redis.is_some(), &request, stop)?;
        match listener {
            Some(listener) => Feed::new(job, results, tuning).serve_until(listener, stop),
            None if self.changes || self.inquiry.needs_bitmaps() => {
                let copies = history::open(&job, Access::Read, tuning, stop)?;
                let source = &mut *history::open_for_reading(&job, copies, Live::Never, tuning, stop)?;
                let (job, results, progress, last_readable) =
                    (&job, &results, &logging::reading_progress(), demo.history.last);
                let today = last_readable + 1;
                let bitmaps = &mut Bitmaps { job, source, results, tuning, stop, progress, today, last_readable };
                if self.changes { print_changes(bitmaps, &self.inquiry.view) } else { self.inquiry.answer(bitmaps) }
            }
            None => {
                self.inquiry.view.print_published(&job, &results)?;
                tracing::info!(
                    "now ask it something: bitcohort demo --query active --by country --date {}",
                    demo.incident_day()
                );
                Ok(())
            }
        }
    }
}

fn print_changes(bitmaps: &mut Bitmaps, view: &View) -> Result<()> {
    let format = match view.format {
        Format::Table => output::Format::Text,
        Format::Json => output::Format::Json,
        _ => return Err(Error::invalid("--format: changes are printed as table or json")),
    };
    let (job, today) = (bitmaps.job, bitmaps.today);
    let (from, to) = (view.from.map(|from| from.on(today)), view.to.map(|to| to.on(today)));
    let from = from.unwrap_or(to.unwrap_or(today - 1) - 13);
    check_order(Some(from), to)?;
    let mut review = Review::read(job, bitmaps.results, Some(from), to, today - 1)?;
    review.changes.iter_mut().try_for_each(|change| change.search(bitmaps))?;
    format.print(&review.changes, |_| changes::text(job, &review))
}

fn publish(demo: &Demo, job: &Job, through_redis: bool, request: &Request, stop: &Stop) -> Result<Results> {
    let (tuning, progress) = (&Tuning::from_environment()?, &logging::reading_progress());
    let run = |results: Results, source: &mut dyn Source| {
        let outcome = Context { job, results: &results, tuning, stop, progress }.run(source, request)?;
        outcome.completeness().map(|()| results)
    };
    if !through_redis {
        tracing::info!(
            "the bitmaps and figures are in memory, and their history in a temporary folder; --redis URL goes through a server"
        );
        return run(Results::in_memory(job), &mut KeyedSource::new(job, MemoryKeys(demo.bitmaps())));
    }
    let results = results::open(job, tuning, stop)?;
    let mut server = OnServer::claim(job, &results, tuning)?;
    server.write(demo.bitmaps())?;
    let ran = run(results, &mut *open_source(job, 1, tuning, stop)?);
    // The keys must expire even if the run failed.
    let expiring = server.let_expire();
    ran.and_then(|results| expiring.map(|()| results))
}
