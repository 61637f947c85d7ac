//! Chooses the size of memory pages for a command.

use super::Command;

/// Even a short question uses this much of the heap. It must stay under 32 MiB, past which the allocator would give the
/// pages back at once.
const FIRST_BYTES: usize = 20 << 20;
const HUGE_PAGE_BYTES: usize = 2 << 20;

/// The allocator asks for huge pages. They spare a short command thousands of page faults, which are a sixth of its time.
/// A command that gathers a log or keeps running would gain little, and hold up to half as much memory again.
pub fn prepare(command: &Command) {
    use Command::{Backfill, Funnel, Query, Report, Run};
    if !matches!(command, Run(_) | Backfill(_) | Report(_) | Query(_) | Funnel(_)) {
        _ = rustix::thread::disable_transparent_huge_pages(true);
    } else {
        // Asking for the number of threads also starts them, which the command then need not wait for.
        _ = std::thread::Builder::new().spawn(|| (rayon::current_num_threads() > 1).then(touch_first_pages));
    }
}

/// The kernel clears each page at its first use. This has that done on a core which is idle while the command starts, and
/// the allocator then hands out the same pages again.
fn touch_first_pages() {
    let mut heap = Vec::<u8>::with_capacity(FIRST_BYTES);
    heap.spare_capacity_mut().iter_mut().step_by(HUGE_PAGE_BYTES).for_each(|byte| _ = byte.write(0));
    std::hint::black_box(&mut heap);
}
