//! Chooses the columns of ids when `--user` does not name them, and says which ids are linked.

use itertools::Itertools;

use super::across::{Alternatives, ForEach, differing, names_in, separately, shared, shared_export};
use super::columns::{self, Column, Role, plain_name};
use super::exports::Export;
use super::sample::Sample;
use super::totals::Note;
use super::{Reading, pairs, quoted};
use crate::model::{Error, Result};

pub fn guessed<'a>(logs: &[&'a Sample], notes: &mut Vec<Note>) -> ForEach<'a, Alternatives> {
    let users = match shared_export(logs).and_then(|export| of_export(logs, export)).or_else(|| of_pair(logs)) {
        Some(users) => users,
        None => match shared(logs, Role::User)? {
            Some(users) => users.into_iter().map(|column| vec![Some(column)]).collect(),
            None => return Err(differing(logs, &separately(logs, Role::User)?, "user", "--user A,B reads either")),
        },
    };
    notes.extend(logs.iter().zip(&users).find_map(|(log, chosen)| passed_over_note(log, chosen)));
    Ok(users)
}

fn of_export(logs: &[&Sample], export: &Export) -> Option<Vec<Alternatives>> {
    logs.iter().map(|log| filled_columns(log, export.users)).collect()
}

/// A signed-in id and an anonymous one, if some log has both and the others have at least one of them.
fn of_pair(logs: &[&Sample]) -> Option<Vec<Alternatives>> {
    let names = logs.iter().find_map(|log| pairs::signed_in_and_anonymous(&log.columns, log.is_open_ended()))?;
    logs.iter().map(|log| filled_columns(log, &names)).collect()
}

/// The columns of these names, if most of the log's rows have one of them.
fn filled_columns(log: &Sample, names: &[&str]) -> Option<Alternatives> {
    let column = |name: &&str| {
        let seen = columns::with_plain_name(&log.columns, &String::from_iter(plain_name(name)));
        seen.cloned().or_else(|| log.is_open_ended().then(|| Column::unseen(name)))
    };
    let found: Alternatives = names.iter().map(column).collect();
    columns::are_mostly_filled(&found.iter().flatten().cloned().collect_vec()).then_some(found)
}

/// A remembered column is found by its whole name only. A column that merely has the same position, or a nested field
/// that ends in the same word, would hold other ids.
pub fn remembered(logs: &[&Sample], remembered: &str) -> Result<Vec<Alternatives>> {
    let names = names_in(remembered, logs);
    let of_log = |log: &&Sample| {
        let mut users = Vec::new();
        for name in &names {
            match columns::named(&log.columns, name)[..] {
                [] if log.is_open_ended() => users.push(Some(Column::unseen(name))),
                [] => users.push(None),
                [only] => users.push(Some(only.clone())),
                ref several => return Err(log.error(&columns::undecided("user", several))),
            }
        }
        if !users.iter().flatten().any(Column::was_seen) {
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

/// The ids that each log's rows link, with the signed-in one first. There are none if no row could link anything.
pub fn to_link(mut ids: Vec<Alternatives>, reading: &Reading) -> Vec<Alternatives> {
    if reading.earlier_links.is_some() {
        // A log that is read by the job's anonymous id alone still has visitors whom earlier imports have linked.
        let remembered = reading.columns.remembered_user.iter().flat_map(|names| names.split(',').skip(1));
        let anonymous = remembered.map(|name| String::from_iter(plain_name(name))).collect_vec();
        for ids in &mut ids {
            if matches!(&ids[..], [Some(only)] if anonymous.contains(&only.plain)) {
                ids.insert(0, None);
            }
        }
    }
    let has_several = ids.iter().any(|ids| ids.iter().flatten().count() > 1);
    for ids in &mut ids {
        if ids.len() == 1 || !(has_several || reading.earlier_links.is_some()) {
            ids.clear();
        }
    }
    ids
}

/// Explains why a column with a more usual name, such as `user_id`, is not the one that was chosen.
fn passed_over_note(log: &Sample, chosen: &Alternatives) -> Option<Note> {
    let ranked = log.columns.iter().filter_map(|column| Some((column.rank(Role::User)?, column)));
    let (rank, most_usual) = ranked.min_by_key(|(rank, _)| *rank)?;
    if chosen.iter().flatten().filter_map(|column| column.rank(Role::User)).any(|chosen_rank| chosen_rank <= rank) {
        return None;
    }
    let why = if most_usual.is_mostly_blank() { ", which is mostly blank" } else { "" };
    Some(Note::Chosen(format!("passed over the column {}{why}; --user chooses it", quoted(&most_usual.name))))
}
