//! Runs each workload beside its peer and prints the figures of docs/reference/performance.md. Needs Linux.

mod bench;
mod clickhouse;
mod measure;
#[path = "../../tests/it/support/mod.rs"]
mod support;

/// The program's own kernels, with the one constant that they need, to measure what counting costs on its own.
#[allow(unused)]
#[path = "../../src/compute"]
mod compute {
    pub mod bits;
}
mod model {
    pub const BLOCK_BYTES: usize = 4096;
}

mod check_ins;
mod counting;
mod event_log;
mod feed;
mod money;
mod questions;

use clap::Parser;

use self::bench::Bench;

type Workload = (&'static str, fn(&mut Bench));

const WORKLOADS: &[Workload] = &[
    ("core", counting::core),
    ("latency", counting::latency),
    ("night", counting::night),
    ("delay", counting::delay),
    ("shards", counting::shards),
    ("history", counting::history),
    ("billion", counting::billion),
    ("kept", counting::kept),
    ("kept-night", counting::night_with_history),
    ("kept-sparse", counting::kept_sparse),
    ("kept-s3", counting::kept_on_s3),
    ("kept-billion", counting::kept_billion),
    ("parts", counting::parts),
    ("ranges", counting::long_ranges),
    ("repeated-s3", counting::repeated_on_s3),
    ("questions", questions::against_clickhouse),
    ("questions-billion", questions::billion),
    ("moving", questions::moving),
    ("money", money::against_clickhouse),
    ("money-scale", money::at_ten_times_the_size),
    ("changes", counting::changes),
    ("drivers", counting::drivers),
    ("check-ins", check_ins::run),
    ("import", event_log::import),
    ("analyze", event_log::analyze),
    ("properties", event_log::with_properties),
    ("parquet", event_log::formats),
    ("feed", feed::readers),
];

#[derive(Parser)]
struct Arguments {
    /// The workloads to run; all of them when left out
    #[arg(value_parser = Vec::from_iter(WORKLOADS.iter().map(|(name, _)| *name)))]
    workloads: Vec<String>,
    /// A server program. The first runs every workload, and the others the core one
    #[arg(long = "server", value_name = "PROGRAM", default_value = "redis-server")]
    servers: Vec<String>,
    /// Multiplies the number of users or rows, for a quick look
    #[arg(long, default_value_t = 1.0)]
    scale: f64,
    /// `cargo bench` passes this, and `cargo test` does not
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() {
    let arguments = Arguments::parse();
    if !arguments.bench {
        return;
    }
    let mut bench = Bench::new(arguments.servers, arguments.scale);
    for (name, workload) in WORKLOADS {
        if arguments.workloads.is_empty() || arguments.workloads.iter().any(|wanted| wanted == name) {
            workload(&mut bench);
        }
    }
}
