//! One choice of columns for all the logs that are read together.

use itertools::{Itertools, izip};

use super::across::{named_columns, names_in};
use super::cells::Cells;
use super::choice::Choice;
use super::columns::{self, Column, Role};
use super::content::{UNPACK_IT, Unfit};
use super::exports::Export;
use super::sample::Sample;
use super::totals::{Note, Totals};
use super::{Reading, Wanted, choose_times, choose_users};
use crate::model::Result;

const NO_HEADER: &str = "found no header: give both columns by number, as in --user 1 --time 2";

/// Returns a choice for each sample that is to be read, and records in `totals` what was chosen. `tables` are the files
/// of `--users`.
pub fn choose(
    samples: &[Sample],
    tables: &[Sample],
    reading: &Reading,
    totals: &mut Totals,
) -> Result<Vec<Option<Choice>>> {
    let (wanted, notes) = (&reading.columns, &mut totals.notes);
    let is_read = logs_among(samples, wanted, notes)?;
    let logs: Vec<_> = samples.iter().zip(&is_read).filter_map(|(log, is_read)| is_read.then_some(log)).collect();
    let ids = match (&wanted.user, &wanted.remembered_user) {
        (Some(flag), _) => named_columns(&logs, "user", flag),
        (None, Some(remembered)) => Ok(choose_users::remembered(&logs, remembered)?),
        (None, None) => choose_users::guessed(&logs, notes),
    };
    let (ids, times) = match (ids, choose_times::times_and_ends(&logs, wanted, notes)) {
        (Ok(ids), Ok(times)) => (ids, times),
        (Err((log, user)), Err((_, time))) => return Err(log.error_with_columns(&format!("{user}; {time}"))),
        (Err((log, problem)), _) | (_, Err((log, problem))) => return Err(log.error_with_columns(&problem)),
    };
    let cells = Cells::find(&logs, tables, wanted, notes).map_err(|(log, problem)| log.error_with_columns(&problem))?;
    let users: Vec<Vec<_>> = ids.iter().map(|ids| ids.iter().flatten().cloned().collect()).collect();
    totals.user_column = as_flag_value(&logs, &users);
    totals.time_column = as_flag_value(&logs, &times.iter().map(|(times, _)| times.clone()).collect_vec());
    let links = choose_users::to_link(ids, reading);

    let mut choices = Vec::new();
    for (at, (log, users, (times, end), ids)) in izip!(&logs, users, times, links).enumerate() {
        let mut choice = Choice::new(users, times, Export::of(&log.columns));
        cells.add_to(&mut choice, at, log);
        choice.has_guessed_end = end.is_some() && wanted.end.is_none();
        choice.parts.times = choice.add_cells(end.map(Some));
        choice.parts.ids = choice.add_cells(ids);
        check_columns_differ(&choice).map_err(|problem| log.error_with_columns(&problem))?;
        choice.check_width().map_err(|problem| log.error(&problem))?;
        choices.push(choice);
    }
    let mut choices = choices.into_iter();
    Ok(is_read.into_iter().map(|is_read| is_read.then(|| choices.next()).flatten()).collect())
}

fn check_columns_differ(choice: &Choice) -> Result<(), String> {
    let users = choice.users.iter().map(|column| ("user", column));
    let times = choice.times.iter().map(|column| ("time", column));
    let end = choice.columns_in(&choice.parts.times).map(|column| ("end", column));
    let amounts = choice.columns_in(&choice.parts.amounts).map(|column| ("amount", column));
    let all = users.chain(times).chain(end).chain(amounts).collect_vec();
    let is_clash = |(one, other): &(&(&str, &Column), &(&str, &Column))| one.0 != other.0 && one.1 == other.1;
    match all.iter().cartesian_product(&all).find(is_clash) {
        Some(((one, _), (other, _))) => Err(format!("--{one} and --{other} name the same column")),
        None => Ok(()),
    }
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
    let has_time = has(Role::Time, &wanted.time) || (wanted.time.is_none() && sample.folder_date().is_some());
    has_user && has_time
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
