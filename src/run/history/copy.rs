//! Copies closed days from their keys, before a run counts them from the copies.

use std::collections::{BTreeMap, BTreeSet};

use super::sealing::Sighting;
use super::sources::warn_of_lost_keys;
use super::user_lists::UserLists;
use crate::compute::{Knowledge, Source};
use crate::model::{Day, Family, Input, Result, Span, despite_changes, list_days};
use crate::results::{Reading, Redo};
use crate::run::agenda::Agenda;
use crate::run::coverage::{Coverage, most_held};
use crate::run::{Batch, Context, Outcome, Request, discover, reach};
use crate::store::history::{
    Bitmap, Bitmaps, Copying, Damage, Forgotten, History, Pack, Writer, dimension_of, label, name_of,
};

pub struct Copier<'a> {
    pub context: &'a Context<'a>,
    pub request: &'a Request,
    pub agenda: &'a Agenda,
    pub source: &'a mut dyn Source,
    pub outcome: &'a mut Outcome,
    /// Fails when there is no point in working on.
    pub check: &'a dyn Fn() -> Result<()>,
    pub damage: &'a Damage,
    pub history: &'a History,
    pub forgotten: Forgotten,
    /// The days whose activity has been copied whole.
    pub whole: BTreeSet<Day>,
    /// The days whose keys were there, but held less than their copies.
    pub shrunk: BTreeSet<Day>,
}

/// What history has of a day, or of the undated inputs, and the inputs that may change it.
struct Work {
    day: Option<Day>,
    /// `None` if its record is damaged.
    old: Option<Bitmaps>,
    inputs: Vec<Input>,
}

impl Copier<'_> {
    pub fn copy(mut self, wanted: BTreeSet<Input>, writer: &mut Writer, lists: &mut UserLists) -> Result<()> {
        let Context { job, tuning, .. } = *self.context;
        let (is_first, forgotten) = (writer.catalog.days.is_empty(), self.forgotten.clone());
        let mut days = BTreeMap::<_, Vec<_>>::new();
        // Undated inputs come last, since the days show which forgotten users are back.
        wanted.into_iter().for_each(|input| days.entry((input.day.is_none(), input.day)).or_default().push(input));
        let work = self.history.for_each(&Vec::from_iter(days), |((_, day), inputs)| {
            Ok(Work { day: *day, old: self.history.bitmaps(*day)?, inputs: inputs.clone() })
        })?;
        let work: Vec<_> = work.into_iter().filter_map(|work| self.unsettled(work)).collect();
        let groups: Vec<_> = work.chunks(tuning.batch_days).collect();
        let batches: Vec<_> = groups.iter().map(|group| batch(group)).collect();
        self.source.keep_places();
        self.source.will_reread();
        discover(job, self.source, &batches)?;
        for (at, (group, batch)) in groups.iter().zip(&batches).enumerate() {
            if at > 0 {
                lists.copy(writer, false)?;
                writer.commit()?;
                self.request.check_window(job)?;
            }
            let coverage = Coverage::survey(job, self.source, &self.agenda.ledger, batch)?;
            let bytes = group.iter().flat_map(|work| &work.inputs).map(|input| coverage.listings[input].bytes());
            self.outcome.bytes_expected = self.outcome.bytes_read + bytes.sum::<u64>();
            (self.context.progress)(self.outcome.bytes_read, self.outcome.bytes_expected);
            if at + 1 == groups.len() {
                self.note_lifetime(&coverage)?;
            }
            self.copy_group(group, &batches[at..], coverage, writer)?;
        }
        if self.forgotten != forgotten {
            writer.set_forgotten(&self.forgotten)?;
        }
        if !self.shrunk.is_empty() {
            let days = list_days(self.shrunk.iter().copied());
            tracing::warn!(
                "history keeps its copy of {days}, since the keys now hold less. `backfill --force` accepts them"
            );
        }
        let whole = Span::runs(self.whole).pop().filter(|_| is_first);
        whole.inspect(|days| tracing::info!("history is whole from {}", days.first));
        lists.copy(writer, false)
    }

    /// Leaves out what a run that did not finish has sealed already.
    fn unsettled(&self, mut work: Work) -> Option<Work> {
        let job = self.context.job;
        let is_settled = |input: &Input, old: &Bitmap| {
            let is_current = old.keys > 0 || old.templates == job.spell_templates(input.family);
            old.sealed && old.knowledge == Knowledge::Known && is_current && !self.damage.contains(&old.blocks.index)
        };
        if let (Some(old), None) = (&work.old, self.redo(work.day)) {
            work.inputs.retain(|input| !old.get(&name_of(job, input.family)).is_some_and(|old| is_settled(input, old)));
        }
        (!work.inputs.is_empty()).then_some(work)
    }

    fn accepts_less(&self) -> bool {
        self.request.accept_change || self.request.backfill.is_some_and(|backfill| backfill.force)
    }

    fn redo(&self, day: Option<Day>) -> Option<Redo> {
        self.agenda.ledger.day(day?).redo
    }

    fn note_lifetime(&mut self, coverage: &Coverage) -> Result<()> {
        let (job, activity) =
            (self.context.job, coverage.listings.iter().filter(|(it, _)| it.family == Family::Activity));
        if let Some((day, piece)) = activity.rev().find_map(|(input, listing)| input.day.zip(listing.pieces.first()))
            && let Some(time_to_live) = self.source.time_to_live(Input::activity(day), *piece)?
        {
            self.outcome.key_lifetime_days = Some(reach::lifetime_days(job, day, self.request.now, time_to_live));
        }
        Ok(())
    }

    /// `batches` start with the group's own.
    fn copy_group(&mut self, group: &[Work], batches: &[Batch], first: Coverage, writer: &mut Writer) -> Result<()> {
        let (job, mut latest) = (self.context.job, None);
        for work in group {
            despite_changes(|change| {
                if let Some(change) = change {
                    tracing::warn!("{change}; copying the day again");
                    discover(job, self.source, batches)?;
                    latest = Some(Coverage::survey(job, self.source, &self.agenda.ledger, &batches[0])?);
                }
                self.copy_day(work, latest.as_ref().unwrap_or(&first), &first, writer)
            })?;
        }
        Ok(())
    }

    /// Keys that were there at `first` and have gone since are lost, as if a run had read them.
    fn copy_day(&mut self, work: &Work, coverage: &Coverage, first: &Coverage, writer: &mut Writer) -> Result<()> {
        let job = self.context.job;
        let (mut pack, mut bitmaps) = (writer.pack(&label(work.day)), work.old.clone().unwrap_or_default());
        let with_keys = work.inputs.iter().filter(|input| coverage.listings[input].keys > 0);
        let found: BTreeSet<_> = with_keys.filter_map(|input| Some(&dimension_of(job, input.family)?.name)).collect();
        for &input in &work.inputs {
            let dimension = dimension_of(job, input.family);
            let (name, keys) = (name_of(job, input.family), coverage.listings[&input].keys);
            let knowledge = match (keys, first.listings[&input].keys) {
                (0, 1..) => Knowledge::Gone,
                (now, before) if now < before => coverage.of(input).max(Knowledge::Shrunk),
                // Many a value has nobody on a day.
                (0, _)
                    if coverage.of(input) == Knowledge::Unknown
                        && dimension.is_some_and(|it| found.contains(&it.name)) =>
                {
                    Knowledge::Known
                }
                _ => coverage.of(input),
            };
            let templates = job.spell_templates(input.family);
            let seen = Sighting {
                templates: &templates,
                keys,
                is_known: knowledge == Knowledge::Known,
                days_late: input.day.map_or(-1, |day| self.agenda.last_closed - day - i32::from(job.lookback_days)),
                force: self.redo(input.day) == Some(Redo::Force),
            };
            // A day that is unknown has no copy at all, so that nothing in it is ever taken for nobody.
            let has_day = input.family == Family::Activity
                || bitmaps.contains_key(&name_of(job, Family::Activity))
                || keys > 0 && work.old.is_some();
            let mut copy = |this: &mut Self| this.copy_input(input, coverage, seen, writer, &mut pack);
            let new = match (input.day, bitmaps.get(&name)) {
                (_, None) if seen.is_known && keys == 0 && dimension.is_some_and(|it| !it.is_listed) => None,
                (None, Some(old)) if !seen.is_known || seen.has_lost_keys(old) && !self.accepts_less() => {
                    // The existing users are needed only once.
                    if old.knowledge == Knowledge::Known && input != Input::EXISTING {
                        warn_of_lost_keys(job, input);
                    }
                    Some(Bitmap { knowledge: old.knowledge.max(Knowledge::Shrunk), ..old.clone() })
                }
                (None, _) => seen.is_known.then(|| copy(self)).transpose()?,
                (Some(day), Some(old)) if old.knowledge != Knowledge::Gone => {
                    let new = seen.may_replace(old, u64::MAX).then(|| copy(self)).transpose()?;
                    let new = new.filter(|new| seen.may_replace(old, new.most_users));
                    self.shrunk.extend((new.is_none() && keys > 0).then_some(day));
                    let most_before = if seen.force { 0 } else { old.most_users };
                    let new = new.map(|new| Bitmap { most_users: new.most_users.max(most_before), ..new });
                    Some(new.unwrap_or_else(|| seen.keep(old)))
                }
                (Some(_), _) if knowledge <= Knowledge::Shrunk && has_day => {
                    let new = copy(self)?;
                    Some(Bitmap { knowledge: new.knowledge.max(knowledge), ..new })
                }
                (Some(_), None) if knowledge == Knowledge::Gone && !bitmaps.is_empty() => {
                    let blocks = writer.add_nobody(&mut pack)?;
                    Some(Bitmap {
                        knowledge,
                        sealed: seen.seals(),
                        templates,
                        keys: 0,
                        most_users: 0,
                        all_of: None,
                        blocks,
                    })
                }
                (Some(_), _) => None,
            };
            bitmaps.extend(new.map(|new| (name, new)));
        }
        let activity = bitmaps.get(&name_of(job, Family::Activity));
        self.whole.extend(work.day.filter(|_| activity.is_some_and(|it| it.knowledge == Knowledge::Known)));
        match bitmaps.is_empty() || work.old.as_ref() == Some(&bitmaps) {
            true => Ok(()),
            false => writer.set_bitmaps(work.day, pack, bitmaps),
        }
    }

    fn copy_input(
        &mut self,
        input: Input,
        coverage: &Coverage,
        seen: Sighting,
        writer: &mut Writer,
        pack: &mut Pack,
    ) -> Result<Bitmap> {
        let Context { job, tuning, progress, .. } = *self.context;
        let (outcome, check) = (&mut *self.outcome, self.check);
        let mut advance = |bytes| {
            outcome.bytes_read += bytes;
            progress(outcome.bytes_read, outcome.bytes_expected);
            check()
        };
        let copying = Copying {
            input,
            listing: &coverage.listings[&input],
            left_out: &self.forgotten.left_out_of(input),
            watched: &self
                .forgotten
                .places(|user| !user.is_back && input.family == Family::Activity && input.day > Some(user.through)),
            kernel: tuning.kernel,
            read_rate: job.source.max_read_rate,
        };
        let copied = copying.write(self.source, writer, pack, &mut advance)?;
        self.forgotten.welcome_back(&copied.watched);
        // The job may have read more, before it kept history.
        let now = Reading { keys: seen.keys, users: copied.users };
        let most = most_held(job, &self.agenda.ledger, input).filter(|_| !seen.force && input.day.is_some());
        let has_shrunk = most.is_some_and(|most| now.has_shrunk_from(most));
        Ok(Bitmap {
            knowledge: if has_shrunk { Knowledge::Shrunk } else { Knowledge::Known },
            sealed: seen.seals(),
            templates: seen.templates.into(),
            keys: seen.keys,
            most_users: copied.users,
            all_of: dimension_of(job, input.family).filter(|it| !it.is_listed).map(|it| it.name.clone()),
            blocks: copied.blocks,
        })
    }
}

fn batch(group: &[Work]) -> Batch {
    let due: Vec<_> = group.iter().filter_map(|work| work.day).collect();
    let inputs = group.iter().flat_map(|work| &work.inputs).copied().chain(due.iter().copied().map(Input::activity));
    let inputs = Vec::from_iter(BTreeSet::from_iter(inputs));
    Batch { due, inputs }
}
