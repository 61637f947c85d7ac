//! What the ledger remembers of each input.

use super::{Coverage, is_forced};
use crate::compute::source::Knowledge;
use crate::model::calendar::Day;
use crate::model::job::{Family, Input, Job, Template};
use crate::results::{Ledger, Reading};

impl Coverage<'_> {
    /// Compares what was read with the ledger, and records what has not shrunk. `users` are each readable
    /// day's, before `exclude`.
    pub fn record(&mut self, ledger: &mut Ledger, users: impl IntoIterator<Item = (Day, u64)>) {
        for (day, users) in users {
            let input = Input::activity(day);
            let now = Reading { keys: self.listings[&input].keys, users };
            match most_held(self.job, ledger, input).filter(|_| !is_forced(ledger, day)) {
                Some(most) if now.has_shrunk_from(most) => _ = self.knowledge.insert(input, Knowledge::Shrunk),
                most => {
                    let users = most.map_or(users, |most| most.users.max(users));
                    set_most_held(self.job, ledger, input, Reading { users, ..now });
                }
            }
        }
        for input in
            self.readable().into_iter().filter(|input| !matches!(input.family, Family::Activity | Family::Exclude))
        {
            set_most_held(self.job, ledger, input, Reading { keys: self.listings[&input].keys, users: 0 });
        }
        self.note_shards(&mut ledger.shards);
        let days = self.listings.keys().filter(|input| input.family == Family::Activity).filter_map(|input| input.day);
        let keeps_first_days = self.job.keeps_first_days();
        for day in days.filter(|_| keeps_first_days) {
            let first_days = &mut ledger.day_mut(day).first_days;
            match self.of(Input::activity(day)) {
                Knowledge::Known => *first_days = Some(Knowledge::Known),
                _ => _ = first_days.get_or_insert(Knowledge::Unknown),
            }
        }
    }
}

/// `None` if the job has never read `input`.
pub fn most_held(job: &Job, ledger: &Ledger, input: Input) -> Option<Reading> {
    let counts = match (input.family, input.day) {
        (Family::Activity, Some(day)) => return ledger.day(day).reading,
        (_, Some(day)) => &ledger.day(day).other_keys,
        (_, None) => &ledger.undated_keys,
    };
    let keys = *ledger_names(job, input.family).iter().filter_map(|name| counts.get(name)).max()?;
    Some(Reading { keys, users: keys.min(1) })
}

pub fn set_most_held(job: &Job, ledger: &mut Ledger, input: Input, reading: Reading) {
    let counts = match (input.family, input.day) {
        (Family::Activity, Some(day)) => return ledger.day_mut(day).reading = Some(reading),
        (_, Some(day)) => &mut ledger.day_mut(day).other_keys,
        (_, None) => &mut ledger.undated_keys,
    };
    let [templates, name] = ledger_names(job, input.family);
    counts.insert(templates, reading.keys);
    counts.extend((reading.keys > 0).then_some((name, 1)));
}

/// Keys are counted by template, so that a name can be pointed at fewer keys or the keys given another name.
/// The name remembers only that there were some, so that a slip in its template does not read as nobody.
fn ledger_names(job: &Job, family: Family) -> [String; 2] {
    [job.templates(family).iter().map(Template::to_string).collect::<Vec<_>>().join(" "), job.family_name(family)]
}
