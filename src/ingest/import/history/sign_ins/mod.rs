//! Keeps a job's links between anonymous ids and users, and gives a user the past that they had as a visitor.
//!
//! A visitor has a place like anyone else. When a log links them to a user, all that is stored at that place moves to
//! the user's. The moves and the links are committed together, before the log's own rows are written, so an import that
//! fails in between can simply be repeated.

mod days;
mod first_days;
mod inputs;
mod keys;
mod properties;

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;

use crate::ingest::import::gathered_log::GatheredLog;
use crate::ingest::import::log::{EarlierLinks, integer};
use crate::ingest::import::numbers::Numbers;
use crate::ingest::import::roster::Roster;
use crate::ingest::import::routes::Routes;
use crate::model::{Error, Place, Result, Sharding, counted};
use crate::results::{HistoryHome, Home};
use crate::store::Deployment;
use crate::store::history::{History, Link};

/// The place of each visitor who has signed in, with that of their user.
type Moves = BTreeMap<Place, Place>;

pub fn earlier_links(history: Option<&History>) -> EarlierLinks {
    let history = history.filter(|history| history.catalog().link_pages > 0).cloned();
    // They are read at the log's end, by when a run may have replaced this catalog.
    EarlierLinks(Arc::new(move |visit| history.iter().try_for_each(|history| history.newest()?.visit_links(visit))))
}

/// Stores the log's new links. If no visitor has a past to move, they wait for the caller's commit.
pub fn store(deployment: &Deployment, routes: &Routes, home: &HistoryHome, log: &mut GatheredLog) -> Result<()> {
    let is_forgotten = |id: &String, day| log.forgotten.through(id.as_bytes()) >= Some(day);
    let links = std::mem::take(&mut log.totals.links).into_iter();
    let links = links.filter(|(day, link)| !is_forgotten(&link.visitor, *day) && !is_forgotten(&link.user, *day));
    let links = links.map(|(_, link)| link).collect_vec();
    if links.is_empty() {
        return Ok(());
    }
    home.writer().add_links(&links)?;

    let history = home.history();
    let (mut numbers, sharding) = (Numbers::of(deployment, Some(&history))?, Sharding::of(&routes.job.source)?);
    let moves = match &mut numbers {
        Some(numbers) => mapped_moves(&links, numbers, sharding)?,
        None => integer_moves(&links, sharding),
    };
    if moves.is_empty() {
        return Ok(());
    }
    // The keys come first. A run would otherwise copy the visitors back from them, if the import ended here.
    if routes.job.has_keys() && !deployment.is_temporary() {
        keys::move_bits(deployment, routes.today, &moves)?;
    }
    let (remembered, mut ledger) = home.state();
    let moved = days::move_all(deployment, routes, &moves, &mut ledger, &mut home.writer())?;
    first_days::move_all(home, &moves)?;
    numbers.map_or(Ok(()), |numbers| numbers.store(&mut home.writer()))?;
    home.save(&remembered, &ledger)?;
    home.commit()?;
    if moved > 0 {
        tracing::info!("{} signed in, and their earlier days are now their users'", counted(moved, "known visitor"));
    }
    Ok(())
}

/// A user who has no number yet gets one, if their visitor has.
fn mapped_moves(links: &[Link<String>], numbers: &mut Numbers, sharding: Sharding) -> Result<Moves> {
    let (mut visitors, mut users) = (Roster::default(), Roster::default());
    let listed = links.iter().map(|link| visitors.number_one(link.visitor.as_bytes())).collect_vec();
    let known = numbers.look_up(&visitors)?;
    let pairs = links.iter().zip(listed);
    let pairs = pairs.filter_map(|(link, at)| Some((known[at as usize]?, users.number_one(link.user.as_bytes()))));
    let pairs = pairs.collect_vec();
    if pairs.is_empty() {
        return Ok(Moves::new());
    }
    let (assigned, place) = (numbers.assign(&users)?, |number| sharding.place(number).map_err(Error::invalid));
    pairs.into_iter().map(|(visitor, user)| Ok((place(visitor)?, place(assigned[user as usize])?))).collect()
}

/// An anonymous id that is no integer has never had a place in such a job.
fn integer_moves(links: &[Link<String>], sharding: Sharding) -> Moves {
    let place = |id: &String| sharding.place(integer(id.as_bytes()).ok()?).ok();
    let moves = links.iter().filter_map(|link| Some((place(&link.visitor)?, place(&link.user)?)));
    moves.filter(|(visitor, user)| visitor != user).collect()
}
