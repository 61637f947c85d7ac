//! The `[source]` table: the keys that hold activity, and how users are laid out in them.

use std::collections::BTreeMap;
use std::path::Path;

use strum::{IntoStaticStr, VariantArray};

use super::calendars::{self, Calendars};
use super::endpoint::Endpoint;
use super::key_encoding::KeyEncoding;
use super::table::{Checked, Field, Table};
use super::template::Template;
use crate::model::Day;

const MAX_DECLARED_SHARDS: u64 = 100_000;
const MAX_TEMPLATES: usize = 100;
/// Not the job's name: jobs that read the same bitmaps must agree on who each bit is.
const DEFAULT_ID_MAP: &str = "users";
/// SETBIT takes offsets below this.
const MAX_SHARD_SIZE: u64 = 1 << 32;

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
    /// Shards 0 up to this number.
    Declared(u64),
    /// Whichever SCAN finds.
    Discovered,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Ids {
    Integer,
    Mapped,
}

/// How a user's number becomes a shard and a bit. `Sharding` goes that way; `user` goes back.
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
    /// They have this many of a shard's first bits.
    pub fn bits_of(self, shard: u64) -> u64 {
        match self.placement {
            Placement::Unsharded if shard == 0 => self.id,
            Placement::Unsharded => 0,
            Placement::Range { shard_size } => self.id.saturating_sub(shard.saturating_mul(shard_size)).min(shard_size),
            Placement::Modulo { shards } => self.id.saturating_sub(shard).div_ceil(shards),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SourceSettings {
    pub endpoint: Endpoint,
    pub key: Vec<Template>,
    /// Holds for every key that a template names.
    pub key_encoding: KeyEncoding,
    pub shards: Shards,
    pub missing_day: Missing,
    pub missing_shard: Missing,
    /// Empty when nobody is excluded.
    pub exclude: Vec<Template>,
    /// The users who came before `since`. At most one of the two says who they are.
    pub existing: Vec<Template>,
    pub existing_below: Option<IdsBelow>,
    /// Bytes a second.
    pub max_read_rate: Option<u64>,
    pub ids: Ids,
    /// Whether the job file says what ids are. Counting does not assume the default.
    pub ids_are_stated: bool,
    /// Which id map numbers the users, if ids are mapped.
    pub id_map: String,
    /// `None` when the keys are sharded and the job does not say how. Counting never needs it.
    pub placement: Option<Placement>,
    /// The settings that decide each user's shard and bit, as far as the job file states them.
    pub places: BTreeMap<String, String>,
    pub ttl_days: Option<u16>,
    /// `Some` when `key` is a bitmap a user, not a bitmap a day.
    pub calendars: Option<Calendars>,
}

impl SourceSettings {
    pub(super) fn read(table: &Table, since: Day, folder: &Path) -> Checked<Self> {
        let key_field = table.required("key", "\"user_active:{date:%Y%m%d}\"").map_err(|mut complaint| {
            complaint.message += ". For a job that reads only imported logs, add [history] with a url instead";
            complaint
        })?;
        let key = templates(&key_field, None)?;
        let calendars = Calendars::read(table, &key, &key_field)?;
        let shards = shards(table, key.iter().any(Template::is_sharded))?;
        for template in key.iter().filter(|template| !template.is_per_user()) {
            check_daily(template, since, shards).map_err(|message| key_field.complaint(message))?;
        }

        let mut source = Self {
            endpoint: Endpoint::read(table, None, folder)?,
            key,
            key_encoding: table.optional("key_encoding", Field::variant)?.unwrap_or_default(),
            shards,
            missing_day: table.optional("missing_day", Field::variant)?.unwrap_or(Missing::Unknown),
            missing_shard: table.optional("missing_shard", Field::variant)?.unwrap_or(Missing::Zero),
            exclude: table
                .optional("exclude", |field| undated(field, shards, "excluded users count on no day"))?
                .unwrap_or_default(),
            existing: table
                .optional("existing", |field| undated(field, shards, "these users all came before `since`"))?
                .unwrap_or_default(),
            existing_below: None,
            max_read_rate: table.optional("max_read_rate", read_rate)?,
            ids: table.optional("ids", Field::variant)?.unwrap_or(Ids::Integer),
            ids_are_stated: table.get("ids").is_some(),
            id_map: table.optional("id_map", super::tag_name)?.unwrap_or(DEFAULT_ID_MAP.into()),
            placement: placement(table, shards)?,
            places: BTreeMap::new(),
            ttl_days: table.optional("ttl_days", |field| field.number(1..=36_600))?,
            calendars,
        };
        source.places = source.stated_places(table);
        source.existing_below = table.optional("existing_below", |field| source.ids_below(field))?;
        for field in ["exclude", "existing"].into_iter().filter_map(|key| table.get(key)) {
            source.check_companion(&field)?;
        }
        match table.get("existing").or(table.get("existing_below")) {
            Some(field) if since == Day::MIN => Err(field.complaint("needs a day before `since`, so move that later")),
            _ => Ok(source),
        }
    }

    /// The settings of a job that reads only imported logs. It has no server, and its ids are any text.
    pub(super) fn without_keys(table: &Table, since: Day) -> Checked<Self> {
        let nobody_came_before = |field: &Field| match field.number(0..=u64::MAX)? {
            0 if since == Day::MIN => Err(field.complaint("needs a day before `since`, so move that later")),
            0 => Ok(IdsBelow { id: 0, placement: Placement::Unsharded }),
            _ => Err(field.complaint("can only be 0 in a job without source.key, whose ids are text")),
        };
        let mut source = Self {
            endpoint: Endpoint::default(),
            key: Vec::new(),
            key_encoding: KeyEncoding::Plain,
            shards: Shards::Unsharded,
            missing_day: Missing::Unknown,
            missing_shard: Missing::Zero,
            exclude: Vec::new(),
            existing: Vec::new(),
            existing_below: table.optional("existing_below", nobody_came_before)?,
            max_read_rate: None,
            ids: Ids::Mapped,
            ids_are_stated: true,
            id_map: DEFAULT_ID_MAP.into(),
            placement: Some(Placement::Unsharded),
            places: BTreeMap::new(),
            ttl_days: None,
            calendars: None,
        };
        source.places = source.stated_places(table);
        Ok(source)
    }

    fn ids_below(&self, field: &Field) -> Checked<IdsBelow> {
        let id = field.number(0..=u64::MAX)?;
        match (self.existing.is_empty(), self.ids, self.placement) {
            (false, ..) => Err(field.complaint("set this or source.existing, not both")),
            _ if id == 0 => Ok(IdsBelow { id, placement: Placement::Unsharded }),
            (_, Ids::Mapped, _) => Err(field.complaint("needs integer ids; name a bitmap as source.existing instead")),
            (.., None) => {
                Err(field.complaint("needs to know where an id is: set shard_size, or shard_by = \"modulo\""))
            }
            (.., Some(placement)) => Ok(IdsBelow { id, placement }),
        }
    }

    /// Whether the source has a bitmap of existing users. Only it knows where it has put the users of calendars.
    pub fn lists_existing(&self) -> bool {
        !self.existing.is_empty() || self.existing_below.is_some() && self.calendars.is_some()
    }

    fn stated_places(&self, table: &Table) -> BTreeMap<String, String> {
        let (shard_by, size) = match self.placement {
            Some(Placement::Range { shard_size }) => (Some("range"), Some(("shard_size", shard_size.to_string()))),
            Some(Placement::Modulo { shards }) => (Some("modulo"), Some(("shards", shards.to_string()))),
            Some(Placement::Unsharded) => (None, None),
            None => (table.get("shard_by").map(|_| "range"), None),
        };
        let settings = [
            shard_by.map(|way| ("shard_by", way.into())),
            size,
            (self.ids == Ids::Mapped || table.get("id_map").is_some())
                .then(|| ("id_map", format!("{:?}", self.id_map))),
            self.calendars.map(|calendars| ("first_bit", calendars.first_bit.to_string())),
            self.calendars.and_then(|calendars| Some(("epoch", calendars.epoch?.to_string()))),
        ];
        settings.into_iter().flatten().map(|(name, value)| (name.into(), value)).collect()
    }

    /// Refuses exclusions, cohorts and segments whose users cannot be matched with the source's.
    pub(super) fn check_companion(&self, field: &Field) -> Checked<()> {
        match (templates(field, None)?.iter().any(Template::is_per_user), self.calendars, self.ids) {
            (true, None, _) => Err(field.complaint("has {user}, but source.key has none")),
            (false, Some(_), Ids::Mapped) => {
                Err(field.complaint("needs {user}: with calendars, a bitmap over all users takes ids = \"integer\""))
            }
            _ => Ok(()),
        }
    }
}

/// One template or a list, all sharded or none, like the source's if `shards` is given.
pub(super) fn templates(field: &Field, shards: Option<Shards>) -> Checked<Vec<Template>> {
    let templates = field.list(|item| item.text()?.parse::<Template>().map_err(|error| item.complaint(error)))?;
    let (Some(first), ..=MAX_TEMPLATES) = (templates.first(), templates.len()) else {
        return Err(field.complaint(format!("takes 1 to {MAX_TEMPLATES} key templates")));
    };
    let sharded = shards.map_or(first.is_sharded(), |shards| shards != Shards::Unsharded);
    if templates.iter().any(|template| template.is_sharded() != sharded) {
        return Err(field.complaint("either all of a job's templates have {shard} or none has"));
    }
    for template in &templates {
        if template.is_per_user() != first.is_per_user() {
            return Err(field.complaint("either all of a list's templates have {user} or none has"));
        }
        if template.is_per_user() {
            calendars::check_date(template).map_err(|message| field.complaint(message))?;
        }
    }
    Ok(templates)
}

fn check_daily(template: &Template, since: Day, shards: Shards) -> Result<(), String> {
    if !template.is_dated() {
        return Err(format!("\"{template}\" needs a date, as in \"active:{{date:%Y%m%d}}\""));
    }
    // Shard 11 of day 1 and shard 1 of day 11 are one key if nothing stands between them.
    let tried: &[u64] = if matches!(shards, Shards::Unsharded | Shards::Declared(..=10)) { &[1] } else { &[1, 11] };
    match template.days_sharing_a_key(since, tried) {
        Some((a, b)) => Err(format!("\"{template}\" gives {a} and {b} the same key")),
        None => Ok(()),
    }
}

fn undated(field: &Field, shards: Shards, why: &str) -> Checked<Vec<Template>> {
    let templates = templates(field, Some(shards))?;
    if templates.iter().any(Template::is_dated) {
        return Err(field.complaint(format!("cannot have a date: {why}")));
    }
    Ok(templates)
}

fn shards(table: &Table, sharded: bool) -> Checked<Shards> {
    let Some(field) = table.get("shards") else {
        return Ok(if sharded { Shards::Discovered } else { Shards::Unsharded });
    };
    match (field.number(1..=MAX_DECLARED_SHARDS)?, sharded) {
        (count, true) => Ok(Shards::Declared(count)),
        (1, false) => Ok(Shards::Unsharded),
        (_, false) => Err(field.complaint("is set, but source.key has no {shard}")),
    }
}

fn placement(table: &Table, shards: Shards) -> Checked<Option<Placement>> {
    let shard_size = table.optional("shard_size", |field| field.number(1..=MAX_SHARD_SIZE))?;
    let mut placement = shard_size.map(|shard_size| Placement::Range { shard_size });
    if let Some(field) = table.get("shard_by")
        && field.choice(&[("range", false), ("modulo", true)])?
    {
        placement = match shards {
            Shards::Declared(shards) => Some(Placement::Modulo { shards }),
            _ => return Err(field.complaint("\"modulo\" needs {shard} in source.key, and source.shards")),
        };
    }
    Ok(if shards == Shards::Unsharded { Some(Placement::Unsharded) } else { placement })
}

fn read_rate(field: &Field) -> Checked<u64> {
    let text: String = field.parsed()?;
    let size = text.strip_suffix("/s").or(text.strip_suffix("/S")).unwrap_or(&text);
    let bytes = size.trim().parse::<bytesize::ByteSize>().ok().map(|size| size.0).filter(|bytes| *bytes > 0);
    bytes.ok_or_else(|| field.complaint(format!("{text:?} is not a rate such as \"50MB/s\"")))
}
