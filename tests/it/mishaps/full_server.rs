//! Publishing never makes a server evict the application's keys.

use crate::history::with_history;
use crate::support::{Activity, Job, Server};

fn info(server: &Server, name: &str) -> u64 {
    let info: String = server.query(&["INFO"]);
    info.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':')).unwrap().trim().parse().unwrap()
}

#[test]
fn a_run_stops_before_its_figures_would_evict_anything() {
    for keeps_history in [false, true] {
        let server = Server::start_with(&["--maxmemory-policy", "volatile-lru"]);
        Activity::random(1, "2025-01-01", 90, 2000).write(&server);
        for key in server.keys("active:*") {
            server.exec(&format!("SETBIT {key} 800000 0\nEXPIRE {key} 9000000"));
        }
        (0..10).for_each(|segment| server.set_bits(&format!("segment:{segment}"), (segment..2000).step_by(3)));
        let segments: String = (0..10).map(|segment| format!("segment_{segment} = 'segment:{segment}'\n")).collect();
        let job = Job::simple(&server, "2025-01-01", &format!("[segments]\n{segments}"));
        let job = if keeps_history { with_history(job) } else { job };
        let limit = info(&server, "used_memory") * 5 / 4;
        server.exec(&format!("CONFIG SET maxmemory {limit}"));

        job.run_through("2025-03-31").exits(1).says("publishing needs at least").says("volatile-lru");
        assert_eq!((info(&server, "evicted_keys"), server.keys("active:*").len()), (0, 90));

        server.exec(&format!("CONFIG SET maxmemory {}", 10 * limit));
        job.run_through("2025-03-31").success();
        assert_eq!(server.keys("bitcohort:{app}:2025-*").len(), 90);
        assert_eq!(info(&server, "evicted_keys"), 0);
    }
}
