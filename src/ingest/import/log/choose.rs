//! One choice of columns for all the logs that are read together.

use itertools::Itertools;

use super::choice::Choice;
use super::columns::{self, Column, Role};
use super::content::Unfit;
use super::exports::Export;
use super::sample::Sample;
use super::totals::{Note, Totals};
use super::{Wanted, quoted};
use crate::model::{Error, Result};

/// The JSON reader keeps its sets of columns in a `u64`, with one bit for each.
const MAX_COLUMNS: usize = 64;
const UNPACK_IT: &str = "bzip2 and xz are not read: unpack the file into a pipe, and give - as its name";
const NO_HEADER: &str = "found no header: give both columns by number, as in --user 1 --time 2";

/// A value for each log, or a problem with the log in which it was found.
type ForEach<'a, T> = Result<Vec<T>, (&'a Sample, String)>;

/// Returns a choice for each sample that is to be read, and records in `totals` what was chosen.
pub fn choose(samples: &[Sample], wanted: &Wanted, totals: &mut Totals) -> Result<Vec<Option<Choice>>> {
    let notes = &mut totals.notes;
    let is_read = logs_among(samples, wanted, notes)?;
    let logs: Vec<_> = samples.iter().zip(&is_read).filter_map(|(log, is_read)| is_read.then_some(log)).collect();
    let listing =
        |log: &Sample, problem| log.error(&format!("{problem}. The columns are {}", columns::list(&log.columns)));
    let users = match (&wanted.user, &wanted.remembered_user) {
        (Some(flag), _) => named_columns(&logs, "user", flag),
        (None, Some(remembered)) => Ok(remembered_users(&logs, remembered)?),
        (None, None) => guessed_users(&logs, notes),
    };
    let times = match &wanted.time {
        Some(flag) => named_columns(&logs, "time", flag),
        None => guessed_times(&logs).map(|times| times.into_iter().map(|time| vec![time]).collect()),
    };
    let (users, times) = match (users, times) {
        (Ok(users), Ok(times)) => (users, times),
        (Err((log, user)), Err((_, time))) => return Err(listing(log, format!("{user}; {time}"))),
        (Err((log, problem)), _) | (_, Err((log, problem))) => return Err(listing(log, problem)),
    };
    let label = |(flag, name): (&str, &String)| by_name(&logs, flag, name, notes);
    let labels: Result<Vec<_>, _> = wanted.labels_and_filters().map(label).collect();
    let labels = labels.map_err(|(log, problem)| listing(log, problem))?;
    totals.user_column = as_flag_value(&logs, &users);
    totals.time_column = as_flag_value(&logs, &times);
    let mut choices = Vec::new();
    for (at, ((log, users), times)) in logs.iter().zip(users).zip(times).enumerate() {
        if users.iter().any(|user| times.contains(user)) {
            return Err(listing(log, "--user and --time name the same column".into()));
        }
        if users.len() + times.len() + labels.len() > MAX_COLUMNS {
            return Err(log.error(&format!("at most {MAX_COLUMNS} columns can be read")));
        }
        let labels = labels.iter().map(|columns| columns[at].clone()).collect();
        choices.push(Choice { users, times, labels, export: Export::of(&log.columns) });
    }
    let mut choices = choices.into_iter();
    Ok(is_read.into_iter().map(|is_read| is_read.then(|| choices.next()).flatten()).collect())
}

/// Says which samples are to be read. A file that was named must be a log, but a folder, an archive or a workbook need
/// only hold one.
fn logs_among(samples: &[Sample], wanted: &Wanted, notes: &mut Vec<Note>) -> Result<Vec<bool>> {
    let holds_a_log = samples.iter().any(|sample| sample.is_member && could_be_a_log(sample, wanted));
    let holds_columns = samples.iter().any(|sample| sample.is_member && sample.layout.is_ok());
    let a_log_has_width = |width| samples.iter().any(|log| log.width() == width && could_be_a_log(log, wanted));
    let is_read = |sample: &Sample| match &sample.layout {
        Err(Unfit::Empty) => Ok(false),
        // This may well be one of the logs, and leaving it out would lower the counts.
        Err(Unfit::Packed) => Err(sample.error(UNPACK_IT)),
        // The same goes for the later pieces of a log that was split, of which only the first has the header.
        Err(Unfit::NoHeader { width }) if a_log_has_width(*width) => Err(sample.error(NO_HEADER)),
        _ if sample.is_member && holds_a_log && !could_be_a_log(sample, wanted) => {
            let why = match &sample.layout {
                Err(Unfit::Because(problem)) => format!(": {problem}"),
                Err(Unfit::NoHeader { .. }) => ", which has no header".into(),
                _ => ", which has no column of users or of times".into(),
            };
            notes.push(Note::Warning(format!("left out {}{why}", sample.name)));
            Ok(false)
        }
        // No member is a log, so the command will fail. The error about another member's columns will say more.
        Err(_) if sample.is_member && holds_columns => Ok(false),
        Err(Unfit::Because(problem)) => Err(sample.error(problem)),
        Err(Unfit::NoHeader { .. }) => Err(sample.error(NO_HEADER)),
        Ok(_) => Ok(true),
    };
    samples.iter().map(is_read).collect()
}

fn could_be_a_log(sample: &Sample, wanted: &Wanted) -> bool {
    let columns = &sample.columns;
    let has = |role, flag: &Option<String>| match flag {
        Some(flag) => names_in(flag, &[sample]).iter().any(|name| columns::find(columns, name) != Ok(None)),
        None => Export::of(columns).is_some() || columns.iter().any(|column| column.rank(role).is_some()),
    };
    let has_user = has(Role::User, &wanted.user) || wanted.remembers_one_of(columns);
    let has_time = has(Role::Time, &wanted.time) || (wanted.time.is_none() && folder_date(sample).is_some());
    has_user && has_time
}

/// Splits a flag's `A,B` into two names, unless a column is called just that.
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

/// The columns that `--user` or `--time` names. Each log must have at least one of them.
fn named_columns<'a>(logs: &[&'a Sample], flag: &str, value: &str) -> ForEach<'a, Vec<Column>> {
    let names = names_in(value, logs);
    let mut chosen = vec![Vec::new(); logs.len()];
    for name in &names {
        // The warnings are dropped, because giving several names is how files with different columns are read.
        let found = by_name(logs, flag, name, &mut Vec::new())?;
        for (columns, column) in chosen.iter_mut().zip(found) {
            columns.extend(column);
        }
    }
    match logs.iter().zip(&chosen).find(|(_, columns)| !columns.iter().any(Column::was_seen)) {
        Some((log, _)) => Err((log, columns::absence(&log.columns, flag, names[0]))),
        None => Ok(chosen),
    }
}

fn best_users<'a>(logs: &[&'a Sample]) -> ForEach<'a, Vec<Column>> {
    let of_export = |export: &Export| {
        let of_log = |log: &&Sample| {
            let seen = |name: &str| columns::with_plain_name(&log.columns, name).cloned();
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

/// A time in the file is better than the date of its folder, since it can be moved to the job's zone. But a
/// partitioned dataset may have no such time, and then its other dates are not when the events happened.
fn guessed_times<'a>(logs: &[&'a Sample]) -> ForEach<'a, Column> {
    let folder_dates: Option<Vec<_>> = logs.iter().map(|log| folder_date(log).cloned()).collect();
    let Some(folder_dates) = folder_dates else { return best_times(logs) };
    if !logs.iter().any(|log| log.columns.iter().any(Column::rivals_a_folder_date)) {
        return Ok(folder_dates);
    }
    let times = best_times(logs)?;
    for ((log, time), folder_date) in logs.iter().zip(&times).zip(&folder_dates) {
        let is_surely_the_time = time.rank(Role::Time) == Some(0) || Export::of(&log.columns).is_some();
        let is_another_day = match (time.first_day, folder_date.first_day) {
            (Some(day), Some(folder_day)) => day < folder_day - 1 || day > folder_day + 1,
            _ => false,
        };
        if is_another_day && !is_surely_the_time {
            return Err((log, columns::undecided("time", &[time, folder_date])));
        }
    }
    Ok(times)
}

fn folder_date(log: &Sample) -> Option<&Column> {
    log.columns.iter().find(|column| column.is_a_folder_date())
}

fn best_times<'a>(logs: &[&'a Sample]) -> ForEach<'a, Column> {
    let in_every_log = |name: &&str| {
        let filled = |log: &&Sample| {
            columns::with_plain_name(&log.columns, name).filter(|column| !column.is_mostly_blank()).cloned()
        };
        logs.iter().map(filled).collect()
    };
    if let Some(times) = shared_export(logs).and_then(|export| export.times.iter().find_map(in_every_log)) {
        return Ok(times);
    }
    // Beside its events, a folder or an archive may hold a list of users with the day that each signed up.
    if logs.iter().any(|log| log.is_member) {
        let times = separately(logs, Role::Time)?;
        return match times.iter().all(|time| time.plain == times[0].plain) {
            true => Ok(times),
            false => Err(differing(logs, &times, "time", "--time A reads those with A, and --time A,B both")),
        };
    }
    // Each file may have its own column of times, since a time means the same in any column. An id does not.
    shared(logs, Role::Time)?.map_or_else(|| separately(logs, Role::Time), Ok)
}

/// The export that all the logs come from, if there is one.
fn shared_export(logs: &[&Sample]) -> Option<&'static Export> {
    Export::of(&logs.first()?.columns).filter(|first| logs.iter().all(|log| Export::of(&log.columns) == Some(first)))
}

/// The best of the columns that every log has, if any could play the role.
fn shared<'a>(logs: &[&'a Sample], role: Role) -> Result<Option<Vec<Column>>, (&'a Sample, String)> {
    let [first, others @ ..] = logs else { return Ok(Some(Vec::new())) };
    let twin = |log: &'a Sample, column: &Column| {
        let same_spelling = log.columns.iter().find(|other| other.name == column.name);
        same_spelling.or_else(|| columns::with_plain_name(&log.columns, &column.plain))
    };
    let with_its_twins =
        |column: &Column| others.iter().try_fold(column.clone(), |pooled, log| Some(pooled.plus(twin(log, column)?)));
    let candidates = first.columns.iter().filter(|column| column.rank(role).is_some());
    let pool: Vec<_> = candidates.filter_map(with_its_twins).collect();
    let Some(best) = columns::best(&pool, role).map_err(|problem| (*first, problem))? else { return Ok(None) };
    let in_others = others.iter().map(|log| twin(log, best).cloned());
    Ok(std::iter::once(Some(best.clone())).chain(in_others).collect())
}

/// The best column of each log, whatever the others have.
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
    let find = |log: &&'a Sample| {
        columns::find(&log.columns, name).map_err(|several| (*log, columns::undecided(flag, &several)))
    };
    let found = logs.iter().map(find).collect::<Result<Vec<_>, _>>()?;
    let seen = found.iter().flatten().next().copied();
    let may_come_later = |log: &&Sample| log.is_open_ended() && !columns::has_one_like(&log.columns, name);
    if seen.is_none() && !logs.iter().all(may_come_later) {
        return Err((logs[0], columns::absence(&logs[0].columns, flag, name)));
    }
    let or_unseen = |(log, column): (&&'a Sample, Option<&Column>)| match column {
        Some(column) => Ok(Some(column.clone())),
        None if log.is_open_ended() => Ok(Some(Column::unseen(seen.map_or(name, |column| &column.name)))),
        // Otherwise the whole file would be left out.
        None if flag == "only" => Err((*log, columns::absence(&log.columns, flag, name))),
        None => {
            notes.push(Note::Warning(format!("--{flag}: {} has no column {name:?}", log.name)));
            Ok(None)
        }
    };
    logs.iter().zip(found).map(or_unseen).collect()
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
            let is_same = |known: &Column| match known.is_spelled_exactly && column.is_spelled_exactly {
                true => known.name == column.name,
                false => known.plain == column.plain,
            };
            match merged.iter().position(|(_, known)| is_same(known)) {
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
