use std::process::Command;

use super::{Checked, assert_reports, init};
use crate::support::{Activity, Server};

#[test]
fn what_bitmapist_wrote_goes_to_a_report_with_no_edit() {
    let python = std::env::var("BITCOHORT_TEST_PYTHON").unwrap_or("python3".into());
    // In the second run of days, no name shows whether dates are padded.
    for first in ["2024-12-27", "2025-11-20"] {
        let (server, activity) = (Server::start(), Activity::random(3, first, 9, 60));
        let written = Command::new(&python)
            .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/onboarding/write_with_bitmapist.py"))
            .args([server.port().to_string(), serde_json::to_string(&activity.0).unwrap()])
            .output()
            .unwrap_or_else(|error| panic!("{python}: {error}"));
        assert!(
            written.status.success(),
            "tests/run.sh installs bitmapist\n{}",
            String::from_utf8_lossy(&written.stderr)
        );
        assert!(!server.keys("trackist_bitop_*").is_empty() && !server.keys("trackist_active_W*").is_empty());

        let printed = init(&server.url(), &[])
            .success()
            .prints("\nkey = \"trackist_active_{date:%Y-%-m-%-d}\"")
            .prints("\n\"song:played\" = \"trackist_song:played_{date:%Y-%-m-%-d}\"")
            .prints("\ncountry = \"trackist_country:{value}_u\"")
            .prints("\npremium = \"trackist_premium_u\"")
            .never_shows("H}")
            .never_shows("{user}");
        let job = assert_reports(&printed, &activity);
        job.command("report", &[]).run().success().prints("etention");
        let asked = ["song:played and premium and country=BR", "--date", first, "--format", "json"];
        let expected = activity.values().next().unwrap().iter().filter(|user| *user % 30 == 0).count();
        assert_eq!(job.command("query", &asked).run().success().json()[0]["users"], expected);
        Checked::run(&job, &["--recount"], 0).finds("ok recount", &[]);
    }
}
