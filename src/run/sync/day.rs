//! Copies the inputs of one day. `knowledge::judge` says what each copy is then worth.

use super::plan::DayPlan;
use crate::compute::{Knowledge, Source};
use crate::model::{A_DAY, Day, Family, FieldType, Input, Job, Result};
use crate::results::Lock;
use crate::run::agenda::Agenda;
use crate::run::coverage::{KeySurvey, with_sighted_keys};
use crate::run::knowledge::{Keys, Memory, Observation, Timing, Users, judge, state_of_keys};
use crate::run::outcome::Outcome;
use crate::run::request::{Context, Request};
use crate::store::history::{Bitmap, Damage, DayCopy, Pack, Writer, dimension_group, group_of, warn_of_lost_keys};
use crate::store::{Forgotten, InputRecord};

pub struct DayCopier<'a, 'w> {
    pub context: Context<'a>,
    /// The job with all the values that are copied.
    pub job: &'a Job,
    pub lock: &'a Lock,
    pub agenda: &'a Agenda,
    pub outcome: &'a mut Outcome,
    pub keys: &'a mut dyn Source,
    pub survey: &'a KeySurvey,
    /// Keys that were there at the run's first look and have gone since are lost, as if a run had read them.
    pub first_survey: &'a KeySurvey,
    pub damage: &'a Damage,
    /// See `Agenda::unchecked_days`.
    pub unchecked_days: &'a mut Vec<Day>,
    pub forgotten: &'a mut Forgotten,
    /// Whether an undated bitmap that has lost keys replaces its copy.
    pub accepts_less: bool,
    pub writer: &'a mut Writer<'w>,
    pub pack: Pack,
}

/// What became of one input.
#[derive(Debug, Clone, Copy)]
pub struct Finding {
    pub input: Input,
    pub has_keys: bool,
    pub state_of_keys: Knowledge,
    /// Whether the keys are there, and lack users that the copy keeps.
    pub keys_hold_less: bool,
    /// What is known of the copy and how many users it has, if there is one.
    pub before: Option<(Knowledge, u64)>,
    pub after: Option<(Knowledge, u64)>,
    /// Whether the new copy takes the place of a damaged one.
    pub was_damaged: bool,
    /// Whether force was asked for, and cannot apply because the copy has imported users.
    pub keeps_imported_users: bool,
    /// Whether the copy of an amount has changed, which its number of users need not show.
    pub has_other_amounts: bool,
}

impl Finding {
    /// A day can have thousands of inputs, and a run remembers only what it has more to do or say about.
    pub fn is_notable(&self) -> bool {
        matches!(self.input.family, Family::Activity | Family::Existing) || self.keys_hold_less || self.was_damaged
    }
}

/// An input that is an amount with keys.
#[derive(Clone, Copy)]
pub struct AmountOfDay {
    pub input: Input,
    pub day: Day,
    pub field_type: FieldType,
    /// Whether the day's activity holds less than its copy, as after the server has gone back in time.
    pub has_activity_shrunk: bool,
}

pub(super) struct Decision {
    pub state_of_keys: Knowledge,
    /// The copy that is to take the place of the old one, if any is.
    pub new: Option<Bitmap>,
    /// Whether the old copy is damaged, and has been made again.
    pub is_repair: bool,
    /// Whether the input is an amount, and some user's is not what its copy had.
    pub has_other_amounts: bool,
}

impl Decision {
    pub fn of(state_of_keys: Knowledge, new: Option<Bitmap>) -> Self {
        Self { state_of_keys, new, is_repair: false, has_other_amounts: false }
    }
}

/// Whether undated bitmaps that hold less may replace their copies. Forcing the days that a loss of the server's data
/// interrupted must not do that too.
pub fn accepts_less(request: &Request, agenda: &Agenda) -> bool {
    let accepts_interrupted_days = agenda.due.iter().any(|day| agenda.ledger.interrupted.contains(day));
    let is_asked = request.accept_change || request.is_forced() && !accepts_interrupted_days;
    is_asked && agenda.remembered.server.loss_noticed_on.is_none()
}

impl DayCopier<'_, '_> {
    pub fn copy(mut self, plan: &DayPlan) -> Result<Vec<Finding>> {
        let job = self.job;
        let mut copy = plan.old.clone().unwrap_or_default();
        // Many a value has nobody on a day. If some have keys, those of the others cannot have expired.
        let has_keys = |dimension: &&usize| {
            let is_own =
                |input: &Input| matches!(input.family, Family::Value(at) if job.values[at].dimension == **dimension);
            plan.inputs().any(|input| is_own(&input) && self.survey.key_count(input) > 0)
        };
        let complete = plan.searched.iter().filter(has_keys).map(|at| dimension_group(&job.dimensions[*at].name));
        copy.complete.extend(complete);
        plan.crowded.iter().for_each(|dimension| doubt_dimension(job, &mut copy, *dimension));

        let mut findings = Vec::new();
        let mut is_replaced = false;
        // If a final day's keys have gone back in time or begun to expire, no whole copy can be made of them any more.
        let mut have_keys_fallen_behind = false;
        let mut expired_activity_keys = 0;
        let mut has_activity_shrunk = false;
        for input in plan.inputs() {
            let name = job.family_name(input.family);
            let summary = |bitmap: &Bitmap| (bitmap.record.knowledge, bitmap.blocks.users);
            let (old, has_keys) = (copy.bitmaps.get(&name), self.survey.key_count(input) > 0);
            let Decision { state_of_keys, mut new, is_repair, has_other_amounts } =
                match (input.day, job.field_type(input.family)) {
                    (Some(day), Some(field_type)) => {
                        self.copy_amount(AmountOfDay { input, day, field_type, has_activity_shrunk }, old, &copy)?
                    }
                    (Some(_), None) => self.copy_dated(input, old, &copy)?,
                    (None, _) => self.copy_undated(input, old, &copy)?,
                };
            if input.family == Family::Activity {
                let is_whole_and_final =
                    old.is_some_and(|old| old.record.knowledge == Knowledge::Known && old.record.is_final);
                has_activity_shrunk = state_of_keys == Knowledge::Shrunk;
                have_keys_fallen_behind = is_whole_and_final && has_activity_shrunk;
                expired_activity_keys = old.filter(|_| !has_keys).map_or(0, |old| old.record.keys);
            } else if old.is_none_or(|old| old.record.knowledge != Knowledge::Known || !old.record.is_final)
                && (have_keys_fallen_behind || self.may_be_half_expired(input, expired_activity_keys)?)
            {
                new.iter_mut().for_each(|new| new.record.knowledge = new.record.knowledge.max(Knowledge::Partial));
            }
            let before = old.map(summary);
            let keys_hold_less = has_keys && old.is_some() && state_of_keys != Knowledge::Known;
            let after = new.as_ref().map(summary).or(before);
            let was_damaged = is_repair || plan.old.is_none() && new.is_some();
            let is_forced = input.day.is_some_and(|day| self.agenda.ledger.is_forced(day));
            let keeps_imported_users = is_forced && has_keys && old.is_some_and(|old| old.record.is_imported);
            findings.push(Finding {
                input,
                has_keys,
                state_of_keys,
                keys_hold_less,
                before,
                after,
                was_damaged,
                keeps_imported_users,
                has_other_amounts,
            });
            let Some(new) = new else { continue };
            is_replaced |= was_damaged || has_other_amounts || has_keys && (input.day.is_none() || is_forced);
            if let Family::Value(at) = input.family {
                let value = &job.values[at];
                let known = self.writer.catalog.values.entry(job.dimensions[value.dimension].name.clone()).or_default();
                known.insert(value.text.clone());
            }
            copy.bitmaps.insert(name, new);
        }

        for at in &plan.searched {
            // If the keys were lost before the day was final, values that the job never saw may have had users too.
            let group = dimension_group(&job.dimensions[*at].name);
            let is_whole = |finding: &Finding| matches!(finding.after, Some((Knowledge::Known, _)));
            let mut own = findings
                .iter()
                .filter(|finding| group_of(job, finding.input.family).as_ref() == Some(&group))
                .peekable();
            if own.peek().is_some() && !own.any(is_whole) {
                copy.complete.remove(&group);
            }
        }

        let is_worth_writing = match &plan.old {
            // A backup may yet bring a damaged record back, so only a whole day takes its place.
            None => plan.day.is_none() || copy.activity().is_some_and(|it| it.record.knowledge == Knowledge::Known),
            Some(old) => !copy.bitmaps.is_empty() && (is_replaced || !hold_the_same(old, &copy)),
        };
        if is_worth_writing {
            plan.old.iter().try_for_each(|old| self.leave_old_packs(old, &mut copy))?;
            self.writer.set_day(plan.day, self.pack, copy)?;
        } else if plan.old.is_none() {
            findings.iter_mut().for_each(|finding| (finding.after, finding.was_damaged) = (None, false));
        }
        Ok(findings)
    }

    pub(super) fn copy_dated(&mut self, input: Input, old: Option<&Bitmap>, day: &DayCopy) -> Result<Decision> {
        let templates = self.job.spell_templates(input.family);
        let mut seen = self.observe(input, &templates);
        let marks = self.high_water_marks(input, old);
        // A copy that is `Gone` only marks where there once were users.
        let earlier = old.filter(|old| old.record.knowledge != Knowledge::Gone);
        let memory = match (&marks, earlier) {
            (Some(marks), Some(_)) => Memory::Copied(marks),
            (marks, _) => Memory::counted(marks.as_ref()),
        };
        if self.survey.key_count(input) == 0 || seen.keys == Keys::Missing && earlier.is_none() {
            let record = judge(memory, &seen);
            let new = match (earlier, record.knowledge) {
                (Some(old), _) => {
                    let mut kept = old.clone();
                    kept.record = record;
                    Some(kept)
                }
                // A day that is unknown has no copy at all, so that nothing in it is ever taken for nobody.
                (None, Knowledge::Known) if input.family == Family::Activity || day.activity().is_some() => {
                    self.nobody(input, record, day)?
                }
                (None, Knowledge::Gone) if old.is_none() && !day.bitmaps.is_empty() => {
                    Some(Bitmap::new(InputRecord { keys: 0, ..record }, self.writer.add_nobody(&mut self.pack)?))
                }
                (None, _) => None,
            };
            return Ok(Decision::of(state_of_keys(memory, &seen), new));
        }

        // Force takes the keys' word for who came, but not where they cannot know. Imported users are in no key, and
        // after a loss of the server's data the copy is all that is left of the earlier hours.
        let replaces =
            seen.is_forced && seen.keys != Keys::Missing && !input.day.is_some_and(|day| self.was_interrupted(day));
        let kept = earlier.filter(|old| !replaces || old.record.is_imported);
        let copied = match kept {
            None => self.write(input, None)?,
            Some(old) if self.damage.contains(&old.blocks.index) => None,
            Some(old) => match self.writer.committed().reader(old)? {
                Some(reader) => self.add_keys_to(input, old, reader)?,
                None => None,
            },
        };
        let Some((copied, keys_digest)) = copied else {
            // The copy may hold more users than its keys ever did at one time.
            let users_in_copy = old.map_or(0, |old| old.blocks.users);
            let marks = marks.map(|marks| InputRecord { most_users: marks.most_users.max(users_in_copy), ..marks });
            return self.replace_damaged(input, marks, seen);
        };
        // Keys are still whole when the application has cleared forgotten users from them. Any other loss shows in the
        // users who are only in the copy.
        let cleared = match kept {
            Some(old) => old
                .record
                .most_users
                .saturating_sub(copied.source_users)
                .min(self.forgotten.left_out_of(input).len() as u64),
            None => 0,
        };
        seen.users = Some(Users { in_keys: copied.source_users + cleared, only_in_copy: copied.missing_users });
        let last_read = keys_digest.last_read(&copied, self.forgotten, input);
        let mut new = Bitmap::new(judge(memory, &seen), copied.blocks);
        new.last_read = last_read;
        Ok(Decision::of(state_of_keys(memory, &seen), Some(new)))
    }

    /// A day's keys get their TTLs at different hours. So an input that is in its last day of life, and has fewer keys
    /// than the day's activity had before it expired, may have lost the others.
    fn may_be_half_expired(&mut self, input: Input, expired_activity_keys: u64) -> Result<bool> {
        let listing = self.survey.listings.get(&input).filter(|listing| listing.keys < expired_activity_keys);
        let Some(&piece) = listing.and_then(|listing| listing.pieces.first()) else { return Ok(false) };
        Ok(self.keys.time_to_live(input, piece)?.is_some_and(|left| left < A_DAY))
    }

    pub(super) fn was_interrupted(&self, day: Day) -> bool {
        let Agenda { ledger, remembered, .. } = self.agenda;
        ledger.interrupted.contains(&day) || remembered.server.loss_noticed_on.is_some() && self.agenda.is_open(day)
    }

    /// A backup may yet bring the damaged copy back, so only keys that hold all that it did take its place.
    fn replace_damaged(&mut self, input: Input, marks: Option<InputRecord>, mut seen: Observation) -> Result<Decision> {
        let memory = Memory::counted(marks.as_ref());
        let has_other_users = marks.as_ref().is_some_and(|marks| marks.is_imported) && !seen.is_forced;
        if has_other_users || state_of_keys(memory, &seen) != Knowledge::Known {
            return Ok(Decision::of(state_of_keys(memory, &seen), None));
        }
        let copied = self.write(input, None)?.map(|(copied, _)| copied);
        seen.users = copied.as_ref().map(|copied| Users { in_keys: copied.source_users, only_in_copy: 0 });
        let record = InputRecord { is_imported: false, ..judge(memory, &seen) };
        let whole = copied.filter(|_| record.knowledge == Knowledge::Known);
        let (state, new) = (record.knowledge, whole.map(|copied| Bitmap::new(record, copied.blocks)));
        Ok(Decision { is_repair: new.is_some(), ..Decision::of(state, new) })
    }

    fn copy_undated(&mut self, input: Input, old: Option<&Bitmap>, day: &DayCopy) -> Result<Decision> {
        let templates = self.job.spell_templates(input.family);
        let mut seen = self.observe(input, &templates);
        let mut marks = self.high_water_marks(input, old);
        if input == Input::EXCLUDE {
            // `check_exclusions` has judged its keys, so only its users are compared here.
            marks = marks
                .filter(|_| seen.keys != Keys::Quiet && !seen.is_forced)
                .map(|marks| InputRecord { keys: 0, ..marks });
        } else if seen.is_forced && matches!(input.family, Family::Value(_)) {
            // A value may rightly be left with nobody.
            marks = None;
        }
        let memory = Memory::counted(marks.as_ref());
        let mut copied = None;
        if matches!(seen.keys, Keys::Present(_)) && state_of_keys(memory, &seen) == Knowledge::Known {
            copied = self.write(input, None)?.map(|(copied, _)| copied);
            seen.users = copied.as_ref().map(|copied| Users { in_keys: copied.source_users, only_in_copy: 0 });
        }
        let state = state_of_keys(memory, &seen);
        let new = match (state, copied, old) {
            (Knowledge::Known, Some(copied), _) => Some(Bitmap::new(judge(Memory::Nothing, &seen), copied.blocks)),
            (Knowledge::Known, None, None) => self.nobody(input, judge(Memory::Nothing, &seen), day)?,
            (Knowledge::Known, None, Some(_)) => {
                Some(Bitmap::new(judge(Memory::Nothing, &seen), self.writer.add_nobody(&mut self.pack)?))
            }
            (_, _, Some(old)) => {
                // The existing users are needed only once, so their keys may go.
                if old.record.knowledge == Knowledge::Known && input != Input::EXISTING {
                    warn_of_lost_keys(self.job, input);
                }
                let knowledge = judge(Memory::Copied(marks.as_ref().unwrap_or(&old.record)), &seen).knowledge;
                Some(Bitmap::new(InputRecord { knowledge, ..old.record.clone() }, old.blocks.clone()))
            }
            (_, _, None) => None,
        };
        Ok(Decision::of(state, new))
    }

    /// An empty copy, unless the day says already that the input had nobody.
    fn nobody(&mut self, input: Input, record: InputRecord, day: &DayCopy) -> Result<Option<Bitmap>> {
        if group_of(self.job, input.family).is_some_and(|group| day.complete.contains(&group)) {
            return Ok(None);
        }
        Ok(Some(Bitmap::new(record, self.writer.add_nobody(&mut self.pack)?)))
    }

    pub(super) fn observe<'t>(&self, input: Input, templates: &'t str) -> Observation<'t> {
        let (timing, is_forced) = match input.day {
            None if self.agenda.remembered.server.loss_noticed_on.is_some() => {
                (Timing::UndatedAfterLoss, self.accepts_less)
            }
            None => (Timing::Undated, self.accepts_less),
            Some(day) => {
                let timing = match self.agenda.last_closed - day - i32::from(self.job.lookback_days) {
                    ..0 => Timing::Provisional,
                    0 => Timing::TurningFinal,
                    1.. => Timing::Overdue,
                };
                (timing, self.agenda.ledger.is_forced(day))
            }
        };
        Observation { templates, keys: self.survey.keys(input), users: None, timing, is_forced }
    }

    /// The most that the input is known to have held. The job may have counted more before it kept history.
    pub(super) fn high_water_marks(&self, input: Input, old: Option<&Bitmap>) -> Option<InputRecord> {
        let counted = self.agenda.ledger.input(self.job, input);
        let marks = match old.map(|old| old.record.clone()) {
            Some(record) if record.knowledge >= Knowledge::Shrunk && input.day.is_some() => {
                let most_users = counted.map_or(0, |counted| counted.most_users).max(record.most_users);
                Some(InputRecord {
                    most_users: most_users.max(u64::from(record.knowledge == Knowledge::Gone)),
                    ..record
                })
            }
            record => record.or(counted),
        };
        let sighted = self.first_survey.key_count(input);
        if self.survey.key_count(input) < sighted {
            Some(with_sighted_keys(self.job, input, marks, sighted))
        } else {
            marks
        }
    }
}

/// What was copied of a dimension before it passed its limit lacks the values and the users that have come since.
fn doubt_dimension(job: &Job, copy: &mut DayCopy, dimension: usize) {
    copy.complete.remove(&dimension_group(&job.dimensions[dimension].name));
    let prefix = job.value_name_prefix(dimension);
    for (_, bitmap) in copy.bitmaps.iter_mut().filter(|(name, _)| name.starts_with(&prefix)) {
        bitmap.record.knowledge = bitmap.record.knowledge.max(Knowledge::Partial);
    }
}

/// A union that has as many users as before has the same ones.
fn hold_the_same(old: &DayCopy, new: &DayCopy) -> bool {
    let contents = |copy: &DayCopy| {
        let bitmaps = copy.bitmaps.iter();
        let bitmaps =
            bitmaps.map(|(name, it)| (name.clone(), it.record.clone(), it.blocks.users, it.last_read.clone()));
        (copy.complete.clone(), Vec::from_iter(bitmaps))
    };
    contents(old) == contents(new)
}
