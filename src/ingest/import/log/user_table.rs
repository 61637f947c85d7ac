//! Chooses the columns of the table that `--users` names.

use super::choice::Choice;
use super::columns::{self, Column, Role};
use super::content::{UNPACK_IT, Unfit};
use super::sample::Sample;
use super::{Note, Reading, Wanted, quoted};
use crate::model::{Error, Result};

/// How the table is sampled. Its header is the row that has an id and one of the columns that the flags name.
pub fn reading_for_samples(reading: &Reading) -> Reading {
    let wanted = &reading.columns;
    let ids = [&wanted.users_id, &wanted.user, &wanted.remembered_user].into_iter().flatten().map(String::as_str);
    let others = wanted.changed.iter().chain(&wanted.signup).chain(&wanted.properties);
    let columns = Wanted {
        remembered_user: Some(itertools::join(ids.chain(["id"]), ",")),
        time: Some(itertools::join(others, ",")),
        ..Wanted::default()
    };
    Reading { columns, ..reading.clone() }
}

/// Fails if a file of the table cannot be read, or if it has no rows. A job's later imports may bring an empty table,
/// since on some nights no user changes.
pub fn check_is_readable(tables: &[Sample], wanted: &Wanted) -> Result<()> {
    let has_rows = tables.iter().any(|table| table.layout.is_ok());
    let check = |table: &Sample| match &table.layout {
        Err(Unfit::Empty) if !has_rows && wanted.remembered_user.is_none() => {
            Err(table.error("--users would have no effect, since the table has no rows"))
        }
        Ok(_) | Err(Unfit::Empty) => Ok(()),
        Err(Unfit::Because(_)) if table.is_member && has_rows => Ok(()),
        Err(Unfit::Because(problem)) => Err(table.error(problem)),
        Err(Unfit::NoHeader { .. }) => Err(table.error("--users: found no header that names the table's columns")),
        Err(Unfit::Packed) => Err(table.error(UNPACK_IT)),
    };
    tables.iter().try_for_each(check)
}

/// With no log, a flag that concerns one would have no effect, and every property must be in the table.
pub fn check_needs_no_log(tables: &[Sample], wanted: &Wanted) -> Result<()> {
    let flags = [("time", wanted.time.is_some()), ("event", wanted.event.is_some()), ("end", wanted.end.is_some())];
    let filters = wanted.filters.iter().map(|filter| (filter.flag(), true));
    let mut flags = flags.into_iter().chain([("amount", !wanted.amounts.is_empty())]).chain(filters);
    if let Some((flag, _)) = flags.find(|(_, is_given)| *is_given) {
        return Err(Error::invalid(format!(
            "--{flag} would have no effect, since it concerns a log and none is given"
        )));
    }
    let Some(table) = tables.iter().find(|table| table.layout.is_ok()) else { return Ok(()) };
    match wanted.properties.iter().find(|name| !has_column(tables, name) && !table.may_have_later(name)) {
        Some(name) => Err(table.error_with_columns(&columns::absence(&table.columns, "property", name))),
        None => Ok(()),
    }
}

/// Warns if the names in a table suggest that its values have changed, and nothing says when. A job's later imports
/// need no such column, since a value that differs holds from that day.
pub fn note_undated_values(tables: &[Sample], wanted: &Wanted) -> Option<Note> {
    let has_word = |name: &str, words: &[&str]| words.iter().any(|word| name.to_lowercase().contains(word));
    let mut properties = wanted.properties.iter().filter(|name| has_column(tables, name)).peekable();
    if wanted.changed.is_some() || wanted.remembered_user.is_some() || properties.peek().is_none() {
        return None;
    }
    let mut columns = tables.iter().flat_map(|table| &table.columns);
    let advice = match columns.find(|column| has_word(&column.name, &["updated", "changed", "modified"])) {
        Some(column) => format!("--changed {} has them hold only from then", quoted(&column.name)),
        None if properties.any(|name| has_word(name, &["current"])) => "--changed COLUMN says from when".into(),
        None => return None,
    };
    Some(Note::Warning(format!("the values in the table of users are taken to hold on past days too: {advice}")))
}

/// Whether the table has a column that a flag names. One with no rows is taken to have any.
pub fn has_column(tables: &[Sample], name: &str) -> bool {
    let is_empty = !tables.is_empty() && tables.iter().all(|table| matches!(table.layout, Err(Unfit::Empty)));
    is_empty || tables.iter().any(|table| columns::find(&table.columns, name) != Ok(None))
}

/// Returns a choice for each sample that is to be read. `log_ids` are the columns that the log's ids are in.
pub fn choose(tables: &[Sample], wanted: &Wanted, log_ids: &[Column]) -> Result<Vec<Option<Choice>>> {
    let mut names = wanted.changed.iter().chain(&wanted.signup).chain(&wanted.properties).peekable();
    if names.peek().is_none() {
        return Err(Error::invalid("--users would have no effect without --property or --signup"));
    }
    let has_a_named_column = |table: &Sample| names.clone().any(|name| columns::find(&table.columns, name) != Ok(None));
    let holds_a_table = tables.iter().any(has_a_named_column);
    // A folder or a workbook may hold other things beside the table.
    let is_read =
        |table: &Sample| table.layout.is_ok() && !(table.is_member && holds_a_table && !has_a_named_column(table));
    let choose_one = |table: &Sample| {
        let choice = is_read(table).then(|| choose_columns(table, wanted, log_ids)).transpose();
        choice.map_err(|problem| table.error_with_columns(&problem))
    };
    tables.iter().map(choose_one).collect()
}

fn choose_columns(table: &Sample, wanted: &Wanted, log_ids: &[Column]) -> Result<Choice, String> {
    let find = |flag: &str, name: &str| match columns::find(&table.columns, name) {
        Ok(None) if table.may_have_later(name) => Ok(Some(Column::unseen(name))),
        Ok(found) => Ok(found.cloned()),
        Err(several) => Err(columns::undecided(flag, &several)),
    };
    let required = |flag: &str, name: &Option<String>| {
        let found = |name: &String| {
            let seen = find(flag, name)?.filter(Column::was_seen);
            seen.ok_or_else(|| columns::absence(&table.columns, flag, name))
        };
        name.as_ref().map(found).transpose()
    };
    let times = [required("changed", &wanted.changed)?, required("signup", &wanted.signup)?];
    let properties = wanted.properties.iter().map(|name| find("property", name)).collect::<Result<Vec<_>, _>>()?;
    if !properties.iter().flatten().any(Column::was_seen) {
        match (&wanted.changed, &wanted.signup) {
            (Some(_), _) => return Err("--changed would have no effect, since no --property is in the table".into()),
            (_, None) => return Err("--users would have no effect, since no --property is in the table".into()),
            _ => {}
        }
    }
    let id = match required("users-id", &wanted.users_id)? {
        Some(id) => id,
        None => id_column(table, wanted, log_ids)?.clone(),
    };
    let mut choice = Choice { is_table_of_users: true, ..Choice::new(vec![id], Vec::new(), None) };
    choice.parts.labels = choice.add_cells(wanted.has_events().then_some(None).into_iter().chain(properties));
    choice.parts.times = choice.add_cells(times);
    choice.check_width().map(|()| choice)
}

/// The ids must be the log's, so a column of the same name comes first. Otherwise a table of users calls them `id`.
fn id_column<'a>(table: &'a Sample, wanted: &Wanted, log_ids: &[Column]) -> Result<&'a Column, String> {
    let only = |name: &str| match columns::named(&table.columns, name)[..] {
        [only] => Some(only),
        _ => None,
    };
    if let Some(name) = wanted.user.as_ref().filter(|_| log_ids.is_empty()) {
        let found = name.split(',').find_map(|name| columns::find(&table.columns, name.trim()).ok().flatten());
        return found.ok_or_else(|| columns::absence(&table.columns, "user", name));
    }
    let remembered = wanted.remembered_user.as_ref().and_then(|names| names.split(',').next());
    let of_log = log_ids.first().map(|column| column.name.as_str()).or(remembered);
    let namesake = of_log.and_then(|name| only(name).or_else(|| only(name.rsplit('.').next()?)));
    let ranked = |rank| table.columns.iter().filter(move |column| column.rank(Role::User) == Some(rank));
    let sole = |rank| itertools::Itertools::exactly_one(ranked(rank)).ok();
    let found = namesake.or_else(|| sole(0)).or_else(|| only("id")).or_else(|| sole(1));
    found.or_else(|| sole(2).filter(|_| of_log.is_none())).ok_or_else(|| {
        let which = of_log.map_or("the users' ids".into(), |name| format!("the ids of the log's {}", quoted(name)));
        format!("cannot tell which column has {which}: name it with --users-id COLUMN")
    })
}
