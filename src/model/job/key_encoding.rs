//! How a key's text becomes the bytes that Redis holds.

use std::borrow::Cow;

use strum::{IntoStaticStr, VariantArray};

/// Java's stream magic, its version, and the tag of a string. A two-byte length follows.
const JAVA_HEADER: &[u8] = b"\xac\xed\x00\x05t";

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum KeyEncoding {
    #[default]
    Plain,
    /// Java object serialization, which Spring's `RedisTemplate` uses for keys unless it is given a key serializer.
    Java,
}

impl KeyEncoding {
    /// The encoding that a key on the server is in.
    pub fn of(key: &[u8]) -> Self {
        if key.starts_with(JAVA_HEADER) { Self::Java } else { Self::Plain }
    }

    pub fn encode(self, text: &str) -> Cow<'_, [u8]> {
        match self {
            Self::Plain => text.as_bytes().into(),
            Self::Java => {
                let body = cesu8::to_java_cesu8(text);
                // The limits on templates and user ids keep every key far below 64 KiB.
                let length = u16::try_from(body.len()).unwrap_or(u16::MAX);
                [JAVA_HEADER, &length.to_be_bytes(), &body].concat().into()
            }
        }
    }

    /// The text of a key. `None` if the key is not valid in this encoding.
    pub fn decode(self, key: &[u8]) -> Option<Cow<'_, str>> {
        match self {
            Self::Plain => str::from_utf8(key).ok().map(Cow::from),
            Self::Java => {
                let (length, body) = key.strip_prefix(JAVA_HEADER)?.split_first_chunk()?;
                if usize::from(u16::from_be_bytes(*length)) != body.len() {
                    return None;
                }
                cesu8::from_java_cesu8(body).ok()
            }
        }
    }

    /// The SCAN pattern for the keys whose text matches `glob`.
    pub fn glob(self, glob: &str) -> Vec<u8> {
        match self {
            Self::Plain => glob.into(),
            Self::Java => [JAVA_HEADER, b"??", &cesu8::to_java_cesu8(glob)].concat(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn java_keys_are_what_an_object_output_stream_writes() {
        for (text, key) in [
            ("dau:20250105", &b"\xac\xed\x00\x05t\x00\x0cdau:20250105"[..]),
            ("签\0😀", b"\xac\xed\x00\x05t\x00\x0b\xe7\xad\xbe\xc0\x80\xed\xa0\xbd\xed\xb8\x80"),
        ] {
            assert_eq!(KeyEncoding::Java.encode(text), key);
            assert_eq!(KeyEncoding::of(key).decode(key).unwrap(), text);
        }
    }

    #[test]
    fn a_key_in_another_encoding_or_of_the_wrong_length_is_not_text() {
        assert_eq!(KeyEncoding::Java.decode(b"dau:20250105"), None);
        assert_eq!(KeyEncoding::Java.decode(b"\xac\xed\x00\x05t\x00\x04dau"), None);
        assert_eq!(KeyEncoding::Plain.decode(b"\xac\xed\x00\x05t\x00\x03dau"), None);
    }
}
