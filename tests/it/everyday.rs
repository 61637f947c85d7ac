//! Filters, advice and messages, as a team meets them after the first day.

use crate::support::{Job, Server, bitcohort};

fn five_days(rest: &str) -> (Server, Job) {
    let (server, job) = Job::over(&[&[1, 2][..]; 5], rest);
    server.set_bits("ios", [1]);
    server.set_bits("web", [2]);
    (server, job)
}

#[test]
fn a_suggested_command_takes_no_job_file_for_a_flag() {
    let (_server, job) = five_days("");
    job.file("-x y.toml", std::fs::read(job.path()).unwrap());
    let in_folder = |arguments: &[&str]| {
        let mut program = bitcohort(arguments);
        program.command.current_dir(job.folder());
        program.stdin("user,day\n7,2025-01-02").run()
    };
    let imported = in_folder(&["import", "--format", "json", "--", "-x y.toml", "-"]).success().json();
    let mut words = shlex::split(imported["next"].as_str().unwrap()).unwrap();
    words.extend(["--to".into(), "2025-01-05".into()]);
    in_folder(&Vec::from_iter(words[1..].iter().map(String::as_str))).success();
    assert_eq!(job.figures().users("active day 2025-01-02"), 3);
}
