//! Event logs, turned into bitmaps: in a job's keys for `import`, and in memory for `analyze`.

mod analysis;
mod bitmap;
mod gather;
mod intake;
mod log;
mod log_source;
mod roster;
mod routes;
mod tags;
mod target;
mod writer;

pub use self::analysis::{Analysis, Question};
use self::gather::Gathering;
pub use self::intake::Intake;
pub use self::log::{Clock, DateOrder, Filter, Reading, TimeFormat, TimeReader, Totals, Wanted};
use self::routes::Routes;
use self::target::Target;
pub use self::target::Written;
use self::writer::Writer;
use crate::compute::Tuning;
use crate::model::{Day, Job, Result, Stop};
use crate::store::redis::Client;

/// Sets the logs' bits in the job's keys. Files are read to their end before anything is written, and so is
/// a pipe unless it outgrows `Tuning::import_bytes`.
pub fn import(job: &Job, intake: Intake, today: Day, tuning: &Tuning) -> Result<(Totals, Written)> {
    let intake = &intake;
    let routes = Routes::new(job, &intake.reading.columns)?;
    // Every write stands alone and can be repeated, so a signal may simply end the process.
    let client = Client::of_source(job, tuning, &Stop::default())?;
    let mut client = client.paced(job.source.max_read_rate, 1);
    let can_reread = intake.size()?.is_some();
    // A wrong URL should not wait for a long read.
    client.ensure_synced()?;
    let mut target = Target::new(job, &routes, today, Writer { client, encoding: job.source.key_encoding })?;
    if can_reread {
        match gather_if_it_fits(intake, &target, tuning.import_bytes)? {
            (totals, Some(gathering)) => return target.write(gathering.finish()).map(|()| (totals, target.written)),
            (_, None) => tracing::info!("every row has been checked; reading again, to write a part at a time"),
        }
    }
    let totals = write_in_parts(intake, &mut target, tuning.import_bytes).inspect_err(|_| {
        if !target.written.days.is_empty() {
            tracing::warn!("some earlier rows were already written; importing them again is safe");
        }
    })?;
    Ok((totals, target.written))
}

fn gather_if_it_fits(intake: &Intake, target: &Target, most_bytes: usize) -> Result<(Totals, Option<Gathering>)> {
    let (mut gathering, grain) = (Some(Gathering::default()), target.grain());
    let routes = target.routes;
    let totals = intake.read(target.numbering(), &|origin, value| routes.keep(origin, value), |events| {
        gathering.take_if(|gathering| gathering.bytes_held() > most_bytes);
        gathering.iter_mut().for_each(|gathering| gathering.add(events, grain));
        Ok(())
    })?;
    Ok((totals, gathering))
}

fn write_in_parts(intake: &Intake, target: &mut Target, most_bytes: usize) -> Result<Totals> {
    let (mut gathering, grain) = (Gathering::default(), target.grain());
    let routes = target.routes;
    let totals = intake.read(target.numbering(), &|origin, value| routes.keep(origin, value), |events| {
        gathering.add(events, grain);
        match gathering.bytes_held() > most_bytes {
            true => target.write(std::mem::take(&mut gathering).finish()),
            false => Ok(()),
        }
    })?;
    target.write(gathering.finish()).map(|()| totals)
}
