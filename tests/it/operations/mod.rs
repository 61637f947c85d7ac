//! Running unattended: faults, leases, topologies, access, load, the scheduler and the deployment files.

mod access;
mod changing_keys;
mod deploy;
mod faults;
mod in_flight;
mod lease;
mod load;
mod monitoring;
mod proxies;
mod relay;
mod replicas;
pub mod scene;
mod schedule;
mod topologies;
