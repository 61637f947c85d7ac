//! How much one plan may take on, and how much some measures would take.

use rustc_hash::FxHashSet;

use crate::ask::Bitmaps;
use crate::compute::Listing;
use crate::model::{BLOCK_BYTES, Day, Evidence, Family, Input, Job, Measure, Need, Result, Shards, Span};
use crate::run::DAYS_A_LOOK;

/// Below this, a funnel's steps would not fit side by side.
const FEWEST_INPUTS: usize = 64;
/// Each key that a survey finds takes a few dozen bytes.
const MOST_KEYS: u64 = 1_000_000;
/// A gate takes about a hundred bytes while it is planned.
const MOST_GATES: usize = 300_000;
/// A register takes 4 KiB on each thread that counts.
pub const MOST_REGISTERS: usize = 10_000;
/// For listing a plan's inputs and reading one tile of them.
const MOST_READING_BYTES: u64 = 80 << 20;
/// The search for keys covers this many days of a family for the memory that reading one input takes.
const SEARCHED_DAYS_AN_INPUT: usize = 40;
/// The engine holds this many loads at once, and a load has at least one block of each input.
const LOADS: u64 = 3;

#[derive(Debug, Clone, Copy)]
pub struct Budget {
    inputs: usize,
    pub gates: usize,
}

impl Budget {
    pub fn for_job(bitmaps: &Bitmaps) -> Result<Self> {
        let keys_a_day = match bitmaps.job.source.shards {
            Shards::Unsharded => 1,
            Shards::Declared(shards) => shards,
            Shards::Discovered => {
                let ledger = bitmaps.records.ledger()?;
                ledger.days.values().filter_map(|day| Some(day.reading?.keys)).max().unwrap_or(1)
            }
        };
        let inputs = bitmaps.tuning.plan_inputs.min((MOST_KEYS / keys_a_day.max(1)) as usize);
        Ok(Self { inputs: inputs.max(bitmaps.tuning.plan_inputs.min(FEWEST_INPUTS)), gates: MOST_GATES })
    }

    /// Whether one measure fits a plan.
    pub fn admits(self, bitmaps: &Bitmaps, measure: &Measure) -> bool {
        let gates = measure.sets().fold(0u64, |gates, set| gates.saturating_add(set.gates(Span::day(measure.date))));
        if gates > self.gates as u64 {
            return false;
        }
        // Most measures are plainly small, and listing their inputs one by one would take longer than counting them.
        let days: usize = measure.needs.iter().map(|need| need.span.len() as usize).sum();
        if measure.needs.len() <= 8 && 2 * days <= self.inputs {
            return true;
        }
        Reads::new(bitmaps).add(measure, self.inputs)
    }

    /// The most inputs of a plan whose first measure has `inputs`. Even the largest measure leaves some room, since
    /// the same measure for the next date adds few.
    pub fn inputs_of_plan(self, inputs: usize) -> usize {
        self.inputs.max(inputs + self.inputs / 4)
    }

    /// Allows fewer inputs if these would take too much memory, which is known only once they have been surveyed.
    /// Says whether it did.
    pub fn lower_for<'a>(&mut self, listings: impl Iterator<Item = &'a Listing>) -> bool {
        let (inputs, bytes) = listings.fold((0, 0), |(inputs, bytes), it| (inputs + 1, bytes + reading_bytes(it)));
        if bytes <= MOST_READING_BYTES {
            return false;
        }
        // The margin is for the room that `inputs_of_plan` adds.
        let fitting = (inputs * MOST_READING_BYTES / bytes) as usize;
        self.lower_to(fitting.min(self.inputs) * 3 / 4)
    }

    /// Says whether there was any room to give up.
    pub fn halve(&mut self) -> bool {
        self.gates = MOST_REGISTERS.max(self.gates / 2);
        self.lower_to(self.inputs / 2)
    }

    fn lower_to(&mut self, inputs: usize) -> bool {
        let before = self.inputs;
        self.inputs = inputs.max(FEWEST_INPUTS).min(before);
        self.inputs < before
    }
}

fn reading_bytes(listing: &Listing) -> u64 {
    let shards = listing.pieces.chunk_by(|a, b| a.shard == b.shard);
    let tile = shards.map(|pieces| pieces.iter().map(|piece| piece.len.min(BLOCK_BYTES as u64)).sum()).max();
    size_of_val(&listing.pieces[..]) as u64 + listing.held_bytes + LOADS * tile.unwrap_or(0)
}

/// The bitmaps that some measures read between them.
pub struct Reads<'a> {
    job: &'a Job,
    readable: Span,
    needs: FxHashSet<Need>,
    pub inputs: FxHashSet<Input>,
    dated_families: FxHashSet<Family>,
    days: Option<Span>,
}

impl<'a> Reads<'a> {
    pub fn new(bitmaps: &Bitmaps<'a>) -> Self {
        let (needs, inputs, dated_families, days) = Default::default();
        let readable = Span::new(bitmaps.job.since, bitmaps.last_readable);
        Self { job: bitmaps.job, readable, needs, inputs, dated_families, days }
    }

    /// Stops and returns false as soon as they take more memory than `most_inputs` inputs do.
    pub fn add(&mut self, measure: &Measure, most_inputs: usize) -> bool {
        measure.needs.iter().all(|need| {
            if self.needs.insert(*need) {
                self.add_need(*need);
            }
            self.size() <= most_inputs
        })
    }

    /// In inputs. Each dated family's keys are searched for on all the days that any family is read, and before them.
    pub fn size(&self) -> usize {
        let searched_days = self.days.map_or(0, |days| days.len() as usize + DAYS_A_LOOK);
        self.inputs.len().max(self.dated_families.len() * searched_days / SEARCHED_DAYS_AN_INPUT)
    }

    fn add_need(&mut self, need: Need) {
        let clipped = |first: Day, last: Day| Span::new(first.max(self.readable.first), last.min(self.readable.last));
        match need.evidence {
            Evidence::FirstDays => {}
            // A property's changes are left out. They are small, and no way of cutting a question would spare them.
            Evidence::Undated(family) => _ = self.inputs.insert(Input { family, day: None }),
            Evidence::Order(_) if self.job.history.is_none() => {}
            Evidence::Order(event) => {
                self.add_need(Need { evidence: Evidence::Daily(Family::Occurrences(event)), ..need });
            }
            Evidence::Daily(Family::Interim(_)) => self.inputs.extend(need.interim_inputs()),
            Evidence::Daily(family) => {
                let days = clipped(need.span.first, need.span.last);
                if days.len() > 0 {
                    self.inputs.extend(days.days().flat_map(|day| [Input::activity(day), self.job.input(family, day)]));
                    self.dated_families.insert(family);
                    self.days = Some(self.days.map_or(days, |known| known.hull(days)));
                }
            }
        }
    }
}
