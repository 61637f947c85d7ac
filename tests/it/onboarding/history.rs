//! What `check` says of a job with history.

use super::{Checked, days_ago, expire, recent};
use crate::support::{Job, Server};

#[test]
fn check_says_what_history_saves_and_recounts_from_it() {
    let (server, activity) = (Server::start(), recent(9));
    activity.write(&server);
    expire(&server, &activity, "active:%Y-%m-%d", 10);
    server.set_bits("staff", [0, 1, 2, 3]);
    let job = Job::simple(&server, &days_ago(9).to_string(), "exclude = 'staff'\n[history]\nurl = 'history'");
    Checked::run(&job, &[], 0)
        .finds("ok TTL", &["need 4"])
        .finds("note history", &["a TTL of 4 days is now enough", "frees"])
        .finds("ok history", &["the next run starts it"])
        .has_no_warning();
    job.run_through(&days_ago(3).to_string()).success();
    Checked::run(&job, &[], 0).finds("warning history", &[&format!("newest day is {}", days_ago(3))]);

    job.command("run", &[]).run().success();
    (4..=9).for_each(|ago| server.delete(&format!("active:{}", days_ago(ago))));
    Checked::run(&job, &["--recount=9"], 0).finds("ok recount", &["history gives", "9 days"]).has_no_warning();
    server.exec(&format!("HINCRBY bitcohort:{{app}}:{} active:day 1", days_ago(8)));
    Checked::run(&job, &["--recount=9"], 0)
        .finds("warning recount", &[&days_ago(8).to_string(), "its copy in history holds"]);

    job.edit("url = 'history'", "url = 'history'\nkeep_days = 30");
    server.delete("bitcohort:*");
    Checked::run(&job, &[], 2)
        .finds("problem history", &["history restore"])
        .finds("warning history", &["keep_days = 30"]);
}
