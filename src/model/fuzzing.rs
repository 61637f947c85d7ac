//! What the seeded fuzz tests share.

/// How many inputs a test tries: `usual`, unless `BITCOHORT_FUZZ_CASES` asks for a longer search.
pub fn cases(usual: u64) -> u64 {
    std::env::var("BITCOHORT_FUZZ_CASES").map_or(usual, |cases| cases.parse().unwrap())
}
