//! What a built-in or a custom metric asks to have counted.

use crate::model::{Set, Sum};

/// The sets to count for one figure.
pub struct Formula {
    pub users: Set,
    pub base: Option<Set>,
    /// What is added up over `users`.
    pub sum: Option<Sum>,
    /// Another way to compute `users`, which is used when keys that `users` needs have gone.
    pub fallback: Option<Set>,
    pub identity: Option<Identity>,
}

impl Formula {
    pub fn count(users: Set) -> Self {
        Self { users, base: None, sum: None, fallback: None, identity: None }
    }

    pub fn share(users: Set, base: Set) -> Self {
        Self { base: Some(base), ..Self::count(users) }
    }
}

/// A self-check: whatever the data, the sizes of `parts` must add up to the size of `total`.
#[derive(Debug, Clone)]
pub struct Identity {
    /// The rule in words, for the error message if it is broken.
    pub law: &'static str,
    pub total: Set,
    pub parts: Vec<Set>,
}
