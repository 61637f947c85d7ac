//! A log's columns, and how much each looks like the user or the time.

use derive_more::Display;

use super::time::{BadTime, TimeReader, Written};
use super::{quoted, user};
use crate::model::{Day, words};

/// The usual names of a column of ids, as `plain_name` spells them, with the surest rank first. If a log has two
/// columns of the same rank, the user is asked to choose.
#[rustfmt::skip]
const USER_NAMES: [&[&str]; 4] = [
    &["userid", "user", "uid", "useruuid", "iduser", "distinctid", "用户id"],
    &[
        "customerid", "customer", "playerid", "player", "memberid", "member", "accountid", "account", "visitorid",
        "visitor", "personid", "subscriberid", "studentid", "clientid", "actorid", "actor",
    ],
    &["email", "useremail", "emailaddress", "username", "login", "userpseudoid"],
    DEVICE_NAMES,
];
const DEVICE_NAMES: &[&str] = &["deviceid", "anonymousid"];
#[rustfmt::skip]
const TIME_NAMES: &[&str] = &[
    "timestamp", "time", "ts", "date", "day", "datetime", "dt", "when",
    "eventtimestamp", "eventtime", "eventts", "eventdate", "eventdatetime", "occurredat",
];
const TIME_WORDS: [&str; 5] = ["time", "date", "day", "epoch", "stamp"];
const TIME_ENDINGS: [&str; 4] = ["edat", "edon", "ts", "ms"];
const OTHER_DATE_WORDS: [&str; 8] = ["created", "when", "datum", "fecha", "zeit", "дата", "日期", "时间"];
/// Dates with these words in their name describe the user, and not something that the user did that day.
const NOT_ACTIVITY: [&str; 3] = ["birth", "dob", "expir"];
/// Dates with these words are the events in a log of sign-ups, and describe the user in any other log.
const SIGN_UP_WORDS: [&str; 6] = ["signup", "signedup", "regist", "join", "first", "install"];
/// Times with these words say when the row was handled, which can be days after the event.
const DELIVERY_WORDS: [&str; 9] = ["receiv", "sent", "load", "process", "insert", "ingest", "sync", "export", "updat"];
pub const SAMPLED_ROWS: usize = 1000;
const LONGEST_SEQUENCE_NUMBER: usize = 11;
const NAMES_SHOWN: usize = 30;

/// The index of the column that a flag gives by its number from 1.
pub fn position(text: &str) -> Option<usize> {
    text.trim().parse::<u16>().ok()?.checked_sub(1).map(usize::from)
}

/// A name without its letter case, spaces and punctuation.
pub fn plain_name(name: &str) -> impl Iterator<Item = char> {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase)
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Display)]
#[display(rename_all = "lowercase")]
pub enum Role {
    User,
    Time,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Column {
    pub name: String,
    /// The name as `plain_name` spells it.
    pub plain: String,
    /// The column's index in a table or a Parquet file.
    pub at: usize,
    /// The keys that lead to it in JSON.
    pub path: Vec<String>,
    /// In JSON, another key differs from this one only in case or punctuation, so only this spelling may match.
    pub is_spelled_exactly: bool,
    /// In JSON, its values are wrapped in objects with this key, as in `{"$oid": …}`.
    pub wrapper: Option<String>,
    /// If the column is a `key=value` folder in the log's path, this is the value that all of its rows have.
    pub folder_value: Option<String>,
    /// How many rows were sampled.
    pub rows: usize,
    /// How many of the sampled rows have a value here.
    pub filled: usize,
    /// Some of its sampled values have a letter, or more digits than the numbers of a sequence.
    pub holds_text_ids: bool,
    /// Some of its first values are times.
    holds_times: bool,
    /// Some of its first values are times that could not be mistaken for an id.
    holds_dates: bool,
    /// The day of its first time, give or take one.
    pub first_day: Option<Day>,
}

impl Column {
    pub fn new(name: &str, at: usize) -> Self {
        Self { name: name.into(), plain: plain_name(name).collect(), at, ..Self::default() }
    }

    pub fn nested(path: &[String], at: usize) -> Self {
        Self { path: path.into(), ..Self::new(&path.join("."), at) }
    }

    pub fn of_folder(name: &str, value: String, at: usize, times: &TimeReader) -> Self {
        let mut column = Self { rows: 1, ..Self::new(name, at) };
        column.sample(value.as_bytes(), times);
        Self { folder_value: Some(value), ..column }
    }

    /// A column that the sampled rows of JSON lack, but that later rows may have.
    pub fn unseen(name: &str) -> Self {
        Self::nested(&Vec::from_iter(name.split('.').map(String::from)), usize::MAX)
    }

    pub fn was_seen(&self) -> bool {
        self.at != usize::MAX
    }

    /// Notes whether a sampled value is filled.
    pub fn count(&mut self, value: &[u8]) {
        if !user::is_blank(value) {
            self.filled += 1;
            self.holds_text_ids |= value.len() > LONGEST_SEQUENCE_NUMBER || value.iter().any(u8::is_ascii_alphabetic);
        }
    }

    /// Notes whether a sampled value is filled, and whether it is a time.
    pub fn sample(&mut self, value: &[u8], times: &TimeReader) {
        self.count(value);
        if self.holds_dates {
            return;
        }
        let written = times.glance(value);
        if !matches!(written, Err(BadTime::Unreadable | BadTime::NoSuchDate)) {
            self.holds_times = true;
            self.holds_dates = !value.iter().all(|byte| b"0123456789.,".contains(byte));
            self.first_day = self.first_day.or(written.ok().and_then(Written::rough_day));
        }
    }

    /// Notes a sampled value whose type says that it is a time.
    pub fn sample_time(&mut self, written: Option<Written>) {
        self.filled += 1;
        self.holds_times = true;
        self.holds_dates = true;
        self.first_day = self.first_day.or(written.and_then(Written::rough_day));
    }

    /// Adds the sample of the same column in another log.
    pub fn plus(self, other: &Self) -> Self {
        Self {
            rows: self.rows + other.rows,
            filled: self.filled + other.filled,
            holds_times: self.holds_times || other.holds_times,
            holds_dates: self.holds_dates || other.holds_dates,
            ..self
        }
    }

    pub fn is_mostly_blank(&self) -> bool {
        2 * self.filled < self.rows
    }

    pub fn has_a_time_word(&self) -> bool {
        self.has_any(&TIME_WORDS)
    }

    /// Whether this is a folder such as `dt=2025-01-05`.
    pub fn is_a_folder_date(&self) -> bool {
        self.folder_value.is_some() && self.holds_times && self.time_rank().is_some()
    }

    /// Whether this column of a file could date its events as well as a folder's date could.
    pub fn rivals_a_folder_date(&self) -> bool {
        self.rank(Role::Time).is_some() && self.holds_times && !self.has_any(&SIGN_UP_WORDS)
    }

    /// Whether this may be when a row happened, and not when it was handled or when its user signed up.
    pub fn could_date_a_row(&self) -> bool {
        self.rivals_a_folder_date() && !self.has_any(&DELIVERY_WORDS)
    }

    pub fn may_hold_times(&self) -> bool {
        self.holds_times || self.filled == 0
    }

    /// In a column with such a name, a number such as 45667 is a spreadsheet's date.
    pub fn is_named_as_a_date(&self) -> bool {
        self.has_any(&TIME_WORDS)
            || (self.has_any(&OTHER_DATE_WORDS) && !self.plain.ends_with("by"))
            || TIME_NAMES.contains(&self.leaf().as_str())
            || ["edat", "edon"].iter().any(|ending| self.plain.ends_with(ending))
    }

    /// The last part of a nested name such as `properties.time`.
    pub fn leaf(&self) -> String {
        plain_name(self.name.rsplit('.').next().unwrap_or_default()).collect()
    }

    fn has_any(&self, words: &[&str]) -> bool {
        words.iter().any(|word| self.plain.contains(word))
    }

    /// How sure it is that this column plays the role, with 0 as the surest. It is `None` if the column cannot.
    pub fn rank(&self, role: Role) -> Option<usize> {
        match role {
            Role::User => {
                let rank = |name: &str| USER_NAMES.iter().position(|names| names.contains(&name));
                rank(&self.plain).or_else(|| rank(&self.leaf()))
            }
            // A folder's date is weighed against the file's own times once the best of those has been found.
            Role::Time if self.folder_value.is_some() => None,
            Role::Time => self.time_rank(),
        }
    }

    fn time_rank(&self) -> Option<usize> {
        let has_usual_name = TIME_NAMES.contains(&self.leaf().as_str());
        let has_likely_name = self.has_a_time_word() || TIME_ENDINGS.iter().any(|ending| self.plain.ends_with(ending));
        if self.has_any(&NOT_ACTIVITY) {
            None
        } else if has_usual_name && self.holds_times {
            Some(0)
        } else if self.holds_dates || (has_likely_name && self.holds_times) {
            Some(1)
        } else if has_usual_name {
            // Its values are no times, but choosing it gets them refused with their line, which says the most.
            Some(2)
        } else if self.holds_times && self.is_named_as_a_date() {
            Some(3)
        } else {
            None
        }
    }

    /// Whether a nested field describes something other than the row, as `invited.user_id` does and `user.id` does not.
    pub fn is_nested(&self, role: Role) -> bool {
        let whole = self.plain.as_str();
        let is_usual = match role {
            Role::User => USER_NAMES.iter().any(|names| names.contains(&whole)),
            Role::Time => TIME_NAMES.contains(&whole),
        };
        self.name.contains('.') && self.leaf() != whole && !is_usual
    }

    /// Whether this column should be chosen only if there is nothing else.
    fn is_a_stand_in(&self, role: Role) -> bool {
        match role {
            Role::User => DEVICE_NAMES.contains(&self.plain.as_str()),
            Role::Time => self.has_any(&DELIVERY_WORDS),
        }
    }

    /// A key by which the best column for the role sorts first.
    fn merit(&self, role: Role) -> Option<impl Ord + Copy> {
        let rank = self.rank(role)?;
        let is_no_time = role == Role::Time && !self.holds_times;
        Some((is_no_time, self.is_mostly_blank(), self.filled == 0, self.is_nested(role), rank))
    }
}

/// Whether most rows have a value in one of these, supposing that each fills what the others leave.
pub fn are_mostly_filled(columns: &[Column]) -> bool {
    let rows = columns.iter().map(|column| column.rows).max();
    rows.is_some_and(|rows| 2 * columns.iter().map(|column| column.filled).sum::<usize>() >= rows)
}

/// The column that best plays a role. If several are as good, the error asks the user to choose.
pub fn best(columns: &[Column], role: Role) -> Result<Option<&Column>, String> {
    let Some(merit) = columns.iter().filter_map(|column| column.merit(role)).min() else { return Ok(None) };
    let mut found: Vec<_> = columns.iter().filter(|column| column.merit(role) == Some(merit)).collect();
    if let [only] = found[..]
        && only.is_a_stand_in(role)
    {
        let is_surer = |column: &&Column| column.rank(role).is_some() && column.rank(role) < only.rank(role);
        found.extend(columns.iter().filter(is_surer).filter(|column| !column.is_mostly_blank()));
    }
    match found[..] {
        [only] => Ok(Some(only)),
        _ => Err(undecided(&role.to_string(), &found)),
    }
}

/// The columns with this name. Letter case and punctuation matter only if they tell two columns apart.
pub fn named<'a>(columns: &'a [Column], name: &str) -> Vec<&'a Column> {
    let plain: String = plain_name(name).collect();
    let matching = |test: &dyn Fn(&Column) -> bool| Vec::from_iter(columns.iter().filter(|column| test(column)));
    let unwraps = |column: &Column| {
        column.wrapper.as_ref().is_some_and(|key| name.starts_with(&format!("{}.{key}", column.name)))
    };
    let exact = matching(&|column| column.name == name || unwraps(column));
    if exact.is_empty() && !plain.is_empty() { matching(&|column| column.plain == plain) } else { exact }
}

/// The column that has this plain name. Of `Time` and `time`, the second is a service's own, and the first is a custom
/// property.
pub fn with_plain_name<'a>(columns: &'a [Column], plain: &str) -> Option<&'a Column> {
    let is_unusual = |c: &char| !matches!(c, 'a'..='z' | '0'..='9' | '_' | '.');
    let namesakes = columns.iter().filter(|column| column.plain == plain);
    namesakes.min_by_key(|column| column.name.chars().filter(is_unusual).count())
}

/// Finds a column by its name, by its number, or by the last part of its nested name. If several match, they are the
/// error.
pub fn find<'a>(columns: &'a [Column], name: &str) -> Result<Option<&'a Column>, Vec<&'a Column>> {
    let mut found = named(columns, name);
    if found.is_empty() {
        found = match position(name) {
            Some(at) => Vec::from_iter(columns.get(at)),
            None => ending_in(columns, name),
        };
    }
    if found.len() > 1 { Err(found) } else { Ok(found.pop()) }
}

fn ending_in<'a>(columns: &'a [Column], name: &str) -> Vec<&'a Column> {
    let plain: String = plain_name(name).collect();
    let nested = columns.iter().filter(|column| column.path.len() > 1 && column.leaf() == plain);
    let found: Vec<_> = nested.collect();
    // The spelling decides only between keys of one object. Keys of different objects remain a question.
    let exact = found.iter().find(|column| column.path.last().is_some_and(|key| key == name));
    match exact {
        Some(exact) if found.iter().all(|column| column.plain == exact.plain) => vec![exact],
        _ => found,
    }
}

/// Whether `name` is more likely a mistyped column than one that later rows will bring.
pub fn has_one_like(columns: &[Column], name: &str) -> bool {
    let plain: String = plain_name(name).take(100).collect();
    let is_close = |other: &str| strsim::osa_distance(other, &plain) < 2;
    columns.iter().any(|column| is_close(&column.plain) || is_close(&column.leaf()))
}

pub fn absence(columns: &[Column], flag: &str, name: &str) -> String {
    let nearest = words::nearest(name, columns.iter().take(1000).map(|column| column.name.as_str()));
    format!("--{flag}: there is no column {name:?} (the nearest is {})", quoted(nearest.unwrap_or("")))
}

pub fn undecided(flag: &str, several: &[&Column]) -> String {
    let names = list(several.iter().copied());
    format!("the {flag} could be any of {names}: choose with --{flag} COLUMN, by name or number")
}

pub fn list<'a>(columns: impl IntoIterator<Item = &'a Column>) -> String {
    let mut columns = columns.into_iter();
    let names: Vec<_> = columns.by_ref().take(NAMES_SHOWN).map(|column| quoted(&column.name)).collect();
    format!("{}{}", names.join(", "), if columns.next().is_some() { ", …" } else { "" })
}
