//! Figures that have left Redis for history. Their day's hash keeps only its status and a digest of what it held.

use parking_lot::Mutex;

use super::day::{FINAL, IN_HISTORY};
use super::{Results, to_json};
use crate::compute::Tuning;
use crate::model::{Day, Error, Job, Result, Stop};
use crate::store::history::{Access, Group, History, group_of};
use crate::store::{Fields, Write};

/// A run may replace a month's copy between the reads of the catalog and of the copy.
const ATTEMPTS: usize = 3;

/// Opens history only once a day that has moved is asked for.
pub(super) struct MovedFigures {
    job: Job,
    tuning: Tuning,
    stop: Stop,
    /// The last that was read. A day's digest shows whether it is still current.
    month: Mutex<Group>,
}

fn digest(fields: &Fields) -> String {
    sha1_smol::Sha1::from(to_json(fields)).digest().to_string()
}

impl MovedFigures {
    pub fn new(job: &Job, tuning: &Tuning, stop: &Stop) -> Self {
        Self { job: job.clone(), tuning: *tuning, stop: stop.clone(), month: Mutex::default() }
    }

    fn read(&self, key: &str, expected: &str) -> Result<Fields> {
        let mut month = self.month.lock();
        for attempt in 0..=ATTEMPTS {
            if let Some(fields) = month.hashes.get(key).filter(|fields| digest(fields) == expected) {
                return Ok(fields.clone());
            }
            if attempt < ATTEMPTS {
                let history = History::open(&self.job, Access::Read, &self.tuning, &self.stop)?;
                *month = history.ok_or_else(|| without_history(key))?.group(&group_of(key))?.unwrap_or_default();
            }
        }
        let days = key.rsplit_once('-').map_or(key, |(month, _)| month);
        Err(Error::invalid(format!(
            "the figures of {key:?} were moved to history, which does not have them whole. Check history.url, or put \
             its objects back from a backup. Failing that, delete {days}-*, and the next run counts those days again"
        )))
    }
}

fn without_history(key: &str) -> Error {
    Error::invalid(format!(
        "the figures of {key:?} were moved to history, and the job file has no [history]. Put it back: a run without \
         figures_in_redis_days then returns them to Redis"
    ))
}

impl Results {
    /// The figures that a day's hash stands for, if they have moved.
    pub(super) fn moved_figures(&self, key: &str, fields: &Fields) -> Result<Option<Fields>> {
        let read = |digest: &String| self.moved.as_ref().ok_or_else(|| without_history(key))?.read(key, digest);
        fields.get(IN_HISTORY).map(read).transpose()
    }

    /// The hashes of days, whole, wherever their figures are.
    pub fn day_hashes(&self, keys: &[String]) -> Result<Vec<Fields>> {
        let whole = |(key, fields): (&String, Fields)| Ok(self.moved_figures(key, &fields)?.unwrap_or(fields));
        keys.iter().zip(self.store.hashes(keys)?).map(whole).collect()
    }

    pub fn have_moved(&self, days: &[Day]) -> Result<Vec<bool>> {
        let keys: Vec<_> = days.iter().map(|day| self.key(day)).collect();
        Ok(self.store.field(&keys, IN_HISTORY)?.iter().map(Option::is_some).collect())
    }

    /// `None` unless the day is final and `copy` has exactly its figures.
    pub fn write_move_out(&self, day: Day, copy: &Group) -> Result<Option<Vec<Write>>> {
        let (key, fields) = (self.key(day), self.hash(&day.to_string())?);
        let can_move = fields.get(FINAL).is_some_and(|flag| flag == "1") && copy.hashes.get(&key) == Some(&fields);
        let left = vec![(FINAL.into(), "1".into()), (IN_HISTORY.into(), digest(&fields))];
        Ok(can_move.then(|| vec![Write::Delete(key.clone()), Write::SetFields(key, left)]))
    }

    pub fn write_move_back(&self, day: Day) -> Result<Vec<Write>> {
        let key = self.key(day);
        let fields = self.day_hashes(std::slice::from_ref(&key))?.into_iter().flatten().collect();
        Ok(vec![Write::SetFields(key.clone(), fields), Write::RemoveFields(key, vec![IN_HISTORY.into()])])
    }
}
