//! Finds one column in each of the logs that are read together.

use super::columns::{self, Column, Role};
use super::exports::Export;
use super::quoted;
use super::sample::Sample;
use super::totals::Note;

/// A value for each log, or a problem with the log in which it was found.
pub type ForEach<'a, T> = Result<Vec<T>, (&'a Sample, String)>;

/// A log's column for each of the names in `A,B`, or `None` for one that it lacks.
pub type Alternatives = Vec<Option<Column>>;

/// Splits a flag's `A,B` into two names, unless a column is called just that.
pub fn names_in<'a>(flag: &'a str, logs: &[&Sample]) -> Vec<&'a str> {
    match logs.iter().any(|log| log.columns.iter().any(|column| column.name == flag)) {
        true => vec![flag],
        false => flag.split(',').map(str::trim).collect(),
    }
}

/// The columns that `--user` or `--time` names. Each log must have at least one of them.
pub fn named_columns<'a>(logs: &[&'a Sample], flag: &str, value: &str) -> ForEach<'a, Alternatives> {
    let names = names_in(value, logs);
    let mut chosen = vec![Vec::new(); logs.len()];
    for name in &names {
        // The warnings are dropped, because giving several names is how files with different columns are read.
        let found = by_name(logs, flag, name, &mut Vec::new())?;
        for (columns, column) in chosen.iter_mut().zip(found) {
            columns.push(column);
        }
    }
    match logs.iter().zip(&chosen).find(|(_, columns)| !columns.iter().flatten().any(Column::was_seen)) {
        Some((log, _)) => Err((log, columns::absence(&log.columns, flag, names[0]))),
        None => Ok(chosen),
    }
}

/// The export that all the logs come from, if there is one.
pub fn shared_export(logs: &[&Sample]) -> Option<&'static Export> {
    Export::of(&logs.first()?.columns).filter(|first| logs.iter().all(|log| Export::of(&log.columns) == Some(first)))
}

/// The best of the columns that every log has, if any could play the role.
pub fn shared<'a>(logs: &[&'a Sample], role: Role) -> Result<Option<Vec<Column>>, (&'a Sample, String)> {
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
pub fn separately<'a>(logs: &[&'a Sample], role: Role) -> ForEach<'a, Column> {
    let unknown = || format!("cannot tell which column is the {role}: name it with --{role} COLUMN");
    let of_log = |log: &Sample| columns::best(&log.columns, role)?.cloned().ok_or_else(unknown);
    logs.iter().map(|log| of_log(log).map_err(|problem| (*log, problem))).collect()
}

pub fn differing<'a>(logs: &[&'a Sample], chosen: &[Column], role: &str, advice: &str) -> (&'a Sample, String) {
    let other = chosen.iter().position(|column| column.plain != chosen[0].plain).unwrap_or(0);
    let (here, there) = (quoted(&chosen[0].name), quoted(&chosen[other].name));
    (logs[0], format!("the {role} seems to be {here} here and {there} in {}: {advice}", logs[other].name))
}

/// The column that a flag names, in each log that has it.
pub fn by_name<'a>(logs: &[&'a Sample], flag: &str, name: &str, notes: &mut Vec<Note>) -> ForEach<'a, Option<Column>> {
    let find = |log: &&'a Sample| {
        columns::find(&log.columns, name).map_err(|several| (*log, columns::undecided(flag, &several)))
    };
    let found = logs.iter().map(find).collect::<Result<Vec<_>, _>>()?;
    let seen = found.iter().flatten().next().copied();
    if seen.is_none() && !logs.iter().all(|log| log.may_have_later(name)) {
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
