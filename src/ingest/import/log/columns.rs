//! A log's columns, and how much each looks like the user or the time.

use derive_more::Display;

use super::time::is_time;
use super::{quoted, user};
use crate::model::words;

/// Names as `plain_name` gives them, the surest first. Two of the same rank are a question for the user.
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
/// Dates of these are about the user, not about something that they did that day.
const NOT_ACTIVITY: [&str; 3] = ["birth", "dob", "expir"];
/// Times of these are about the row, and can be days after the event.
const DELIVERY_WORDS: [&str; 9] = ["receiv", "sent", "load", "process", "insert", "ingest", "sync", "export", "updat"];
/// The rank of numbers under a name such as `created`.
const LEAST_SURE_TIME: usize = 3;
pub const SAMPLED_ROWS: usize = 1000;
const NAMES_SHOWN: usize = 30;

/// The columns that flags name.
#[derive(Debug, Clone, Default)]
pub struct Wanted {
    /// One name, or several with commas between.
    pub user: Option<String>,
    pub time: Option<String>,
    pub event: Option<String>,
    pub properties: Vec<String>,
    /// The id column of a job's earlier imports, as `Totals::user_column` gave it. It is used when `user` is not
    /// given, because with another column every user imported so far would look new.
    pub remembered_user: Option<String>,
}

impl Wanted {
    /// The columns whose values sort events, each with its flag: the event's, then the properties'.
    pub fn labels(&self) -> impl Iterator<Item = (&'static str, &String)> {
        let event = self.event.iter().map(|name| ("event", name));
        event.chain(self.properties.iter().map(|name| ("property", name)))
    }

    /// Whether one of these columns is the one that earlier imports took their ids from.
    pub fn remembers_one_of(&self, columns: &[Column]) -> bool {
        let Some(remembered) = self.remembered_user.as_deref().filter(|_| self.user.is_none()) else { return false };
        remembered.split(',').chain([remembered]).any(|name| !named(columns, name).is_empty())
    }

    /// The last of the user's and the time's columns, if all are given by number, as for a file with no header.
    pub fn last_position(&self) -> Option<usize> {
        let user = self.user.as_ref().or(self.remembered_user.as_ref())?;
        let mut names = user.split(',').chain([self.time.as_deref()?]);
        names.try_fold(0, |last, name| Some(position(name)?.max(last)))
    }
}

fn position(text: &str) -> Option<usize> {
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
    pub plain: String,
    /// Its number in a table or a Parquet file, from 0.
    pub at: usize,
    /// The keys that lead to it in JSON.
    pub path: Vec<String>,
    /// Its values stand in objects such as `{"$oid": …}`, under this key.
    pub wrapper: Option<String>,
    /// How many rows were sampled, and how many of them have a value here.
    pub rows: usize,
    filled: usize,
    /// Some of its first values are times.
    holds_times: bool,
    /// Some are times that could not be mistaken for an id.
    holds_dates: bool,
}

impl Column {
    pub fn new(name: &str, at: usize) -> Self {
        Self { name: name.into(), plain: plain_name(name).collect(), at, ..Self::default() }
    }

    pub fn nested(path: &[String], at: usize) -> Self {
        Self { path: path.into(), ..Self::new(&path.join("."), at) }
    }

    /// One that only later rows of JSON may have.
    pub fn unseen(name: &str) -> Self {
        Self::nested(&Vec::from_iter(name.split('.').map(String::from)), usize::MAX)
    }

    pub fn was_seen(&self) -> bool {
        self.at != usize::MAX
    }

    pub fn count(&mut self, value: &[u8]) {
        self.filled += usize::from(!user::is_blank(value));
    }

    pub fn sample(&mut self, value: &[u8]) {
        self.count(value);
        if !self.holds_dates && is_time(value) {
            self.holds_times = true;
            self.holds_dates |= !value.iter().all(|byte| b"0123456789.,".contains(byte));
        }
    }

    /// Counts a value whose type says that it is a time.
    pub fn sample_time(&mut self) {
        (self.filled, self.holds_times, self.holds_dates) = (self.filled + 1, true, true);
    }

    /// With what its namesake in another log holds.
    pub fn plus(self, other: &Self) -> Self {
        let (holds_times, holds_dates) = (self.holds_times || other.holds_times, self.holds_dates || other.holds_dates);
        Self { rows: self.rows + other.rows, filled: self.filled + other.filled, holds_times, holds_dates, ..self }
    }

    pub fn is_mostly_blank(&self) -> bool {
        2 * self.filled < self.rows
    }

    /// A number such as 45667 in it is then a spreadsheet's date.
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

    /// The lower, the surer.
    pub fn rank(&self, role: Role) -> Option<usize> {
        if role == Role::User {
            let rank = |name: &str| USER_NAMES.iter().position(|names| names.contains(&name));
            return rank(&self.plain).or_else(|| rank(&self.leaf()));
        }
        let exact = TIME_NAMES.contains(&self.leaf().as_str());
        let likely = self.has_any(&TIME_WORDS) || TIME_ENDINGS.iter().any(|ending| self.plain.ends_with(ending));
        match () {
            _ if self.has_any(&NOT_ACTIVITY) => None,
            _ if exact && self.holds_times => Some(0),
            _ if self.holds_dates || (likely && self.holds_times) => Some(1),
            // Its values will be refused, with their lines.
            _ if exact => Some(2),
            _ => (self.holds_times && self.is_named_as_a_date()).then_some(LEAST_SURE_TIME),
        }
    }

    /// `invited.user_id` is about something else than the row. `user.id` is not.
    fn is_nested(&self, role: Role) -> bool {
        let whole = self.plain.as_str();
        let is_usual = match role {
            Role::User => USER_NAMES.iter().any(|names| names.contains(&whole)),
            Role::Time => TIME_NAMES.contains(&whole),
        };
        self.name.contains('.') && self.leaf() != whole && !is_usual
    }

    /// It would do if there were nothing else.
    fn is_a_stand_in(&self, role: Role) -> bool {
        match role {
            Role::User => DEVICE_NAMES.contains(&self.plain.as_str()),
            Role::Time => self.has_any(&DELIVERY_WORDS),
        }
    }

    /// The lower, the better.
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

/// How many of the two columns these names suggest. A header's do, and a title's do not.
pub fn likeness_to_header(columns: &[Column], wanted: &Wanted) -> usize {
    let has = |wanted: &Option<String>, guess: fn(&Column) -> bool| match wanted {
        Some(flag) if flag.split(',').all(|name| position(name).is_none()) => {
            flag.split(',').chain([flag.as_str()]).any(|name| !named(columns, name).is_empty())
        }
        _ => columns.iter().any(guess),
    };
    let time = |column: &Column| column.rank(Role::Time).is_some() || column.has_any(&TIME_WORDS);
    let has_user = wanted.remembers_one_of(columns) || has(&wanted.user, |column| column.rank(Role::User).is_some());
    usize::from(has_user) + usize::from(has(&wanted.time, time))
}

/// The column that best plays a role, or a question if several do.
pub fn best(columns: &[Column], role: Role) -> Result<Option<&Column>, String> {
    let Some(merit) = columns.iter().filter_map(|column| column.merit(role)).min() else { return Ok(None) };
    let mut found: Vec<_> = columns.iter().filter(|column| column.merit(role) == Some(merit)).collect();
    if let [only] = found[..]
        && only.is_a_stand_in(role)
    {
        let is_surer = |it: &&Column| it.rank(role).is_some() && it.rank(role) < only.rank(role);
        found.extend(columns.iter().filter(is_surer).filter(|it| !it.is_mostly_blank()));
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

/// The column with this name, number or last part of a nested name; or the several that have it.
pub fn find<'a>(columns: &'a [Column], name: &str) -> Result<Option<&'a Column>, Vec<&'a Column>> {
    let (mut found, plain) = (named(columns, name), String::from_iter(plain_name(name)));
    if found.is_empty() {
        found = match position(name) {
            Some(at) => Vec::from_iter(columns.get(at)),
            None => columns.iter().filter(|column| column.path.len() > 1 && column.leaf() == plain).collect(),
        };
    }
    if found.len() > 1 { Err(found) } else { Ok(found.pop()) }
}

/// Whether `name` is more likely a slip than a column that is yet to come.
pub fn has_one_like(columns: &[Column], name: &str) -> bool {
    let plain = String::from_iter(plain_name(name).take(100));
    columns.iter().any(|column| [&column.plain, &column.leaf()].iter().any(|it| strsim::osa_distance(it, &plain) < 2))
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
