//! The `bitcohort` command.

use std::io::Write;
use std::process::ExitCode;

/// Chunks are allocated on one thread and freed on another, and the system's allocator would keep giving
/// their pages back to the kernel.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let code = bitcohort::main();
    // On an ordinary exit the allocator gives its pages back one range at a time, which the kernel does quicker at once.
    if code == ExitCode::SUCCESS && std::io::stdout().flush().is_ok() {
        signal_hook::low_level::exit(0);
    }
    code
}
