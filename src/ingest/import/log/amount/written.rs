//! Takes an amount apart into its sign, its currency and its digits.

use super::currency::is_currency;
use super::number::BadAmount;

const MINUSES: [char; 4] = ['-', '−', '–', '－'];

#[derive(Debug, Clone, Copy)]
pub struct WrittenAmount<'a> {
    pub is_negative: bool,
    /// There are two in "$5 USD".
    pub currencies: [Option<&'a str>; 2],
    pub number: &'a str,
}

impl<'a> WrittenAmount<'a> {
    /// Returns `None` for a dash, with or without a currency, which is how accountants write that there is nothing.
    pub fn split(text: &'a str) -> Result<Option<Self>, BadAmount> {
        let is_digit = |c: char| c.is_ascii_digit();
        let (Some(mut start), Some(last)) = (text.find(is_digit), text.rfind(is_digit)) else {
            let word = text.trim_matches(|c: char| c.is_whitespace() || c == '—' || MINUSES.contains(&c));
            return if word.is_empty() || is_currency(word) { Ok(None) } else { Err(BadAmount::Unreadable) };
        };
        // The mark in ".50" belongs to the number, but the one in "Rs.50" ends a word.
        if text[..start].strip_suffix(['.', ',']).is_some_and(|before| !before.ends_with(char::is_alphabetic)) {
            start -= 1;
        }
        let (before, number, after) = (&text[..start], &text[start..=last], &text[last + 1..]);
        // "1.200,-" is a whole price in much of Europe, and no negative one.
        let whole_price = after.strip_prefix(['.', ',']).and_then(|rest| rest.strip_prefix(MINUSES));
        let (number, after) = match whole_price {
            Some(rest) => (&text[start..=last + 1], rest.trim_start_matches(MINUSES)),
            None => (number, after),
        };

        let is_mark = |c: char| c.is_whitespace() || "()+\u{200e}\u{200f}".contains(c) || MINUSES.contains(&c);
        let currencies = [before, after].map(|side| Some(side.trim_matches(is_mark)).filter(|word| !word.is_empty()));
        let count = |side: &str, marks: &[char]| side.matches(marks).count();
        let brackets = count(before, &['(']);
        let minuses = count(before, &MINUSES) + count(after, &MINUSES);
        let pluses = count(before, &['+']) + count(after, &['+']);
        let is_good = currencies.iter().flatten().all(|word| is_currency(word))
            && brackets == count(after, &[')'])
            && count(before, &[')']) + count(after, &['(']) == 0
            && brackets + minuses + pluses <= 1;
        match is_good {
            true => Ok(Some(Self { is_negative: brackets + minuses == 1, currencies, number })),
            false => Err(BadAmount::Unreadable),
        }
    }
}
