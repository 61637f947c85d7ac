//! What to call a family of keys, and which part of its name may be a dimension's value.

use std::ops::Range;

use super::layout::{ACTIVITY_WORDS, UNPADDED_PREFIX, has_word};

const DIMENSION_WORDS: [&str; 22] = [
    "country",
    "region",
    "city",
    "platform",
    "os",
    "device",
    "browser",
    "plan",
    "tier",
    "language",
    "lang",
    "locale",
    "version",
    "channel",
    "source",
    "campaign",
    "gender",
    "role",
    "level",
    "variant",
    "experiment",
    "exp",
];
/// Words that only say that an event's name follows.
const EVENT_WORDS: [&str; 11] =
    ["event", "events", "evt", "evts", "evnt", "ev", "evs", "e", "action", "actions", "act"];
const PLACEHOLDERS: [&str; 3] = ["{date", "{shard", "{user"];

/// A template's words, without those that it shares with the job's own key.
pub struct Naming<'a> {
    template: &'a str,
    words: Vec<Range<usize>>,
}

/// A template cut into a dimension and one of its values.
pub struct Cut {
    pub dimension: String,
    pub template: String,
    pub value: String,
}

impl<'a> Naming<'a> {
    pub fn of(template: &'a str, activity: &str) -> Self {
        let mut words = words(template);
        // bitmapist puts `_u` at the end of the key of an undated event, and that is not part of its name.
        if template.contains(UNPADDED_PREFIX) && template.ends_with("_u") {
            words.pop();
        }
        let theirs: Vec<_> = self::words(activity).into_iter().map(|word| &activity[word]).collect();
        let (before, after) = match theirs.iter().position(|word| has_word(word, &ACTIVITY_WORDS)) {
            Some(at) => (&theirs[..at], &theirs[at + 1..]),
            None => (&theirs[..theirs.len().saturating_sub(1)], theirs.get(1..).unwrap_or_default()),
        };
        let is_shared = |(word, theirs): &(&Range<usize>, &&str)| template[(*word).clone()] == ***theirs;
        let ending = words.iter().skip(1).rev().zip(after.iter().rev()).take_while(is_shared).count();
        words.truncate(words.len() - ending);
        let start = words.iter().zip(before).take(words.len().saturating_sub(1)).take_while(is_shared).count();
        words.drain(..start);
        // A word such as `event` is dropped with all before it. A single letter counts only at the start, since further
        // in it is more likely part of the name, as in `send:e:mail`.
        let announces_event = |(at, word): (usize, &Range<usize>)| {
            let is_set_apart = word.len() > 1 && template[word.end..].starts_with([':', '/', '.', '|']);
            (at == 0 || is_set_apart) && EVENT_WORDS.contains(&template[word.clone()].to_lowercase().as_str())
        };
        if let Some(at) = words.iter().enumerate().take(words.len().saturating_sub(1)).position(announces_event) {
            words.drain(..=at);
        }
        Self { template, words }
    }

    /// Returns the family's name, which is empty if the template has nothing but placeholders.
    pub fn name(&self) -> String {
        self.joined(&self.words)
    }

    fn joined(&self, words: &[Range<usize>]) -> String {
        let mut name = String::new();
        for (at, word) in words.iter().enumerate() {
            if at > 0 {
                let between = &self.template[words[at - 1].end..word.start];
                name += if [":", ".", "-"].contains(&between) { between } else { "_" };
            }
            name += &self.template[word.clone()];
        }
        name
    }

    pub fn cut(&self) -> Option<Cut> {
        let (text, words) = (self.template, &self.words);
        let follows = |is_it: &dyn Fn(&str) -> bool, part: fn(&[Range<usize>]) -> Range<usize>| {
            words.windows(2).rposition(|pair| is_it(&text[part(pair)]))
        };
        let last_of_name =
            follows(&|between| between.contains([':', '/', '|', '=']), |pair| pair[0].end..pair[1].start)
                .or_else(|| follows(&names_a_dimension, |pair| pair[0].clone()))
                .or(words.len().checked_sub(2))?;
        let value = words[last_of_name + 1].start..words.last()?.end;
        (!text[value.clone()].contains('{')).then(|| Cut {
            dimension: self.joined(&words[..=last_of_name]),
            template: format!("{}{{value}}{}", &text[..value.start], &text[value.end..]),
            value: text[value].into(),
        })
    }
}

pub fn names_a_dimension(name: &str) -> bool {
    has_word(name, &DIMENSION_WORDS)
}

/// The runs of letters and digits outside placeholders.
fn words(template: &str) -> Vec<Range<usize>> {
    let (mut words, mut placeholder_end) = (Vec::<Range<usize>>::new(), 0);
    for (at, c) in template.char_indices() {
        if PLACEHOLDERS.iter().any(|start| template[at..].starts_with(start)) {
            placeholder_end = template[at..].find('}').map_or(at, |length| at + length);
        }
        match words.last_mut() {
            _ if at < placeholder_end || !c.is_alphanumeric() => {}
            Some(word) if word.end == at => word.end += c.len_utf8(),
            _ => words.push(at..at + c.len_utf8()),
        }
    }
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_what_the_activity_s_key_does_not_say_too() {
        let (sharded, bitmapist) = ("app:active:user:{date}:shard:{shard}", "trackist_active_{date:%Y-%-m-%-d}");
        for (activity, template, name, cut) in [
            (sharded, "app:purchase:user:{date}:shard:{shard}", "purchase", None),
            (sharded, "app:lang:en-US:shard:{shard}", "lang:en-US", Some("lang=en-US app:lang:{value}:shard:{shard}")),
            (bitmapist, "trackist_premium_u", "premium", None),
            (bitmapist, "trackist_plan_pro_plus_u", "plan_pro_plus", Some("plan=pro_plus trackist_plan_{value}_u")),
            (bitmapist, "trackist_active_{date:%Y-%-m-%-d-%-H}", "active", None),
            ("dau:{date}", "events:cart:{date}", "cart", None),
            ("dau:{date}", "ev:purchase:{date}", "purchase", None),
            ("dau:{date}", "shop:Event:purchase:{date}", "purchase", None),
            ("dau:{date}", "genre:action:{date}", "genre:action", Some("genre=action genre:{value}:{date}")),
            ("dau:{date}", "os:{date}:iOS", "os_iOS", Some("os=iOS os:{date}:{value}")),
            ("user:active:{date}", "status:active", "status:active", Some("status=active status:{value}")),
            ("{date}", "{date:%Y%m%d}", "", None),
        ] {
            let naming = Naming::of(template, activity);
            let found = naming.cut().map(|it| format!("{}={} {}", it.dimension, it.value, it.template));
            assert_eq!((naming.name().as_str(), found.as_deref()), (name, cut), "{template}");
        }
    }
}
