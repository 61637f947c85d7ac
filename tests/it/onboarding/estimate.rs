use crate::support::{Server, bitcohort};

#[test]
fn the_estimate_brackets_what_a_real_server_spends() {
    let arguments = ["estimate", "--users", "20M", "--days", "3", "--shard-size", "8,000,000", "--format", "json"];
    let estimate = bitcohort(&arguments).run().success().json();
    let server = Server::start();
    for (shard, bits) in [8_000_000u64, 8_000_000, 4_000_000].into_iter().enumerate() {
        // Growing a key in steps is what leaves spare room in it.
        server.set_bits(&format!("active:20250105:{shard}"), (1..=100).map(|step| bits / 100 * step - 1));
    }
    let sum = |command: &[&str]| -> u64 {
        server.keys("*").iter().map(|key| server.query::<u64>(&[command, &[key.as_str()]].concat())).sum()
    };
    assert_eq!(estimate["keys_a_day"], 3);
    assert_eq!(estimate["largest_key_bytes"], 1_000_000);
    assert_eq!(estimate["bytes_a_day"], sum(&["STRLEN"]));
    assert_eq!(estimate["total_bytes"], 3 * sum(&["STRLEN"]));
    assert!(sum(&["MEMORY", "USAGE"]) <= estimate["most_bytes_a_day"].as_u64().unwrap());
}

#[test]
fn a_sharding_is_suggested_and_an_unclear_count_refused() {
    bitcohort(&["estimate", "--users", "1B"]).run().success().prints("125.0 MB").prints("shard_size = 8000000");
    bitcohort(&["estimate", "--users", "8M"]).run().success().prints("only 4 days, and 365.0 MB a year");
    bitcohort(&["estimate", "--users", "50.000"]).run().exits(2).says("expected a count");
}
