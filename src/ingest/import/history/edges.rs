//! Decides whether the logs of a day, taken together, cover it from its start to its end.

use itertools::Itertools;

use crate::ingest::import::log_days::Reach;
use crate::store::history::{Edge, ImportedPart, ImportedRows};

const HOUR: u64 = 3_600_000_000;
/// A log reaches the end of a day if it comes this near to where the day before ended, and likewise the start.
const NEAR_AN_EDGE: u64 = 2 * HOUR;
/// Hours are missing between two logs if the pause is this long, and would on average have held this many rows.
const LONG_PAUSE: u64 = 2 * HOUR;
const ROWS_IN_A_LONG_PAUSE: u64 = 12;

/// What one log has of a day.
pub struct Contribution {
    /// Its rows, unless it has none or they have been imported before.
    pub part: Option<ImportedPart>,
    pub reach: [Reach; 2],
    pub has_closed: bool,
    /// The time of the first row on the next day, and of the last on the day before, where those are known.
    pub usual_times: [Option<u64>; 2],
}

impl Contribution {
    pub fn add_to(self, imported: &mut ImportedRows) {
        let (times, stored_times) = (self.part.as_ref().and_then(|part| part.times), imported.times());
        // A day that is known to be cut short is not mended by a log that merely has too few days to be judged.
        let [usual_first, usual_last] = self.usual_times;
        let mends_start = times.is_some_and(|(first, _)| {
            stored_times.is_none_or(|(stored, _)| first < stored)
                && usual_first.is_none_or(|usual| first <= usual + NEAR_AN_EDGE)
        });
        let mends_end = times.is_some_and(|(_, last)| {
            stored_times.is_none_or(|(_, stored)| last > stored)
                && usual_last.is_none_or(|usual| last + NEAR_AN_EDGE >= usual)
        });
        imported.start = edge_after(imported.start, self.reach[0], mends_start);
        if self.has_closed {
            imported.end = edge_after(imported.end, self.reach[1], mends_end);
        }
        imported.parts.extend(self.part);
        imported.parts.sort_by_key(|part| part.times);

        let is_certain = self.reach == [Reach::Certain; 2];
        let has_edges = imported.start == Edge::Reached && imported.end == Edge::Reached;
        imported.is_whole |= has_edges && (is_certain || !has_a_long_pause(&imported.parts));
    }
}

fn edge_after(before: Edge, reach: Reach, mends_a_cut: bool) -> Edge {
    match reach {
        Reach::Short => before.max(Edge::Cut),
        Reach::Presumed if before == Edge::Cut && !mends_a_cut => Edge::Cut,
        Reach::Presumed | Reach::Certain => Edge::Reached,
    }
}

/// `parts` are in order of time.
fn has_a_long_pause(parts: &[ImportedPart]) -> bool {
    let rows: u64 = parts.iter().map(|part| part.rows).sum();
    // A few rows say nothing of how often rows come.
    if rows < ROWS_IN_A_LONG_PAUSE {
        return false;
    }
    let covered: u64 = parts.iter().filter_map(|part| part.times).map(|(first, last)| last - first).sum();
    let long = LONG_PAUSE.max(ROWS_IN_A_LONG_PAUSE * covered / rows.max(1));
    let mut reached = 0;
    parts.iter().filter_map(|part| part.times).tuple_windows().any(|((_, last), (next, _))| {
        reached = last.max(reached);
        next > reached + long
    })
}
