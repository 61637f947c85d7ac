//! A table of users is not taken for a log of their activity, even when its dates are spread over many days.

use super::{january, job_on, ordinary_nights};
use crate::support::Server;

#[test]
fn a_file_with_one_row_for_each_user_that_raises_several_days_needs_force() {
    let server = Server::start();
    let job = job_on(&server, true);
    ordinary_nights(&server, &job, 1..11);
    let import = |rows: &mut dyn Iterator<Item = (u64, u64)>, flags: &[&str]| {
        let rows: String = rows.map(|(user, day)| format!("{user},{}\n", january(day))).collect();
        let log = job.file("log.csv", format!("user,time\n{rows}"));
        job.command("import", &[&log, "--now", "2025-01-11T12:00:00Z"]).args(flags).run()
    };
    let table = || (0..2000).map(|user| (user, 4 + user % 7));
    let keys = server.snapshot("active:*");
    import(&mut table(), &[]).exits(2).says("2025-01-04 from 500 to 714").says("only one row for each user");
    assert_eq!(server.snapshot("active:*"), keys);

    // A log of sign-ups has each user once too, but they were active already. A backlog has some users twice.
    import(&mut table().take(500), &[]).success();
    import(&mut (500..600).flat_map(|user| [(user, 1), (user, 2), (user, 3)]), &[]).success();
    import(&mut table(), &["--force"]).success();
    job.backfill_through(&january(10), &["--from", "2025-01-04", "--force"])
        .success()
        .says("`import --replace` takes them out");
}
