//! The least time in which this machine could do the core workload: the CPU time of the bare pull and of the bare
//! counting, spread evenly over its cores.

use std::hint::black_box;

use super::data::Data;
use super::pull;
use crate::compute::bits::{Block, Kernel, Operation};
use crate::measure::{self, Usage};
use crate::model::BLOCK_BYTES;

const OFFSETS: usize = 30;
/// Each of the two rolling windows takes three unions a day, of which the last is only counted.
const WINDOWS: usize = 2;

pub fn distance(data: &Data, ours: Usage) -> String {
    let (pull, counting) = (pull::cpu_seconds(data), measure::least(5, || bare_counting(data)));
    let cores = std::thread::available_parallelism().unwrap().get();
    let limit = (pull + counting) / cores as f64;
    let ratio = ours.seconds / limit;
    format!(
        "pull {pull:.3} s and counting {counting:.3} s of CPU over {cores} cores, {limit:.3} s: **{ratio:.2}x** as long"
    )
}

/// The workload's unions and counts with the program's own kernel, on blocks that never leave the processor's cache.
fn bare_counting(data: &Data) -> f64 {
    let (kernel, mut random) = (Kernel::fastest(), fastrand::Rng::with_seed(1));
    let blocks: Vec<_> = (0..4).map(|_| Block(std::array::from_fn(|_| random.u64(..)))).collect();
    let mut union = Block::EMPTY;
    measure::seconds(|| {
        for (day, (_, len)) in data.keys.iter().enumerate() {
            for _ in 0..len.div_ceil(BLOCK_BYTES) {
                for other in blocks.iter().cycle().take(1 + day.min(OFFSETS)) {
                    black_box(kernel.count_shared(&blocks[0].0, black_box(&other.0)));
                }
                for other in blocks.iter().cycle().take(WINDOWS) {
                    for _ in 0..2 {
                        black_box(kernel.combine(Operation::Union, &mut union.0, &blocks[0].0, black_box(&other.0)));
                    }
                    black_box(kernel.count_union(&union.0, black_box(&other.0)));
                }
            }
        }
    })
}
