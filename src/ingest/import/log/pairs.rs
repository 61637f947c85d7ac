//! Columns that belong together, as their names show: a start with its end, and a signed-in id with an anonymous one.

use itertools::Itertools;

use super::columns::{Column, Role};

const START_WORDS: [&str; 6] = ["start", "begin", "from", "since", "subscribed", "activated"];
/// Each pair is a word in the name of a start, and the word in its place in the name of the end.
#[rustfmt::skip]
const START_AND_END: [(&str, &str); 16] = [
    ("start", "end"), ("start", "stop"), ("start", "finish"), ("begin", "end"),
    ("from", "to"), ("from", "until"), ("since", "until"),
    ("start", "cancel"), ("start", "cancellation"), ("started", "cancelled"), ("start", "churn"),
    ("subscribed", "unsubscribed"), ("subscribed", "canceled"), ("subscribed", "cancelled"), ("subscribed", "churned"),
    ("activated", "deactivated"),
];
/// These are the usual names of an id that visitors have before they sign in, the surest first.
const ANONYMOUS_NAMES: [&str; 7] =
    ["anonymousid", "anonid", "userpseudoid", "visitorid", "guestid", "cookieid", "deviceid"];

pub fn is_named_as_a_start(column: &Column) -> bool {
    START_WORDS.iter().any(|word| column.plain.contains(word))
}

/// The column that is named as the end of `start`, as `end_date` is for `start_date`.
pub fn end_of<'a>(start: &Column, columns: &'a [Column]) -> Option<&'a Column> {
    let words = START_AND_END.iter().filter(|(word, _)| start.plain.contains(word));
    let mut names = words.map(|(word, end)| start.plain.replacen(word, end, 1));
    names.find_map(|name| columns.iter().find(|column| column.plain == name && column.may_hold_times()))
}

/// A log's start and end, if no other column could be the time of its rows. Beside a `timestamp`, a `trial_start` and a
/// `trial_end` only describe the user.
pub fn start_and_end(columns: &[Column]) -> Option<(&Column, &Column)> {
    let mut times = columns.iter().filter(|column| column.could_date_a_row());
    let (start, end) = times.clone().find_map(|start| Some((start, end_of(start, columns)?)))?;
    times.all(|time| time == start || time == end).then_some((start, end))
}

/// The names of a log's signed-in id and of its anonymous one, if it has both. If it `is_open_ended`, its first rows may
/// all be those of visitors, and lack the first.
pub fn signed_in_and_anonymous(columns: &[Column], is_open_ended: bool) -> Option<[&str; 2]> {
    let is_anonymous = |column: &Column| ANONYMOUS_NAMES.contains(&column.plain.as_str());
    // Small numbers in a column such as `device_id` come from a sequence of their own, and would pass for users' ids.
    let named = |name: &&str| {
        columns.iter().find(|column| column.plain == *name && (name.starts_with("anon") || column.holds_text_ids))
    };
    let anonymous = ANONYMOUS_NAMES.iter().find_map(named)?;
    let ranked = columns.iter().filter(|column| !is_anonymous(column));
    let surest = ranked.filter_map(|column| Some((column.rank(Role::User)?, column))).min_set_by_key(|(rank, _)| *rank);
    match surest[..] {
        [(0 | 1, signed_in)] if !signed_in.is_nested(Role::User) => Some([&signed_in.name, &anonymous.name]),
        [] if is_open_ended && anonymous.plain.starts_with("anon") => Some(["user_id", &anonymous.name]),
        _ => None,
    }
}
