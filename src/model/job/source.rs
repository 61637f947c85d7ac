//! The `[source]` table: the keys that hold activity, and how users are laid out in them.

use std::collections::BTreeMap;
use std::path::Path;
use std::str::FromStr;

use serde::Deserialize;
use strum::{IntoStaticStr, VariantArray};

use super::calendars::{self, Calendars};
use super::endpoint::{Endpoint, EndpointTable, Flag};
use super::key_encoding::KeyEncoding;
use super::reader::{Checked, Choice, Field, List, Number, Parsed, Table, check_name};
use super::template::Template;
use crate::model::Day;

const MAX_DECLARED_SHARDS: u64 = 100_000;
const MAX_TEMPLATES: usize = 100;
/// The default is not the job's name, because jobs that read the same bitmaps must agree on which user each bit is.
const DEFAULT_ID_MAP: &str = "users";
/// Redis's SETBIT takes only offsets below this.
const MAX_SHARD_SIZE: u64 = 1 << 32;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct SourceTable {
    // The first eight are those of `EndpointTable`. `#[serde(flatten)]` would lose their lines.
    url: Option<List<String>>,
    cluster: Option<Choice<Flag>>,
    sentinel: Option<Field<String>>,
    sentinel_user: Option<Field<String>>,
    sentinel_password: Option<String>,
    ca_file: Option<String>,
    cert_file: Option<String>,
    key_file: Option<String>,

    pub key: Option<List<Template>>,
    key_encoding: Option<Choice<KeyEncoding>>,
    shards: Option<Field<Number>>,
    missing_day: Option<Choice<Missing>>,
    missing_shard: Option<Choice<Missing>>,
    exclude: Option<List<Template>>,
    existing: Option<List<Template>>,
    existing_below: Option<Field<Number>>,
    max_read_rate: Option<Parsed<ReadRate>>,
    ids: Option<Choice<Ids>>,
    id_map: Option<Parsed<TagName>>,
    shard_by: Option<Field<Choice<ShardBy>>>,
    shard_size: Option<Field<Number>>,
    ttl_days: Option<Field<Number>>,
    first_bit: Option<Field<Number>>,
    epoch: Option<Field<Parsed<Day>>>,
}

impl SourceTable {
    fn endpoint(&self) -> EndpointTable {
        EndpointTable {
            url: self.url.clone(),
            cluster: self.cluster,
            sentinel: self.sentinel.clone(),
            sentinel_user: self.sentinel_user.clone(),
            sentinel_password: self.sentinel_password.clone(),
            ca_file: self.ca_file.clone(),
            cert_file: self.cert_file.clone(),
            key_file: self.key_file.clone(),
        }
    }
}

#[derive(Clone, Copy, PartialEq, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
enum ShardBy {
    Range,
    Modulo,
}

/// A number of bytes per second, written as in `50MB/s`.
#[derive(Clone, Copy)]
struct ReadRate(u64);

impl FromStr for ReadRate {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        let size = text.strip_suffix("/s").or(text.strip_suffix("/S")).unwrap_or(text);
        match size.trim().parse() {
            Ok(bytesize::ByteSize(bytes)) if bytes > 0 => Ok(Self(bytes)),
            _ => Err(format!("{text:?} is not a rate such as \"50MB/s\"")),
        }
    }
}

/// The name of a job or an id map. It becomes the cluster hash tag of their keys.
#[derive(Clone)]
pub(super) struct TagName(pub String);

impl FromStr for TagName {
    type Err = String;
    fn from_str(name: &str) -> Result<Self, String> {
        if name.contains(['{', '}']) {
            return Err("cannot hold braces: it becomes the hash tag of some keys".into());
        }
        check_name(name)?;
        Ok(Self(name.into()))
    }
}

/// What an absent key means.
#[derive(Debug, Clone, Copy, PartialEq, Eq, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Missing {
    Unknown,
    Zero,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shards {
    Unsharded,
    /// The job file says how many shards there are. They are numbered from 0.
    Declared(u64),
    /// The shards are whichever ones SCAN finds.
    Discovered,
}

/// Whether users' ids are integers that give their bits directly, or any text that an id map turns into numbers.
#[derive(Debug, Clone, Copy, PartialEq, Eq, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Ids {
    Integer,
    Mapped,
}

/// The rule by which a user's number becomes a shard and a bit. `Sharding::place` applies it, and `user` reverses it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Placement {
    Unsharded,
    Range { shard_size: u64 },
    Modulo { shards: u64 },
}

impl Placement {
    pub fn user(self, shard: u64, bit: u64) -> u128 {
        let (shard, bit) = (u128::from(shard), u128::from(bit));
        match self {
            Self::Unsharded => bit,
            Self::Range { shard_size } => shard * u128::from(shard_size) + bit,
            Self::Modulo { shards } => bit * u128::from(shards) + shard,
        }
    }
}

/// The users whose integer id is below `id`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct IdsBelow {
    pub id: u64,
    placement: Placement,
}

impl IdsBelow {
    /// How many bits at the start of `shard` belong to these users.
    pub fn bits_of(self, shard: u64) -> u64 {
        match self.placement {
            Placement::Unsharded if shard == 0 => self.id,
            Placement::Unsharded => 0,
            Placement::Range { shard_size } => {
                let first_id = shard.saturating_mul(shard_size);
                self.id.saturating_sub(first_id).min(shard_size)
            }
            Placement::Modulo { shards } => self.id.saturating_sub(shard).div_ceil(shards),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SourceSettings {
    pub endpoint: Endpoint,
    /// The templates of the activity's keys. Empty in a job that reads only imported logs.
    pub key: Vec<Template>,
    /// The encoding of every key that any of the job's templates names.
    pub key_encoding: KeyEncoding,
    pub shards: Shards,
    pub missing_day: Missing,
    pub missing_shard: Missing,
    /// Whether the job file sets `missing_shard`. Only a stated "zero" says that a busy shard may be idle for a day.
    pub missing_shard_is_stated: bool,
    /// Empty when nobody is excluded.
    pub exclude: Vec<Template>,
    /// The users who came before `since`. At most one of `existing` and `existing_below` is set.
    pub existing: Vec<Template>,
    pub existing_below: Option<IdsBelow>,
    /// The limit on reading from the server, in bytes per second.
    pub max_read_rate: Option<u64>,
    pub ids: Ids,
    /// Whether the job file sets `ids`. If it does not, calendars are counted whether their ids are integers or text.
    pub ids_are_stated: bool,
    /// Which id map numbers the users, if ids are mapped.
    pub id_map: String,
    /// `None` when the keys are sharded and the job does not say how. Counting never needs it.
    pub placement: Option<Placement>,
    /// The settings that decide each user's shard and bit, as far as the job file states them. They are stored, so that
    /// a run can refuse a change that would move users.
    pub places: BTreeMap<String, String>,
    pub ttl_days: Option<u16>,
    /// `Some` when `key` names one bitmap for each user, and not one for each day.
    pub calendars: Option<Calendars>,
}

impl SourceSettings {
    /// Reads the `[source]` table of a job that has keys. `key_list` is the table's `key`.
    pub(super) fn read(
        table: &Field<Table<SourceTable>>,
        key_list: &List<Template>,
        since: Day,
        folder: &Path,
    ) -> Checked<Self> {
        let key = templates(key_list, None)?;
        let calendars = Calendars::read(key_list, table.first_bit.as_ref(), table.epoch.as_ref())?;
        let shards = shards(table, key.iter().any(Template::is_sharded))?;
        for template in key.iter().filter(|template| !template.is_per_user()) {
            check_daily(template, since, shards).map_err(|problem| key_list.complaint(problem))?;
        }

        let mut source = Self {
            endpoint: Endpoint::read(&table.endpoint(), table, None, folder)?,
            key,
            key_encoding: table.key_encoding.map(|Choice(encoding)| encoding).unwrap_or_default(),
            shards,
            missing_day: table.missing_day.map_or(Missing::Unknown, |Choice(missing)| missing),
            missing_shard: table.missing_shard.map_or(Missing::Zero, |Choice(missing)| missing),
            missing_shard_is_stated: table.missing_shard.is_some(),
            exclude: Vec::new(),
            existing: Vec::new(),
            existing_below: None,
            max_read_rate: table.max_read_rate.map(|Parsed(ReadRate(bytes))| bytes),
            ids: table.ids.map_or(Ids::Integer, |Choice(ids)| ids),
            ids_are_stated: table.ids.is_some(),
            id_map: table.id_map.clone().map_or(DEFAULT_ID_MAP.into(), |Parsed(TagName(name))| name),
            placement: placement(table, shards)?,
            places: BTreeMap::new(),
            ttl_days: table.ttl_days.as_ref().map(|days| days.within(1..=36_600)).transpose()?,
            calendars,
        };
        source.places = source.stated_places(table);
        if let Some(list) = &table.exclude {
            source.exclude = source.undated_templates(list, "excluded users count on no day")?;
        }
        if let Some(list) = &table.existing {
            source.existing = source.undated_templates(list, "these users all came before `since`")?;
            check_room_before(since).map_err(|problem| list.complaint(problem))?;
        }
        if let Some(id) = &table.existing_below {
            source.existing_below = Some(source.ids_below(id, since)?);
        }
        Ok(source)
    }

    /// The settings of a job that reads only imported logs. It has no server, and its ids are any text.
    pub(super) fn without_keys(table: Option<&SourceTable>, since: Day) -> Checked<Self> {
        let mut source = Self {
            endpoint: Endpoint::default(),
            key: Vec::new(),
            key_encoding: KeyEncoding::Plain,
            shards: Shards::Unsharded,
            missing_day: table.and_then(|it| it.missing_day).map_or(Missing::Unknown, |Choice(missing)| missing),
            missing_shard: Missing::Zero,
            missing_shard_is_stated: false,
            exclude: Vec::new(),
            existing: Vec::new(),
            existing_below: None,
            max_read_rate: None,
            ids: Ids::Mapped,
            ids_are_stated: true,
            id_map: DEFAULT_ID_MAP.into(),
            placement: Some(Placement::Unsharded),
            places: BTreeMap::from([("id_map".into(), format!("{DEFAULT_ID_MAP:?}"))]),
            ttl_days: None,
            calendars: None,
        };
        if let Some(id) = table.and_then(|it| it.existing_below.as_ref()) {
            if id.within(0..=u64::MAX)? != 0 {
                return Err(id.complaint("can only be 0 in a job without source.key, whose ids are text"));
            }
            source.existing_below = Some(source.ids_below(id, since)?);
        }
        Ok(source)
    }

    /// Reads `existing_below`.
    fn ids_below(&self, field: &Field<Number>, since: Day) -> Checked<IdsBelow> {
        let id = field.within(0..=u64::MAX)?;
        if !self.existing.is_empty() {
            return Err(field.complaint("set this or source.existing, not both"));
        }
        check_room_before(since).map_err(|problem| field.complaint(problem))?;
        if id == 0 {
            // No id is below 0, so it does not matter what ids are or where they go.
            return Ok(IdsBelow { id, placement: Placement::Unsharded });
        }
        if self.ids == Ids::Mapped {
            return Err(field.complaint("needs integer ids; name a bitmap as source.existing instead"));
        }
        let placement = self
            .placement
            .ok_or_else(|| field.complaint("needs to know where an id is: set shard_size, or shard_by = \"modulo\""))?;
        Ok(IdsBelow { id, placement })
    }

    /// Whether the existing users are read as a bitmap from the source. That is so for `existing`, and also for
    /// `existing_below` with calendars, since only the source knows which bit it has given each user of a calendar.
    pub fn lists_existing(&self) -> bool {
        !self.existing.is_empty() || (self.existing_below.is_some() && self.calendars.is_some())
    }

    fn stated_places(&self, table: &SourceTable) -> BTreeMap<String, String> {
        let mut places = BTreeMap::new();
        let mut state = |name: &str, value: String| places.insert(name.to_owned(), value);
        match self.placement {
            Some(Placement::Range { shard_size }) => {
                state("shard_by", "range".into());
                state("shard_size", shard_size.to_string());
            }
            Some(Placement::Modulo { shards }) => {
                state("shard_by", "modulo".into());
                state("shards", shards.to_string());
            }
            None if table.shard_by.is_some() => {
                state("shard_by", "range".into());
            }
            None | Some(Placement::Unsharded) => {}
        }
        if self.ids == Ids::Mapped || table.id_map.is_some() {
            state("id_map", format!("{:?}", self.id_map));
        }
        if let Some(calendars) = self.calendars {
            state("first_bit", calendars.first_bit.to_string());
            if let Some(epoch) = calendars.epoch {
                state("epoch", epoch.to_string());
            }
        }
        places
    }

    /// Reads the templates of bitmaps that are combined with the activity, such as an event's or a segment's. It
    /// refuses those whose users could not be matched with the activity's.
    pub(super) fn companion_templates(&self, list: &List<Template>) -> Checked<Vec<Template>> {
        let is_per_user = templates(list, None)?.iter().any(Template::is_per_user);
        if is_per_user && self.calendars.is_none() {
            return Err(list.complaint("has {user}, but source.key has none"));
        }
        if !is_per_user && self.calendars.is_some() && self.ids == Ids::Mapped {
            return Err(list.complaint("needs {user}: with calendars, a bitmap over all users takes ids = \"integer\""));
        }
        templates(list, Some(self.shards))
    }

    /// Refuses a template that does not give each day keys of its own.
    pub(super) fn check_daily(&self, template: &Template, since: Day) -> Result<(), String> {
        check_daily(template, since, self.shards)
    }

    fn undated_templates(&self, list: &List<Template>, why: &str) -> Checked<Vec<Template>> {
        let templates = self.companion_templates(list)?;
        if templates.iter().any(Template::is_dated) {
            return Err(list.complaint(format!("cannot have a date: {why}")));
        }
        Ok(templates)
    }
}

/// Existing users get the day before `since` as their first day, so there must be such a day.
fn check_room_before(since: Day) -> Result<(), &'static str> {
    if since == Day::MIN { Err("needs a day before `since`, so move that later") } else { Ok(()) }
}

/// Reads a list of templates that agree on whether they have `{shard}` and `{user}`. If the job's `shards` are given,
/// the templates must agree with those too.
fn templates(list: &List<Template>, shards: Option<Shards>) -> Checked<Vec<Template>> {
    let templates = list.distinct(|template| Ok(Template::clone(template)))?;
    let Some(first) = templates.first().filter(|_| templates.len() <= MAX_TEMPLATES) else {
        return Err(list.complaint(format!("takes 1 to {MAX_TEMPLATES} key templates")));
    };
    let sharded = shards.map_or(first.is_sharded(), |shards| shards != Shards::Unsharded);
    if templates.iter().any(|template| template.is_sharded() != sharded) {
        return Err(list.complaint("either all of a job's templates have {shard} or none has"));
    }
    for template in &templates {
        if template.is_per_user() != first.is_per_user() {
            return Err(list.complaint("either all of a list's templates have {user} or none has"));
        }
        if template.is_per_user() {
            calendars::check_date(template).map_err(|problem| list.complaint(problem))?;
        }
    }
    Ok(templates)
}

/// Refuses an activity template that does not give each day keys of its own.
fn check_daily(template: &Template, since: Day, shards: Shards) -> Result<(), String> {
    if !template.is_dated() {
        return Err(format!("\"{template}\" needs a date, as in \"active:{{date:%Y%m%d}}\""));
    }
    // With no separator between day and shard, shard 11 of day 1 and shard 1 of day 11 would be the same key.
    let tried: &[u64] = if matches!(shards, Shards::Unsharded | Shards::Declared(..=10)) { &[1] } else { &[1, 11] };
    match template.days_sharing_a_key(since, tried) {
        Some((a, b)) => Err(format!("\"{template}\" gives {a} and {b} the same key")),
        None => Ok(()),
    }
}

fn shards(table: &SourceTable, is_sharded: bool) -> Checked<Shards> {
    let Some(count) = &table.shards else {
        return Ok(if is_sharded { Shards::Discovered } else { Shards::Unsharded });
    };
    match (count.within(1..=MAX_DECLARED_SHARDS)?, is_sharded) {
        (count, true) => Ok(Shards::Declared(count)),
        (1, false) => Ok(Shards::Unsharded),
        (_, false) => Err(count.complaint("is set, but source.key has no {shard}")),
    }
}

fn placement(table: &SourceTable, shards: Shards) -> Checked<Option<Placement>> {
    let shard_size = table.shard_size.as_ref().map(|size| size.within(1..=MAX_SHARD_SIZE)).transpose()?;
    let by_modulo = table.shard_by.as_ref().filter(|shard_by| shard_by.0 == ShardBy::Modulo);
    match (by_modulo, shards) {
        (Some(_), Shards::Declared(shards)) => Ok(Some(Placement::Modulo { shards })),
        (Some(shard_by), _) => Err(shard_by.complaint("\"modulo\" needs {shard} in source.key, and source.shards")),
        (None, Shards::Unsharded) => Ok(Some(Placement::Unsharded)),
        (None, _) => Ok(shard_size.map(|shard_size| Placement::Range { shard_size })),
    }
}
