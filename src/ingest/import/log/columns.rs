//! Which column is the user, and which the time.

use super::time::{BadTime, TimeReader};
use crate::model::words;
use crate::model::zone::Zone;

/// Names as `plain_name` gives them, the surest first. Two of the same rank are a question for the user.
#[rustfmt::skip]
const USER_NAMES: [&[&str]; 4] = [
    &["userid", "user", "uid", "useruuid", "iduser", "distinctid", "用户id"],
    &[
        "customerid", "customer", "playerid", "player", "memberid", "member", "accountid", "account", "visitorid",
        "visitor", "personid", "subscriberid", "studentid", "clientid", "actorid", "actor",
    ],
    &["email", "useremail", "emailaddress", "username", "login", "userpseudoid"],
    &["deviceid", "anonymousid"],
];
#[rustfmt::skip]
const TIME_NAMES: &[&str] = &[
    "timestamp", "time", "ts", "date", "day", "datetime", "dt", "when",
    "eventtimestamp", "eventtime", "eventts", "eventdate", "eventdatetime", "occurredat",
];
const TIME_WORDS: [&str; 5] = ["time", "date", "day", "epoch", "stamp"];
const TIME_ENDINGS: [&str; 4] = ["edat", "edon", "ts", "ms"];
/// Dates of these are about the user, not about something that they did that day.
const NOT_ACTIVITY: [&str; 3] = ["birth", "dob", "expir"];
const NAMES_SHOWN: usize = 30;

/// The columns that `--user` and `--time` name.
#[derive(Debug, Clone, Default)]
pub struct Wanted {
    pub user: Option<String>,
    pub time: Option<String>,
}

impl Wanted {
    /// Both columns by number, which is how a file with no header is read.
    pub fn positions(&self) -> Option<(usize, usize)> {
        position(self.user.as_ref()?).zip(position(self.time.as_ref()?))
    }
}

fn position(text: &str) -> Option<usize> {
    text.parse::<usize>().ok()?.checked_sub(1)
}

/// A name without its letter case, spaces and punctuation.
pub fn plain_name(name: &str) -> impl Iterator<Item = char> {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase)
}

/// Whether this is meant as a time, even one that will be refused.
pub fn is_time(value: &[u8]) -> bool {
    let read = TimeReader { zone: Zone::UTC, order: None }.read(value);
    !matches!(read, Err(BadTime::Unreadable | BadTime::NoSuchDate))
}

#[derive(Debug, Clone)]
pub struct Column {
    pub name: String,
    plain: String,
    /// Some of its first values are times.
    holds_times: bool,
    /// Some are times that could not be mistaken for an id.
    holds_dates: bool,
}

impl Column {
    pub fn new(name: &str) -> Self {
        Self { name: name.into(), plain: plain_name(name).collect(), holds_times: false, holds_dates: false }
    }

    pub fn sample(&mut self, value: &[u8]) {
        if is_time(value) {
            self.holds_times = true;
            self.holds_dates |= !value.iter().all(|byte| b"0123456789.,".contains(byte));
        }
    }

    /// The last part of a nested JSON name such as `properties.time`.
    fn leaf(&self) -> String {
        plain_name(self.name.rsplit('.').next().unwrap_or_default()).collect()
    }

    fn user_rank(&self) -> Option<usize> {
        let rank = |name: &str| USER_NAMES.iter().position(|names| names.contains(&name));
        rank(&self.plain).or_else(|| rank(&self.leaf()))
    }

    fn time_rank(&self) -> Option<usize> {
        let has = |words: &[&str]| words.iter().any(|word| self.plain.contains(word));
        let exact = TIME_NAMES.contains(&self.leaf().as_str());
        let likely = has(&TIME_WORDS) || TIME_ENDINGS.iter().any(|ending| self.plain.ends_with(ending));
        match () {
            _ if has(&NOT_ACTIVITY) => None,
            _ if exact && self.holds_times => Some(0),
            _ if self.holds_dates || (likely && self.holds_times) => Some(1),
            // Its values will be refused, with their lines.
            _ => exact.then_some(2),
        }
    }
}

/// How many of the two columns these names suggest. A header's do, and a title's do not.
pub fn likeness_to_header(columns: &[Column], wanted: &Wanted) -> usize {
    let has = |wanted: &Option<String>, guess: fn(&Column) -> bool| match wanted {
        Some(name) if position(name).is_none() => !named(columns, name).is_empty(),
        _ => columns.iter().any(guess),
    };
    let time = |column: &Column| column.time_rank().is_some() || TIME_WORDS.iter().any(|w| column.plain.contains(w));
    usize::from(has(&wanted.user, |column| column.user_rank().is_some())) + usize::from(has(&wanted.time, time))
}

/// The user's column and the time's.
pub fn choose(columns: &[Column], wanted: &Wanted) -> Result<(usize, usize), String> {
    let user = pick(columns, "user", &wanted.user, Column::user_rank);
    let time = pick(columns, "time", &wanted.time, Column::time_rank);
    let problem = match (user, time) {
        (Ok(user), Ok(time)) if user != time => return Ok((user, time)),
        (Ok(_), Ok(_)) => "--user and --time name the same column".into(),
        (Err(user), Err(time)) => format!("{user}; {time}"),
        (Err(problem), _) | (_, Err(problem)) => problem,
    };
    Err(format!("{problem}. The columns are {}", list(columns.iter())))
}

fn named(columns: &[Column], name: &str) -> Vec<usize> {
    let plain: String = plain_name(name).collect();
    let matching = |test: &dyn Fn(&Column) -> bool| (0..columns.len()).filter(|at| test(&columns[*at])).collect();
    let exact: Vec<_> = matching(&|column| column.name == name);
    if exact.is_empty() && !plain.is_empty() { matching(&|column| column.plain == plain) } else { exact }
}

fn pick(
    columns: &[Column],
    role: &str,
    wanted: &Option<String>,
    rank: fn(&Column) -> Option<usize>,
) -> Result<usize, String> {
    let found = match wanted {
        Some(name) => named(columns, name),
        None => {
            let best = columns.iter().filter_map(rank).min();
            (0..columns.len()).filter(|at| best.is_some() && rank(&columns[*at]) == best).collect()
        }
    };
    match (&found[..], wanted) {
        ([only], _) => Ok(*only),
        ([], None) => Err(format!("cannot tell which column is the {role}: name it with --{role} COLUMN")),
        ([], Some(name)) => position(name).filter(|at| *at < columns.len()).ok_or_else(|| {
            let nearest = words::nearest(name, columns.iter().take(1000).map(|column| column.name.as_str()));
            format!("--{role}: there is no column {name:?} (the nearest is {})", super::quoted(nearest.unwrap_or("")))
        }),
        (several, _) => {
            let names = list(several.iter().map(|at| &columns[*at]));
            Err(format!("the {role} could be any of {names}: choose with --{role} COLUMN, by name or number"))
        }
    }
}

fn list<'a>(columns: impl ExactSizeIterator<Item = &'a Column>) -> String {
    let more = if columns.len() > NAMES_SHOWN { ", …" } else { "" };
    let names: Vec<_> = columns.take(NAMES_SHOWN).map(|column| super::quoted(&column.name)).collect();
    format!("{}{more}", names.join(", "))
}
