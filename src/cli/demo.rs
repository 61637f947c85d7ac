use chrono::Utc;
use tempfile::TempDir;

use super::inquiry::{Inquiry, Serving};
use super::{logging, output};
use crate::ask::Opening;
use crate::ask::changes::{Review, search};
use crate::compute::Tuning;
use crate::model::{Day, Endpoint, Error, Job, Result, Stop, Zone, check_order, grouped};
use crate::onboard::demo::{DAYS, Demo, OnServer};
use crate::present::changes;
use crate::present::feed::Feed;
use crate::present::report::{Format, View};
use crate::results::Results;
use crate::run::{self, Context, Request, Today};
use crate::store::{Deployment, InMemory};

const AFTER_HELP: &str = "\
The product has the events cart, purchase, invite and search, the amount revenue, the dimensions country and platform,
and an experiment, checkout. Inviting friends keeps its users, and searching only seems to.

Examples:
  bitcohort demo
  bitcohort demo --serve
  bitcohort demo --query 'active[7]' --of new --by country
  bitcohort demo --funnel new cart purchase --within 7 --by platform
  bitcohort demo --query purchase --of cart --by checkout --against control
  bitcohort demo --query new --sum 'revenue[0..27]' --by country
  bitcohort demo --drivers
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
    #[arg(long, conflicts_with_all = ["serve", "sum", "Filter", "Grouping", "question"])]
    changes: bool,
    #[command(flatten)]
    serving: Serving,
    #[command(flatten)]
    inquiry: Inquiry,
}

impl Arguments {
    pub fn execute(self) -> Result<()> {
        self.inquiry.check()?;
        let listener = self.serving.listener()?;
        let request = Request::at(Utc::now());
        tracing::info!("making up {} users over {DAYS} days", grouped(self.users.into()));
        let demo = Demo::ending(Day::at(request.now, Zone::UTC) - 1, self.users);
        // Being interrupted must not leave the folder behind.
        let (tuning, stop) = (&Tuning::from_environment()?, &Stop::on_signals()?);
        let folder = TempDir::with_prefix("bitcohort-demo-");
        let folder = folder
            .map_err(|error| Error::failed("cannot make a temporary folder; TMPDIR says where").because(error))?;
        let job = demo.job(self.redis.as_deref().map(Endpoint::from_url), folder.path())?;
        let deployment = &match self.redis {
            Some(_) => publish_through_redis(&demo, Deployment::new(job, tuning, stop), &request)?,
            None => publish_in_memory(&demo, job, tuning, stop, &request)?,
        };
        // The plain report reads no amount, count or time, so it does not wait for them.
        if listener.is_some() || self.changes || self.inquiry.needs_bitmaps() {
            demo.store_rows(deployment)?;
        }
        let opening =
            Opening { deployment, now: request.now, today: Today::Unknown, progress: &logging::reading_progress() };
        match listener {
            Some(listener) => Feed::temporary(deployment, request.now, Serving::command_without_serving())?
                .serve_until(listener, stop),
            None if self.changes => print_changes(&opening, &self.inquiry.view),
            None if self.inquiry.needs_bitmaps() => opening.ask(None, |bitmaps| self.inquiry.answer(bitmaps)),
            None => {
                self.inquiry.print_report(&opening)?;
                tracing::info!(
                    "now ask it something: bitcohort demo --query active --by country --date {}",
                    demo.incident_day()
                );
                tracing::info!("or see what goes with coming back: bitcohort demo --drivers");
                Ok(())
            }
        }
    }
}

fn print_changes(opening: &Opening, view: &View) -> Result<()> {
    let format = match view.format {
        Format::Table => output::Format::Text,
        Format::Json => output::Format::Json,
        _ => return Err(Error::invalid("--format: changes are printed as table or json")),
    };
    let (job, today) = (&opening.deployment.job, Day::at(opening.now, Zone::UTC));
    let (from, to) = (view.from.map(|from| from.on(today)), view.to.map(|to| to.on(today)));
    let from = from.unwrap_or(to.unwrap_or(today - 1) - 13);
    check_order(Some(from), to)?;
    let mut review = Review::read(opening, &Results::open(opening.deployment)?, Some(from), to)?;
    search(&mut review.changes, opening);
    format.print(&review.changes, |_| changes::text(job, &review))
}

fn publish(deployment: &Deployment, request: &Request) -> Result<()> {
    run::run(Context { deployment, request, progress: &logging::reading_progress() })?.completeness()
}

fn publish_in_memory(demo: &Demo, job: Job, tuning: &Tuning, stop: &Stop, request: &Request) -> Result<Deployment> {
    tracing::info!("the bitmaps, their history and the figures are in memory; --redis URL goes through a server");
    let memory = InMemory { keys: demo.bitmaps().into_iter().collect(), ..InMemory::default() };
    let deployment = Deployment::in_memory(job, memory.clone(), tuning, stop);
    publish(&deployment, request)?;
    // Questions read history alone.
    memory.keys.0.lock().clear();
    Ok(deployment)
}

fn publish_through_redis(demo: &Demo, deployment: Deployment, request: &Request) -> Result<Deployment> {
    let mut server = OnServer::claim(&deployment)?;
    server.write(demo.bitmaps())?;
    let published = publish(&deployment, request);
    // The keys must expire even if the run failed.
    let expiring = server.let_expire();
    published.and(expiring).map(|()| deployment)
}
