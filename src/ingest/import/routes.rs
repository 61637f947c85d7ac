//! Decides where each of a log's bitmaps goes: to which of the job's names, and to keys or to history.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::digests::Quantity;
use super::events::Numbering;
use super::log::{Wanted, plain_name};
use super::row_table::Layout;
use super::tags::{Grain, Limit, Origin, Tag};
use crate::model::{Day, Dimension, Error, Ids, Job, Result, Sharding, Span, Template};
use crate::store::history::{ACTIVITY, Catalog, EVENTS, OCCURRENCES, ROWS, dimension_group};

const BUILT_IN: [&str; 3] = ["active", "new", "seen"];
/// The event that `--signup` makes.
const SIGNUP: &str = "signup";

/// A series of daily bitmaps, named as the job names it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Series {
    Activity,
    Event(String),
    /// The number is an index into the dimensions of `Routes::job`.
    Value(usize, String),
}

pub struct Route {
    pub series: Series,
    /// A job's list of templates is ORed, so writing to the first is enough. A name that only history has has none.
    pub template: Option<Template>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Destination {
    Keys,
    History,
    /// The day is older than `history.keep_days` allows.
    Skipped,
}

pub struct Routes {
    /// This is the job, with a dimension added for each property that its file does not name.
    pub job: Job,
    pub today: Day,
    /// These are the columns of `--event` and `--property`.
    pub origins: Vec<Origin>,
    /// This has an index into the job's dimensions for each property.
    dimensions: Vec<usize>,
    /// The name that the job knows each of `Wanted::amounts` by.
    pub amounts: Vec<String>,
    /// What is kept of the rows, beside their bitmaps.
    pub layout: Layout,
    /// The days that history keeps.
    pub kept_days: Span,
    /// No other import will follow, so nothing is stored that only a later one would read.
    pub is_only_import: bool,
}

impl Routes {
    pub fn new(job: &Job, wanted: &Wanted, catalog: Option<&Catalog>, today: Day) -> Result<Self> {
        let origins = wanted.event.iter().map(|_| Origin::Event);
        let origins = origins.chain((0..wanted.properties.len()).map(Origin::Property)).collect();
        let oldest_kept = job.history.as_ref().map_or(Day::MIN, |history| history.oldest_kept(today - 1));
        let mut routes = Self {
            job: job.clone(),
            today,
            origins,
            dimensions: Vec::new(),
            amounts: Vec::new(),
            layout: Layout::default(),
            kept_days: Span::new(oldest_kept, Day::MAX),
            is_only_import: false,
        };
        routes.check_history(wanted)?;
        if wanted.event.is_some() && job.events.is_empty() && !routes.writes_history() {
            return Err(Error::invalid(format!(
                "--event: the job has no [events]. Name there each one to keep, as in purchase = \"purchase:{}\"",
                routes.example_key_ending()
            )));
        }
        for name in catalog.iter().flat_map(|catalog| &catalog.properties) {
            routes.job.add_dimension(name.clone());
        }
        let known = routes.job.dimensions.len();
        for property in &wanted.properties {
            let dimension = routes.dimension_for(property, known)?;
            routes.check_past(dimension, catalog)?;
            routes.dimensions.push(dimension);
        }
        for amount in &wanted.amounts {
            let name = routes.amount_for(amount, catalog)?;
            routes.amounts.push(name);
        }
        if routes.writes_history() {
            routes.layout = Layout::of(wanted);
        }
        routes.check_calendars(wanted).map(|()| routes)
    }

    fn check_history(&self, wanted: &Wanted) -> Result<()> {
        let flag = match wanted {
            _ if self.writes_history() => return Ok(()),
            Wanted { amounts, .. } if !amounts.is_empty() => "--amount",
            Wanted { signup: Some(_), .. } => "--signup",
            Wanted { changed: Some(_), .. } => "--changed",
            _ => return Ok(()),
        };
        Err(Error::invalid(match self.job.history {
            Some(_) => {
                format!("{flag} needs daily keys or none, since in a job of per-user calendars import writes only keys")
            }
            None => {
                format!("{flag} needs history: add [history] to the job file, with a line such as url = \"history\"")
            }
        }))
    }

    /// A past that was copied from keys has no rows behind it, so it could not be worked out again with a log's.
    fn check_past(&self, dimension: usize, catalog: Option<&Catalog>) -> Result<()> {
        let Dimension { name, key, .. } = &self.job.dimensions[dimension];
        let Some(catalog) = catalog.filter(|it| key.is_empty() && !it.properties.contains(name)) else { return Ok(()) };
        if catalog.timelines.get(&dimension_group(name)).is_none_or(|timeline| timeline.days.is_empty()) {
            return Ok(());
        }
        Err(Error::invalid(format!(
            "--property: history has the past of {name:?} from keys that the job no longer names. Name them again under \
             [dimensions], or give the column another name"
        )))
    }

    /// The job's name for a column of amounts, which is the column's own unless the job has one like it.
    fn amount_for(&self, column: &str, catalog: Option<&Catalog>) -> Result<String> {
        let imported = catalog.into_iter().flat_map(|catalog| catalog.amounts.keys());
        let known: BTreeSet<_> = self.job.amounts.iter().map(|amount| &amount.name).chain(imported).collect();
        let known: Vec<_> = known.into_iter().map(String::as_str).collect();
        let name = position_among(known.iter().copied(), column).map_or(column, |at| known[at]);
        if BUILT_IN.contains(&name) {
            return Ok(format!("{name}_amount"));
        }
        match self.amounts.iter().any(|other| other == name) {
            true => Err(Error::invalid(format!("--amount: two columns would both be the job's {name:?}"))),
            false => Ok(name.into()),
        }
    }

    /// All that the import adds up.
    pub fn quantities(&self) -> impl Iterator<Item = Quantity> + use<> {
        let Layout { has_counts, has_events, amounts, .. } = self.layout;
        let counts =
            has_counts.then_some(Quantity::Rows).into_iter().chain(has_events.then_some(Quantity::Occurrences));
        counts.chain((0..amounts).map(Quantity::Amount))
    }

    /// The name that a day's record knows a quantity by.
    pub fn quantity_name(&self, quantity: Quantity) -> String {
        match quantity {
            Quantity::Rows => ROWS.into(),
            Quantity::Occurrences => OCCURRENCES.into(),
            Quantity::Amount(at) => format!("amounts.{}", self.amounts[at]),
        }
    }

    /// The name of the event that `--signup` makes, and whether the job gives it keys.
    pub fn signup_event(&self) -> (&str, bool) {
        let events = &self.job.events;
        let listed = position_among(events.iter().map(|event| event.name.as_str()), SIGNUP).map(|at| &events[at]);
        listed.map_or((SIGNUP, false), |event| (&event.name, !event.key.is_empty()))
    }

    /// The indexes of the `Wanted::properties` whose values go to a dimension.
    pub fn columns_of(&self, dimension: usize) -> Vec<usize> {
        let is_read = |at: &usize| self.origins.contains(&Origin::Property(*at));
        (0..self.dimensions.len()).filter(is_read).filter(|at| self.dimensions[*at] == dimension).collect()
    }

    /// Looks for the property among the first `known` dimensions, and adds one if history can hold it without keys.
    fn dimension_for(&mut self, property: &str, known: usize) -> Result<usize> {
        let names = || self.job.dimensions[..known].iter().map(|dimension| dimension.name.as_str());
        let leaf = property.rsplit('.').next().unwrap_or(property);
        match position_among(names(), property).or_else(|| position_among(names(), leaf)) {
            Some(at) => Ok(at),
            None if self.writes_history() => Ok(self.job.add_dimension(property.into())),
            None => Err(Error::invalid(format!(
                "--property: the job has no dimension {leaf:?}. Add under [dimensions] a line such as {leaf:?} = {:?}",
                format!("{}:{{value}}:{}", String::from_iter(plain_name(leaf)), self.example_key_ending())
            ))),
        }
    }

    fn example_key_ending(&self) -> &'static str {
        match &self.job.source {
            source if source.calendars.is_some() => "{user}:{date:%Y%m}",
            source if source.key.iter().any(Template::is_sharded) => "{date}:{shard}",
            _ => "{date}",
        }
    }

    fn check_calendars(&self, wanted: &Wanted) -> Result<()> {
        let job = &self.job;
        let Some(calendars) = job.source.calendars else { return Ok(()) };
        let events = job.events.iter().filter(|_| wanted.event.is_some()).map(|event| (&event.name, &event.key));
        let dimensions = self.dimensions.iter().map(|at| (&job.dimensions[*at].name, &job.dimensions[*at].key));
        match events.chain(dimensions).find(|(_, key)| key.first().is_none_or(|key| calendars.cycle(key).is_none())) {
            Some((name, _)) => Err(Error::invalid(format!(
                "in a job of per-user calendars import writes only calendars, and {name:?} is none: its key needs \
                 {{user}} and a date"
            ))),
            None => Ok(()),
        }
    }

    /// Whether any bitmap may go straight to history. A job of per-user calendars gets its copies from its keys alone.
    pub fn writes_history(&self) -> bool {
        self.job.history.is_some() && self.job.source.calendars.is_none()
    }

    pub fn limit(&self) -> Limit {
        if self.writes_history() { Limit::EachDay } else { Limit::WholeLog }
    }

    pub fn numbering(&self) -> Result<Numbering> {
        let source = &self.job.source;
        let cycle = source.calendars.zip(source.key.first()).and_then(|(calendars, key)| calendars.cycle(key));
        Ok(match cycle {
            Some(cycle) => Numbering::Calendars(cycle, source.ids),
            None => {
                let sharding = Sharding::of(source)?;
                if source.ids == Ids::Integer { Numbering::Given(sharding) } else { Numbering::Listed }
            }
        })
    }

    /// Where the bitmap of one day goes, for a name with this template.
    pub fn destination(&self, template: Option<&Template>, day: Day) -> Destination {
        let is_final = self.today - 1 - day >= i32::from(self.job.lookback_days);
        match template {
            _ if !self.writes_history() => Destination::Keys,
            // History's copy of an undated bitmap is replaced from its keys every night.
            Some(template) if !template.is_dated() || !is_final => Destination::Keys,
            _ if self.kept_days.contains(day) => Destination::History,
            _ => Destination::Skipped,
        }
    }

    pub fn destination_of_activity(&self, day: Day) -> Destination {
        self.destination(self.job.source.key.first(), day)
    }

    pub fn of_activity(&self) -> Route {
        Route { series: Series::Activity, template: self.job.source.key.first().cloned() }
    }

    pub fn of_tag(&self, tag: &Tag) -> Option<Route> {
        self.of_value(tag.origin, &tag.value)
    }

    /// Returns `None` for a value that the job does not keep.
    fn of_value(&self, origin: Origin, value: &str) -> Option<Route> {
        let job = &self.job;
        match origin {
            Origin::Event => match position_among(job.events.iter().map(|event| event.name.as_str()), value) {
                Some(at) => {
                    let event = &job.events[at];
                    Some(Route { series: Series::Event(event.name.clone()), template: event.key.first().cloned() })
                }
                None if self.has_keys(origin) => None,
                None => {
                    let name = renamed_event(value).unwrap_or_else(|| value.into());
                    Some(Route { series: Series::Event(name), template: None })
                }
            },
            Origin::Property(at) => {
                let at = self.dimensions[at];
                let listed = || job.values.iter().filter(|it| it.dimension == at).map(|it| it.text.as_str());
                let as_listed =
                    || listed().find(|it| *it == value).or(listed().find(|it| it.eq_ignore_ascii_case(value)));
                let value = if job.dimensions[at].is_listed { as_listed()? } else { value };
                let template = job.dimensions[at].key.first().map(|key| key.of_value(value));
                Some(Route { series: Series::Value(at, value.into()), template })
            }
        }
    }

    /// Whether the job file gives keys to the values of this column.
    pub fn has_keys(&self, origin: Origin) -> bool {
        match origin {
            Origin::Event => self.job.events.iter().any(|event| !event.key.is_empty()),
            Origin::Property(at) => !self.job.dimensions[self.dimensions[at]].key.is_empty(),
        }
    }

    /// The index of the dimension that a property's values go to.
    pub fn dimension(&self, origin: Origin) -> Option<usize> {
        match origin {
            Origin::Event => None,
            Origin::Property(at) => Some(self.dimensions[at]),
        }
    }

    /// The name of a column's bitmaps as a group, as `DayCopy::complete` has it.
    pub fn group(&self, origin: Origin) -> String {
        self.dimension(origin).map_or(EVENTS.into(), |at| dimension_group(&self.job.dimensions[at].name))
    }

    /// The names of all that the log has: the activity, and the group of each column.
    pub fn groups_in_log(&self) -> BTreeSet<String> {
        self.origins.iter().map(|origin| self.group(*origin)).chain([ACTIVITY.into()]).collect()
    }

    /// What the stored name of each of a column's bitmaps starts with.
    pub fn name_prefix(&self, origin: Origin) -> String {
        match self.dimension(origin) {
            Some(at) => self.job.value_name(at, "x").strip_suffix('x').unwrap_or_default().into(),
            None => format!("{EVENTS}."),
        }
    }

    /// The name that history and the ledger know a series by.
    pub fn stored_name(&self, series: &Series) -> String {
        match series {
            Series::Activity => ACTIVITY.into(),
            Series::Event(name) => format!("{EVENTS}.{name}"),
            Series::Value(dimension, text) => self.job.value_name(*dimension, text),
        }
    }

    /// Says how a value is to be gathered, if at all.
    pub fn keep(&self, origin: Origin, value: &str) -> Option<Grain> {
        self.of_value(origin, value).map(|route| self.grain(&route))
    }

    pub fn grain(&self, route: &Route) -> Grain {
        let Some(template) = &route.template else {
            return if matches!(route.series, Series::Value(..)) { Grain::Held } else { Grain::Day };
        };
        match template.patterns(self.job.since).len() {
            2.. => Grain::Hour,
            _ if template.is_dated() || template.is_per_user() => Grain::Day,
            _ if self.writes_history() && matches!(route.series, Series::Value(..)) => Grain::Latest,
            _ => Grain::Ever,
        }
    }
}

/// The name that a log's event gets if its own is built in.
pub fn renamed_event(name: &str) -> Option<String> {
    BUILT_IN.contains(&name).then(|| format!("{name}_event"))
}

/// Finds the name itself, or else the only one that differs from it just in letter case, spaces and punctuation.
fn position_among<'a>(names: impl Iterator<Item = &'a str> + Clone, name: &str) -> Option<usize> {
    let is_alike =
        |(_, other): &(usize, &str)| plain_name(name).next().is_some() && plain_name(other).eq(plain_name(name));
    let mut alike = names.clone().enumerate().filter(is_alike).map(|(at, _)| at);
    names.into_iter().position(|other| other == name).or_else(|| alike.next().filter(|_| alike.next().is_none()))
}
