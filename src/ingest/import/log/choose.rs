//! One choice of columns for all the logs that are read together.

use itertools::Itertools;

use super::choice::Choice;
use super::columns::{self, Column, Role, Wanted};
use super::content::Unfit;
use super::exports::Export;
use super::quoted;
use super::sample::Sample;
use super::totals::{Note, Totals};
use crate::model::{Error, Result};

/// JSON's reader keeps a bit for each.
const MAX_COLUMNS: usize = 64;

/// Something for each log, or what is wrong and in which of them.
type ForEach<'a, T> = Result<Vec<T>, (&'a Sample, String)>;

/// Returns a choice for each sample that is to be read, and records in `totals` what was chosen.
pub fn choose(samples: &[Sample], wanted: &Wanted, totals: &mut Totals) -> Result<Vec<Option<Choice>>> {
    let notes = &mut totals.notes;
    let is_read = logs_among(samples, wanted, notes)?;
    let logs: Vec<_> = samples.iter().zip(&is_read).filter(|(_, is_read)| **is_read).map(|(log, _)| log).collect();
    let listing =
        |log: &Sample, problem| log.error(&format!("{problem}. The columns are {}", columns::list(&log.columns)));
    let users = match (&wanted.user, &wanted.remembered_user) {
        (Some(flag), _) => named_users(&logs, flag),
        (None, Some(remembered)) => Ok(remembered_users(&logs, remembered)?),
        (None, None) => guessed_users(&logs, notes),
    };
    let (users, times) = match (users, times(&logs, wanted)) {
        (Ok(users), Ok(times)) => (users, times),
        (Err((log, user)), Err((_, time))) => return Err(listing(log, format!("{user}; {time}"))),
        (Err((log, problem)), _) | (_, Err((log, problem))) => return Err(listing(log, problem)),
    };
    let label = |(flag, name): (&str, &String)| by_name(&logs, flag, name, notes);
    let labels: Result<Vec<_>, _> = wanted.labels().map(label).collect();
    let labels = labels.map_err(|(log, problem)| listing(log, problem))?;
    totals.user_column = as_flag_value(&logs, &users);
    totals.time_column = as_flag_value(&logs, &Vec::from_iter(times.iter().map(|time| vec![time.clone()])));
    let mut choices = Vec::new();
    for (at, ((log, users), time)) in logs.iter().zip(users).zip(times).enumerate() {
        if users.iter().any(|user| user.name == time.name && user.at == time.at) {
            return Err(listing(log, "--user and --time name the same column".into()));
        }
        if users.len() + 1 + labels.len() > MAX_COLUMNS {
            return Err(log.error(&format!("at most {MAX_COLUMNS} columns can be read")));
        }
        let labels = labels.iter().map(|columns| columns[at].clone()).collect();
        choices.push(Choice { users, time, labels, export: Export::of(&log.columns) });
    }
    let mut choices = choices.into_iter();
    Ok(is_read.into_iter().map(|is_read| is_read.then(|| choices.next()).flatten()).collect())
}

/// Which samples are logs. A file that was named must be one; an archive or a workbook need only hold one.
fn logs_among(samples: &[Sample], wanted: &Wanted, notes: &mut Vec<Note>) -> Result<Vec<bool>> {
    let could_be_a_log = |sample: &Sample| {
        let has = |role, flag: &Option<String>| match flag {
            Some(flag) => names_in(flag, &[sample]).iter().any(|name| columns::find(&sample.columns, name) != Ok(None)),
            None => Export::of(&sample.columns).is_some() || sample.columns.iter().any(|it| it.rank(role).is_some()),
        };
        (wanted.remembers_one_of(&sample.columns) || has(Role::User, &wanted.user)) && has(Role::Time, &wanted.time)
    };
    let holds_a_log = samples.iter().any(|sample| sample.is_member && could_be_a_log(sample));
    let has_columns = samples.iter().any(|sample| sample.is_member && sample.layout.is_ok());
    let is_read = |sample: &Sample| match &sample.layout {
        Err(Unfit::Empty) => Ok(false),
        _ if sample.is_member && holds_a_log && !could_be_a_log(sample) => {
            notes.push(Note::Warning(format!("left out {}, which has no column of users or of times", sample.name)));
            Ok(false)
        }
        // The error about columns says more.
        Err(_) if sample.is_member && has_columns => Ok(false),
        Err(Unfit::Because(problem)) => Err(sample.error(problem)),
        Ok(_) => Ok(true),
    };
    samples.iter().map(is_read).collect()
}

/// `A,B` is two names, unless a column is called just that.
fn names_in<'a>(flag: &'a str, logs: &[&Sample]) -> Vec<&'a str> {
    match logs.iter().any(|log| log.columns.iter().any(|column| column.name == flag)) {
        true => vec![flag],
        false => flag.split(',').map(str::trim).collect(),
    }
}

fn guessed_users<'a>(logs: &[&'a Sample], notes: &mut Vec<Note>) -> ForEach<'a, Vec<Column>> {
    let users = best_users(logs)?;
    notes.extend(logs.iter().zip(&users).find_map(|(log, chosen)| passed_over_note(log, chosen)));
    Ok(users)
}

/// A remembered column is found by its whole name only. A column that merely has the same position, or a nested field
/// that ends in the same word, would hold other ids.
fn remembered_users(logs: &[&Sample], remembered: &str) -> Result<Vec<Vec<Column>>> {
    let names = names_in(remembered, logs);
    let of_log = |log: &&Sample| {
        let mut users = Vec::new();
        for name in &names {
            match columns::named(&log.columns, name)[..] {
                [] if log.is_open_ended() => users.push(Column::unseen(name)),
                [] => {}
                [only] => users.push(only.clone()),
                ref several => return Err(log.error(&columns::undecided("user", several))),
            }
        }
        if !users.iter().any(Column::was_seen) {
            return Err(Error::invalid(format!(
                "this job's imports have used the id column {}, which {} lacks; give --user to use another. \
                 The columns are {}",
                quoted(remembered),
                log.name,
                columns::list(&log.columns)
            )));
        }
        Ok(users)
    };
    logs.iter().map(of_log).collect()
}

fn named_users<'a>(logs: &[&'a Sample], flag: &str) -> ForEach<'a, Vec<Column>> {
    let names = names_in(flag, logs);
    let mut users = vec![Vec::new(); logs.len()];
    for name in &names {
        // With one name, or with files that each have their own, a file that lacks one is no news.
        let columns = by_name(logs, "user", name, &mut Vec::new())?;
        users.iter_mut().zip(columns).for_each(|(users, column)| users.extend(column));
    }
    match logs.iter().zip(&users).find(|(_, users)| !users.iter().any(Column::was_seen)) {
        Some((log, _)) => Err((log, columns::absence(&log.columns, "user", names[0]))),
        None => Ok(users),
    }
}

fn best_users<'a>(logs: &[&'a Sample]) -> ForEach<'a, Vec<Column>> {
    let of_export = |export: &Export| {
        let of_log = |log: &&Sample| {
            let seen = |name: &str| log.columns.iter().find(|column| column.plain == name).cloned();
            let column = |name: &&str| seen(name).or_else(|| log.is_open_ended().then(|| Column::unseen(name)));
            let columns: Vec<_> = export.users.iter().filter_map(column).collect();
            columns::are_mostly_filled(&columns).then_some(columns)
        };
        logs.iter().map(of_log).collect()
    };
    match shared_export(logs).and_then(of_export) {
        Some(users) => Ok(users),
        None => match shared(logs, Role::User)? {
            Some(users) => Ok(users.into_iter().map(|column| vec![column]).collect()),
            None => Err(differing(logs, &separately(logs, Role::User)?, "user", "--user A,B reads either")),
        },
    }
}

fn times<'a>(logs: &[&'a Sample], wanted: &Wanted) -> ForEach<'a, Column> {
    if let Some(name) = &wanted.time {
        let of_log = |log: &&'a Sample| match columns::find(&log.columns, name) {
            Ok(Some(column)) => Ok(column.clone()),
            Ok(None) => Err((*log, columns::absence(&log.columns, "time", name))),
            Err(several) => Err((*log, columns::undecided("time", &several))),
        };
        return logs.iter().map(of_log).collect();
    }
    best_times(logs)
}

fn best_times<'a>(logs: &[&'a Sample]) -> ForEach<'a, Column> {
    let in_every_log = |name: &&str| {
        let filled = |log: &&Sample| log.columns.iter().find(|it| it.plain == *name && !it.is_mostly_blank()).cloned();
        logs.iter().map(filled).collect()
    };
    if let Some(times) = shared_export(logs).and_then(|export| export.times.iter().find_map(in_every_log)) {
        return Ok(times);
    }
    // Beside its events, an archive may hold a list of users with the day that each signed up.
    if has_members(logs) {
        let times = separately(logs, Role::Time)?;
        return match times.iter().all(|time| time.plain == times[0].plain) {
            true => Ok(times),
            false => Err(differing(logs, &times, "time", "--time COLUMN reads those that have it")),
        };
    }
    // Unlike two columns of ids, two of times mean the same by the same value.
    shared(logs, Role::Time)?.map_or_else(|| separately(logs, Role::Time), Ok)
}

fn has_members(logs: &[&Sample]) -> bool {
    logs.iter().any(|log| log.is_member)
}

fn shared_export(logs: &[&Sample]) -> Option<&'static Export> {
    Export::of(&logs.first()?.columns).filter(|first| logs.iter().all(|log| Export::of(&log.columns) == Some(first)))
}

/// The best of the columns that every log has, if any could play the role.
fn shared<'a>(logs: &[&'a Sample], role: Role) -> Result<Option<Vec<Column>>, (&'a Sample, String)> {
    let [first, others @ ..] = logs else { return Ok(Some(Vec::new())) };
    let twin = |log: &'a Sample, column: &Column| log.columns.iter().find(|other| other.plain == column.plain);
    let pooled =
        |column: &Column| others.iter().try_fold(column.clone(), |sum, log| Some(sum.plus(twin(log, column)?)));
    let pool: Vec<_> = first.columns.iter().filter(|column| column.rank(role).is_some()).filter_map(pooled).collect();
    let Some(best) = columns::best(&pool, role).map_err(|problem| (*first, problem))? else { return Ok(None) };
    Ok(std::iter::once(Some(best)).chain(others.iter().map(|log| twin(log, best))).map(|it| it.cloned()).collect())
}

fn separately<'a>(logs: &[&'a Sample], role: Role) -> ForEach<'a, Column> {
    let unknown = || format!("cannot tell which column is the {role}: name it with --{role} COLUMN");
    let of_log = |log: &Sample| columns::best(&log.columns, role)?.cloned().ok_or_else(unknown);
    logs.iter().map(|log| of_log(log).map_err(|problem| (*log, problem))).collect()
}

fn differing<'a>(logs: &[&'a Sample], chosen: &[Column], role: &str, advice: &str) -> (&'a Sample, String) {
    let other = chosen.iter().position(|column| column.plain != chosen[0].plain).unwrap_or(0);
    let (here, there) = (quoted(&chosen[0].name), quoted(&chosen[other].name));
    (logs[0], format!("the {role} seems to be {here} here and {there} in {}: {advice}", logs[other].name))
}

/// The column that a flag names, in each log that has it.
fn by_name<'a>(logs: &[&'a Sample], flag: &str, name: &str, notes: &mut Vec<Note>) -> ForEach<'a, Option<Column>> {
    let find = |log: &&'a Sample| columns::find(&log.columns, name).map_err(|it| (*log, columns::undecided(flag, &it)));
    let found = logs.iter().map(find).collect::<Result<Vec<_>, _>>()?;
    let seen = found.iter().flatten().next().copied();
    let may_come_later = |log: &&Sample| log.is_open_ended() && !columns::has_one_like(&log.columns, name);
    if let Some(log) = logs.first().filter(|_| seen.is_none() && !logs.iter().all(may_come_later)) {
        return Err((log, columns::absence(&log.columns, flag, name)));
    }
    let or_unseen = |(log, column): (&&Sample, Option<&Column>)| match column {
        None if log.is_open_ended() => Some(Column::unseen(seen.map_or(name, |column| &column.name))),
        None => {
            notes.push(Note::Warning(format!("--{flag}: {} has no column {name:?}", log.name)));
            None
        }
        column => column.cloned(),
    };
    Ok(logs.iter().zip(found).map(or_unseen).collect())
}

/// Explains why a column with a more usual name, such as `user_id`, is not the one that was chosen.
fn passed_over_note(log: &Sample, chosen: &[Column]) -> Option<Note> {
    let ranked = log.columns.iter().filter_map(|column| Some((column.rank(Role::User)?, column)));
    let (rank, most_usual) = ranked.min_by_key(|(rank, _)| *rank)?;
    if chosen.iter().filter_map(|column| column.rank(Role::User)).any(|chosen_rank| chosen_rank <= rank) {
        return None;
    }
    let why = if most_usual.is_mostly_blank() { ", which is mostly blank" } else { "" };
    Some(Note::Chosen(format!("passed over the column {}{why}; --user chooses it", quoted(&most_usual.name))))
}

/// Spells each log's chosen columns as one value of `--user` or `--time` that selects them again.
fn as_flag_value(logs: &[&Sample], chosen: &[Vec<Column>]) -> String {
    let mut merged: Vec<(&Sample, &Column)> = Vec::new();
    for (log, columns) in logs.iter().zip(chosen) {
        // The order decides which id a row gets, so a new name goes in front of those that follow it in its own log.
        let mut place = merged.len();
        for column in columns.iter().rev() {
            match merged.iter().position(|(_, known)| known.plain == column.plain) {
                Some(known) => place = known,
                None => merged.insert(place, (log, column)),
            }
        }
    }
    let spell = |(log, column): &(&Sample, &Column)| {
        let is_unique = !column.name.is_empty() && columns::find(&log.columns, &column.name).is_ok();
        if !is_unique {
            (column.at + 1).to_string()
        } else if merged.len() > 1 {
            // A comma would split the name in two, and names match without their punctuation.
            column.name.replace(',', "")
        } else {
            column.name.clone()
        }
    };
    merged.iter().map(spell).join(",")
}
