//! What is kept of a forgotten user, so that they can be left out of whatever would bring them back.
//!
//! A tombstone never holds a text id. It holds a salted hash, which recognises the id when a log or a backup shows it
//! again.

use std::collections::BTreeMap;

use itertools::Itertools;
use ring::digest::{Context, SHA256};
use serde::{Deserialize, Serialize};

use crate::model::{Day, Input};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tombstone {
    /// The user's place in the job's bitmaps. An id that the job never saw has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shard: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bit: Option<u32>,
    /// The number that a mapped id had.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub number: Option<u64>,
    /// An integer id has none, since its place says who it is. Neither has a tombstone from format 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id_hash: Option<IdHash>,
    /// The day of the request. What the user does after it is a new user's.
    pub through: Day,
    /// They have been active since, so the undated bitmaps hold them again. Only history keeps this.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_back: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct IdHash {
    pub salt: String,
    /// The SHA-256 of the salt followed by the id, in hexadecimal.
    sha256: String,
}

impl IdHash {
    pub fn of(id: &[u8], salt: &str) -> Self {
        let mut hash = Context::new(&SHA256);
        hash.update(salt.as_bytes());
        hash.update(id);
        let digest = hash.finish();
        let digits = digest.as_ref().iter().flat_map(|byte| [byte >> 4, byte & 0xf]);
        Self { salt: salt.into(), sha256: digits.filter_map(|digit| char::from_digit(digit.into(), 16)).collect() }
    }

    pub fn matches(&self, id: &[u8]) -> bool {
        *self == Self::of(id, &self.salt)
    }
}

/// Whom a tombstone is for, by the most exact thing that it says.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Subject {
    Place(u64, u32),
    Number(u64),
    Id(Option<IdHash>),
}

impl Tombstone {
    pub fn new(through: Day) -> Self {
        Self { shard: None, bit: None, number: None, id_hash: None, through, is_back: false }
    }

    /// The same tombstone at another place, or at none.
    pub fn at(self, place: Option<(u64, u32)>) -> Self {
        let (shard, bit) = place.unzip();
        Self { shard, bit, ..self }
    }

    pub fn place(&self) -> Option<(u64, u32)> {
        self.shard.zip(self.bit)
    }

    /// Whether the user must be absent from this bitmap.
    pub fn applies_to(&self, input: Input) -> bool {
        input.day.map_or(!self.is_back || input == Input::EXISTING, |day| day <= self.through)
    }

    /// Text that is the same for all tombstones of one user.
    pub fn name(&self) -> String {
        match self.subject() {
            Subject::Place(shard, bit) => format!("{shard}:{bit}"),
            Subject::Number(number) => number.to_string(),
            Subject::Id(hash) => hash.map(|hash| hash.sha256).unwrap_or_default(),
        }
    }

    fn subject(&self) -> Subject {
        match (self.place(), self.number) {
            (Some((shard, bit)), _) => Subject::Place(shard, bit),
            (None, Some(number)) => Subject::Number(number),
            (None, None) => Subject::Id(self.id_hash.clone()),
        }
    }
}

/// A set of tombstones, with one for each user. It is stored as a list.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Vec<Tombstone>", into = "Vec<Tombstone>")]
pub struct Forgotten(BTreeMap<Subject, Tombstone>);

impl Forgotten {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Tombstone> {
        self.0.values()
    }

    /// Takes in a tombstone, and says whether it told anything new. Of two requests for one user, the later counts.
    pub fn add(&mut self, new: Tombstone) -> bool {
        let Some(known) = self.0.get_mut(&new.subject()) else {
            self.0.insert(new.subject(), new);
            return true;
        };
        let before = known.clone();
        if new.through > known.through {
            (known.through, known.is_back) = (new.through, new.is_back);
        }
        known.number = known.number.or(new.number);
        known.id_hash = known.id_hash.take().or(new.id_hash.clone());
        let has_changed = *known != before;
        // An id map that has gone back may give one number to two ids, and both must stay forgotten.
        if new.id_hash.is_some() && new.id_hash != known.id_hash {
            return self.add(Tombstone { id_hash: new.id_hash, ..Tombstone::new(new.through) }) || has_changed;
        }
        has_changed
    }

    /// Takes in tombstones from another store, and returns those that told anything new. Whether a user is back is
    /// true of one history's bitmaps alone, so that is not taken over.
    pub fn merge<'a>(&mut self, others: impl IntoIterator<Item = &'a Tombstone>) -> Self {
        let mut news = Self::default();
        for other in others {
            if self.add(Tombstone { is_back: false, ..other.clone() }) {
                news.0.insert(other.subject(), self.0[&other.subject()].clone());
            }
        }
        news
    }

    /// What is kept here of the same user.
    pub fn get(&self, user: &Tombstone) -> Option<&Tombstone> {
        self.0.get(&user.subject())
    }

    /// Notes that the users at these places have been active since they were forgotten.
    pub fn welcome_back(&mut self, places: &[(u64, u32)]) {
        for &(shard, bit) in places {
            self.0.entry(Subject::Place(shard, bit)).and_modify(|user| user.is_back = true);
        }
    }

    /// The places of the users who pass `test`, in ascending order.
    pub fn places(&self, test: impl Fn(&Tombstone) -> bool) -> Vec<(u64, u32)> {
        self.iter().filter(|user| test(user)).filter_map(Tombstone::place).collect()
    }

    pub fn left_out_of(&self, input: Input) -> Vec<(u64, u32)> {
        self.places(|user| user.applies_to(input))
    }

    /// A salt that is in use already. With one salt for all tombstones, looking an id up takes a single hash.
    pub fn salt(&self) -> Option<&str> {
        self.iter().find_map(|user| Some(user.id_hash.as_ref()?.salt.as_str()))
    }

    pub fn by_id(&self) -> TombstonesById {
        let mut tombstones = BTreeMap::<_, Vec<_>>::new();
        for user in self.iter() {
            if let Some(hash) = &user.id_hash {
                tombstones.entry(hash.clone()).or_default().push(user.clone());
            }
        }
        TombstonesById { salts: tombstones.keys().map(|hash| hash.salt.clone()).dedup().collect(), tombstones }
    }
}

impl FromIterator<Tombstone> for Forgotten {
    fn from_iter<T: IntoIterator<Item = Tombstone>>(tombstones: T) -> Self {
        let mut all = Self::default();
        for tombstone in tombstones {
            all.add(tombstone);
        }
        all
    }
}

impl From<Vec<Tombstone>> for Forgotten {
    fn from(tombstones: Vec<Tombstone>) -> Self {
        Self::from_iter(tombstones)
    }
}

impl From<Forgotten> for Vec<Tombstone> {
    fn from(forgotten: Forgotten) -> Self {
        forgotten.0.into_values().collect()
    }
}

/// Finds the tombstones of a text id.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct TombstonesById {
    salts: Vec<String>,
    tombstones: BTreeMap<IdHash, Vec<Tombstone>>,
}

impl TombstonesById {
    pub fn is_empty(&self) -> bool {
        self.tombstones.is_empty()
    }

    /// An id has several if it came back under a new number and was forgotten again.
    pub fn of<'a>(&'a self, id: &'a [u8]) -> impl Iterator<Item = &'a Tombstone> {
        self.salts.iter().filter_map(|salt| self.tombstones.get(&IdHash::of(id, salt))).flatten()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_of_format_1_opens() {
        let stored = r#"[{"shard":0,"bit":7,"through":"2025-01-04","is_back":true},
                         {"shard":2,"bit":1,"through":"2025-01-09","is_back":false}]"#;
        let forgotten: Forgotten = serde_json::from_str(stored).unwrap();
        assert_eq!(forgotten.left_out_of(Input::EXCLUDE), [(2, 1)]);
        assert_eq!(forgotten.left_out_of(Input::activity("2025-01-04".parse().unwrap())), [(0, 7), (2, 1)]);
        assert_eq!(forgotten.left_out_of(Input::activity("2025-01-05".parse().unwrap())), [(2, 1)]);
    }

    #[test]
    fn merging_keeps_the_later_request_and_reports_only_news() {
        let user = |bit, day| Tombstone::new(Day::MIN + day).at(Some((0, bit)));
        let back = |user| Tombstone { is_back: true, ..user };
        let mut own = Forgotten::from(vec![back(user(1, 5)), back(user(2, 5))]);
        let others = [user(1, 5), user(2, 9), back(user(3, 1)), user(1, 2)];
        assert_eq!(Vec::from(own.merge(&others)), [user(2, 9), user(3, 1)]);
        assert!(own.merge(&others).is_empty());
        assert_eq!(Vec::from(own), [back(user(1, 5)), user(2, 9), user(3, 1)]);
    }

    #[test]
    fn an_id_is_found_under_any_salt_and_is_not_stored() {
        let user =
            |id: &str, salt| Tombstone { id_hash: Some(IdHash::of(id.as_bytes(), salt)), ..Tombstone::new(Day::MIN) };
        let forgotten = Forgotten::from(vec![user("ann", "x"), user("bob", "y"), user("bob", "x")]);
        let stored = serde_json::to_string(&forgotten).unwrap();
        assert!(!stored.contains("ann") && !stored.contains("bob"), "{stored}");
        let by_id = serde_json::from_str::<Forgotten>(&stored).unwrap().by_id();
        assert_eq!(["ann", "bob", "cy"].map(|id| by_id.of(id.as_bytes()).count()), [1, 2, 0]);
        // This is the published test vector for "abc".
        assert!(IdHash::of(b"c", "ab").sha256.starts_with("ba7816bf8f01cfea"));
    }
}
