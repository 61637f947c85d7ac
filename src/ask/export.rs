//! Every user's activity, events and amounts on each day, as rows for other tools.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::bitmaps::{Bitmaps, Goal, Survey};
use super::groups::parse;
use super::ids::Namer;
use super::row::check_limits;
use crate::compute::entries::{Entry, Section, sections};
use crate::compute::{InterimBitmaps, or_into, set_bits};
use crate::model::{
    BLOCK_BYTES, BlockId, Day, Error, Evidence, Family, Job, Measure, Name, Need, Result, Set, Span, Sum, When,
    check_order, list_days, list_some,
};

/// Days are surveyed together until they have this many inputs, since a survey may have to search for keys.
const INPUTS_A_SURVEY: usize = 2000;

#[derive(Debug, Clone, clap::Args)]
#[group(skip)]
pub struct Export {
    /// The first day [default: the first that is known]
    #[arg(long, value_name = "DAY")]
    pub from: Option<When>,
    /// The last day [default: the last that has closed]
    #[arg(long, value_name = "DAY")]
    pub to: Option<When>,
    /// On each day, only the users who are in this set, such as country=DE
    #[arg(long = "where", value_name = "SET")]
    pub filter: Option<String>,
}

/// The rows of one name on one day, for some of its users.
pub struct Rows<'a> {
    pub date: Day,
    pub name: &'a str,
    /// The values are in units of the last of so many decimals.
    pub decimals: u8,
    /// Each user's id, with their count or amount if there is one.
    pub users: Vec<(&'a str, Option<i64>)>,
}

/// Something that a user can have a row for.
struct Series {
    name: String,
    family: Family,
    /// Where its values come from. Only history has any.
    quantity: Option<Family>,
}

/// What is missing from the rows.
#[derive(Default)]
struct Gaps {
    unknown_days: BTreeSet<Day>,
    partial_days: BTreeSet<Day>,
    /// The events and amounts that are not whole on some day whose activity is, and those days.
    names: BTreeSet<String>,
    days_of_names: BTreeSet<Day>,
}

pub struct Listed {
    pub days: Span,
    /// Those of them that have no rows because nothing is known of them.
    pub unknown_days: Vec<Day>,
}

impl Export {
    /// The days that the flags name.
    pub fn days(&self) -> impl Iterator<Item = When> {
        self.from.into_iter().chain(self.to)
    }

    /// Gives all the rows, day by day, and says which days they were of.
    pub fn list(&self, bitmaps: &mut Bitmaps, mut emit: impl FnMut(Rows) -> Result<()> + Send) -> Result<Listed> {
        let filter = self.filter.as_deref().map(|text| parse(bitmaps, "--where", text)).transpose()?;
        let days = self.days_to_list(bitmaps, filter.as_ref())?;
        let (job, all_series) = (bitmaps.job, Series::all(bitmaps));
        let measure = |day: Day, series: &Series| {
            let users = Set::Name(Name::Daily(series.family));
            let users = filter.iter().cloned().fold(users, Set::and);
            let sum = series.quantity.map(|quantity| Sum::new(quantity, Span::day(day)));
            Measure::new(day, users, None).summing(sum)
        };
        check_limits([measure(days.first, &all_series[0])])?;

        let (mut namer, mut gaps) = (Namer::new(bitmaps.deployment, bitmaps.history)?, Gaps::default());
        let interim = &InterimBitmaps::default();
        for batch in days.days().collect_vec().chunks((INPUTS_A_SURVEY / (2 * all_series.len())).max(1)) {
            let measures = batch.iter().cartesian_product(&all_series).map(|(day, series)| measure(*day, series));
            let measures = measures.collect_vec();
            let mut survey = bitmaps.survey(&measures)?;
            namer.places = bitmaps.source.places();
            for (&date, measures) in batch.iter().zip(measures.chunks(all_series.len())) {
                let draft = bitmaps.draft(&survey, interim, measures, Goal::KeepWithSums, usize::MAX)?;
                bitmaps.run_draft(&mut survey, interim, &draft, |blocks| {
                    for (block, product) in blocks {
                        let ids = BlockIds::of(&mut namer, block, &product)?;
                        for section in sections(&product) {
                            emit(all_series[section.block as usize].rows(job, date, &section, &ids))?;
                        }
                    }
                    Ok(())
                })?;
                gaps.note(&survey, date, &all_series, filter.as_ref());
            }
        }
        if gaps.unknown_days.len() == days.len() as usize {
            return Err(Error::invalid(format!("there is nothing to export: no day of {days} is known")));
        }
        let unknown_days = Vec::from_iter(std::mem::take(&mut gaps.unknown_days));
        gaps.warn(bitmaps);
        Ok(Listed { days, unknown_days })
    }

    fn days_to_list(&self, bitmaps: &mut Bitmaps, filter: Option<&Set>) -> Result<Span> {
        let [from, to] = [self.from, self.to].map(|when| when.map(|when| when.on(bitmaps.today)));
        check_order(from, to)?;
        let all_that_is_read = filter.into_iter().cloned().fold(Set::ACTIVE, Set::and);
        bitmaps.allow_today(&[from, to], &all_that_is_read);
        let (since, last) = (bitmaps.job.since, bitmaps.last_readable);
        let first = match from {
            Some(from) => from.max(since),
            None => bitmaps.first_known_day()?,
        };
        let asked = Span::new(first, to.unwrap_or(last).min(last));
        let Some(newest) = asked.days().rev().find(|day| all_that_is_read.last_day(*day) <= Some(last)) else {
            return Err(Error::invalid(format!(
                "there is nothing to export: the data runs from {first} to {last}, and the days that are asked for, or \
                 that --where reads, are outside that"
            )));
        };
        if newest < asked.last {
            bitmaps.warn(format!("days after {newest} are left out, since --where reads days that have not closed"));
        }
        Ok(Span::new(first, newest))
    }
}

impl Series {
    /// The activity comes first.
    fn all(bitmaps: &mut Bitmaps) -> Vec<Self> {
        let job = bitmaps.job;
        let events =
            job.events.iter().enumerate().map(|(at, it)| (&*it.name, Family::Event(at), Family::Occurrences(at)));
        let amounts =
            job.amounts.iter().enumerate().map(|(at, it)| (&*it.name, Family::Amount(at), Family::Amount(at)));
        let mut all = Vec::<Self>::new();
        for (name, family, quantity) in
            [("active", Family::Activity, Family::RowCount)].into_iter().chain(events).chain(amounts)
        {
            let mut name = name.to_owned();
            if all.iter().any(|earlier| earlier.name == name) {
                let full_name = job.family_name(family);
                bitmaps.warn(format!("two kinds of row would be named {name:?}, so one is named {full_name:?}"));
                name = full_name;
            }
            all.push(Self { name, family, quantity: bitmaps.history.map(|_| quantity) });
        }
        all
    }

    fn rows<'a>(&'a self, job: &Job, date: Day, section: &Section, ids: &'a BlockIds) -> Rows<'a> {
        let mut users = Vec::new();
        // A count or an amount of zero is never stored, so zero stands for none.
        section.for_each(|Entry { user, value }| users.push((ids.get(user), (value != 0).then_some(value))));
        Rows { date, name: &self.name, decimals: job.decimals_of(self.family), users }
    }
}

/// The ids of a block's users who have any row. They are looked up once for all names.
struct BlockIds {
    ids: Vec<String>,
    /// For each bit of the block, an index into `ids`.
    positions: Vec<u16>,
}

impl BlockIds {
    fn of(namer: &mut Namer, block: BlockId, product: &[u8]) -> Result<Self> {
        let (mut anyone, mut users) = ([0; BLOCK_BYTES], [0; BLOCK_BYTES]);
        for section in sections(product) {
            section.write_users(&mut users);
            or_into(&mut anyone, &users);
        }
        let mut positions = vec![0; 8 * BLOCK_BYTES];
        set_bits(&anyone).enumerate().for_each(|(at, bit)| positions[bit as usize] = at as u16);
        Ok(Self { ids: namer.ids(block, &anyone)?, positions })
    }

    fn get(&self, user: u16) -> &str {
        &self.ids[usize::from(self.positions[usize::from(user)])]
    }
}

impl Gaps {
    fn note(&mut self, survey: &Survey, date: Day, all_series: &[Series], filter: Option<&Set>) {
        let is_partial = |family| survey.is_partial(&Need { evidence: Evidence::Daily(family), span: Span::day(date) });
        let filter_is_whole = Need::of(filter, date).iter().all(|need| survey.is_partial(need) == Some(false));
        match is_partial(Family::Activity) {
            None => _ = self.unknown_days.insert(date),
            Some(false) if filter_is_whole => {
                // Counts that are unknown leave their values empty, but partial ones would pass for whole.
                let has_gap = |series: &&Series| {
                    is_partial(series.family) != Some(false) || series.quantity.and_then(is_partial) == Some(true)
                };
                for series in all_series.iter().filter(has_gap) {
                    self.names.insert(series.name.clone());
                    self.days_of_names.insert(date);
                }
            }
            Some(_) => _ = self.partial_days.insert(date),
        }
    }

    fn warn(self, bitmaps: &mut Bitmaps) {
        if !self.partial_days.is_empty() {
            bitmaps.warn(format!("the rows of {} are partial, and may lack users", list_days(self.partial_days)));
        }
        if !self.names.is_empty() {
            let names = list_some(self.names.iter().map(|name| format!("{name:?}")));
            bitmaps.warn(format!("the rows of {names} are missing or partial on {}", list_days(self.days_of_names)));
        }
    }
}
