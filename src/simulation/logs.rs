//! Event logs, and their import.

use std::fmt::Write as _;

use super::setup::date_of;
use super::traffic::{Family, Visits};
use crate::ingest::import::{Import, Intake, OnOverlap, Options, Reading, TimeReader, Wanted};
use crate::model::Result;
use crate::run::Context;

/// Each row is a visit, so a user who is in another family must be active on that day too.
#[derive(Clone, derive_more::Debug)]
#[debug("a log of {:?}", Vec::from_iter(_0.iter().map(|(family, day, users)| (family, day, users.len()))))]
pub struct Log(pub Visits);

impl Log {
    fn as_csv(&self) -> String {
        let mut text = String::from("user,day,event\n");
        for (_, day, users) in self.0.iter().filter(|(family, ..)| *family == Family::Active) {
            let (on_ios, ordered) = (self.0.of(Family::Ios, day), self.0.of(Family::Order, day));
            for user in users {
                let event = if ordered.contains(user) { "order" } else { "visit" };
                // The segment is of a day, as an event is. A property would hold on the days without rows too.
                for event in [event].into_iter().chain(on_ios.contains(user).then_some("on_ios")) {
                    writeln!(text, "{user},{},{event}", date_of(day)).unwrap();
                }
            }
        }
        text
    }

    pub fn import(&self, context: Context) -> Result<()> {
        let job = context.job();
        let file = tempfile::Builder::new().suffix(".csv").tempfile().unwrap();
        std::fs::write(&file, self.as_csv()).unwrap();
        let columns =
            Wanted { event: (!job.has_keys() || !job.events.is_empty()).then(|| "event".into()), ..Wanted::default() };
        let times = TimeReader::new(job.timezone, None);
        let reading = Reading::new(columns, times, context.today() + 1);
        let intake = Intake { files: &[file.path().into()], reading, progress: &|_, _| {} };
        Import::read(context, intake, Options { on_overlap: OnOverlap::Add, ..Options::default() })?
            .write(context)?
            .completeness()
    }
}
