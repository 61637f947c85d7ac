//! Chooses the columns that say when each row starts and ends.

use itertools::Itertools;

use super::across::{ForEach, by_name, differing, named_columns, separately, shared, shared_export};
use super::columns::{self, Column, Role};
use super::exports::Export;
use super::sample::Sample;
use super::totals::Note;
use super::{Wanted, pairs, quoted};

/// Each log's columns of times, of which a row has the first that is filled, and its column of ends if it has one.
pub fn times_and_ends<'a>(
    logs: &[&'a Sample],
    wanted: &Wanted,
    notes: &mut Vec<Note>,
) -> ForEach<'a, (Vec<Column>, Option<Column>)> {
    let ends = match &wanted.end {
        Some(name) => by_name(logs, "end", name, notes)?,
        None => vec![None; logs.len()],
    };
    let times = match (&wanted.time, &wanted.end) {
        (Some(flag), _) => named_columns(logs, "time", flag)?,
        (None, Some(_)) => starts(logs, &ends)?.into_iter().map(|start| vec![Some(start)]).collect(),
        (None, None) => match logs.iter().map(|log| pairs::start_and_end(&log.columns)).collect::<Option<Vec<_>>>() {
            Some(pairs) => {
                return Ok(pairs.into_iter().map(|(start, end)| (vec![start.clone()], Some(end.clone()))).collect());
            }
            None => guessed_times(logs).map_err(with_advice_on_end)?.into_iter().map(|time| vec![Some(time)]).collect(),
        },
    };
    let times = times.into_iter().map(|times| times.into_iter().flatten().collect_vec()).collect_vec();
    if wanted.end.is_none() {
        let unread_end = logs.iter().zip(&times).find_map(|(log, times)| pairs::end_of(times.first()?, &log.columns));
        notes.extend(unread_end.map(|end| {
            let name = quoted(&end.name);
            Note::Warning(format!(
                "each row counts only on the day that it starts; --end {name} has it last to its end"
            ))
        }));
    }
    Ok(times.into_iter().zip(ends).collect())
}

fn with_advice_on_end((log, problem): (&Sample, String)) -> (&Sample, String) {
    let mut starts = log.columns.iter().filter(|column| column.could_date_a_row());
    match starts.find_map(|start| pairs::end_of(start, &log.columns)) {
        Some(end) => (log, format!("{problem}, or give --end {} if each row lasts until then", quoted(&end.name))),
        None => (log, problem),
    }
}

/// The start that goes with each log's `--end`.
fn starts<'a>(logs: &[&'a Sample], ends: &[Option<Column>]) -> ForEach<'a, Column> {
    let start = |log: &Sample, end: Option<&Column>| {
        let others = log.columns.iter().filter(|column| Some(*column) != end).cloned().collect_vec();
        let times = others.iter().filter(|column| column.rank(Role::Time).is_some());
        let twin = times.clone().find(|start| end.is_some() && pairs::end_of(start, &log.columns) == end);
        let named = twin.or_else(|| times.filter(|column| pairs::is_named_as_a_start(column)).exactly_one().ok());
        let found = if named.is_some() { named } else { columns::best(&others, Role::Time)?.or(log.folder_date()) };
        found.cloned().ok_or_else(|| "cannot tell which column is the start: name it with --time COLUMN".to_owned())
    };
    logs.iter().zip(ends).map(|(log, end)| start(log, end.as_ref()).map_err(|problem| (*log, problem))).collect()
}

/// A time in the file is better than the date of its folder, since it can be moved to the job's zone. But a
/// partitioned dataset may have no such time, and then its other dates are not when the events happened.
fn guessed_times<'a>(logs: &[&'a Sample]) -> ForEach<'a, Column> {
    let folder_dates: Option<Vec<_>> = logs.iter().map(|log| log.folder_date().cloned()).collect();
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
