//! Parses a day's record in one pass. A question parses the record of every day that it spans, and the code that serde
//! derives for flattened fields would copy each one twice first.

use std::fmt;

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::catalog::dimension_group;
use super::day::{Bitmap, DayCopy, LastRead};
use super::index::Blocks;
use super::pack::Extent;
use crate::compute::Knowledge;
use crate::store::InputRecord;

/// The fields of a `Bitmap` and of its parts, side by side as they are stored.
#[derive(Deserialize)]
struct StoredBitmap {
    knowledge: Knowledge,
    #[serde(rename = "sealed")]
    is_final: bool,
    templates: String,
    keys: u64,
    most_users: u64,
    #[serde(default, rename = "imported")]
    is_imported: bool,
    users: u64,
    offset: u64,
    index: Extent,
    last_read: Option<LastRead>,
    /// Format 1 named a complete dimension here, in each of its values.
    all_of: Option<String>,
}

impl From<StoredBitmap> for Bitmap {
    fn from(stored: StoredBitmap) -> Self {
        let StoredBitmap { knowledge, is_final, templates, keys, most_users, is_imported, .. } = stored;
        Self {
            record: InputRecord { knowledge, is_final, templates, keys, most_users, is_imported },
            blocks: Blocks { users: stored.users, offset: stored.offset, index: stored.index },
            last_read: stored.last_read,
        }
    }
}

impl<'de> Deserialize<'de> for DayCopy {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(DayVisitor)
    }
}

struct DayVisitor;

impl<'de> Visitor<'de> for DayVisitor {
    type Value = DayCopy;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("the record of a day")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<DayCopy, A::Error> {
        let mut copy = DayCopy::default();
        while let Some(name) = fields.next_key::<String>()? {
            match name.as_str() {
                "complete" => copy.complete.extend(fields.next_value::<Vec<String>>()?),
                "imports" => copy.imports = fields.next_value()?,
                _ => {
                    let stored: StoredBitmap = fields.next_value()?;
                    let complete = stored.all_of.as_deref().filter(|_| stored.knowledge == Knowledge::Known);
                    copy.complete.extend(complete.map(dimension_group));
                    copy.bitmaps.insert(name, stored.into());
                }
            }
        }
        Ok(copy)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::history::{ImportedRows, to_json};

    #[test]
    fn every_field_comes_back_as_it_was_written() {
        let (knowledge, templates) = (Knowledge::Partial, "a:{date}".into());
        let bitmap = Bitmap {
            record: InputRecord { knowledge, is_final: true, templates, keys: 1, most_users: 2, is_imported: true },
            blocks: Blocks { users: 3, offset: 4, index: Extent { pack: "p".into(), offset: 5, bytes: 6, crc32: 7 } },
            last_read: Some(LastRead { digest: "d".into(), in_keys: 8, only_in_copy: 9 }),
        };
        let plain = Bitmap::new(InputRecord::of_nobody(), bitmap.blocks.clone());
        let copy = DayCopy {
            complete: ["events".into()].into(),
            imports: [("rows".into(), ImportedRows { is_whole: true, ..ImportedRows::default() })].into(),
            bitmaps: [("events.\"é\"".into(), bitmap), ("source.key".into(), plain)].into(),
        };
        assert_eq!(serde_json::from_slice::<DayCopy>(&to_json(&copy)).unwrap(), copy);
    }
}
