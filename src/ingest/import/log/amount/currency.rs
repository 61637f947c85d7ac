//! The signs and codes that say which currency an amount is in.

/// Each sign has the codes that it may stand for. Signs that are not listed stand for no known code.
#[rustfmt::skip]
const SIGNS: [(&str, &[&str]); 31] = [
    ("$", &["USD", "CAD", "AUD", "NZD", "SGD", "HKD", "TWD", "MXN", "ARS", "CLP", "COP", "UYU"]),
    ("us$", &["USD"]), ("ca$", &["CAD"]), ("c$", &["CAD"]), ("a$", &["AUD"]), ("au$", &["AUD"]), ("r$", &["BRL"]),
    ("€", &["EUR"]), ("euro", &["EUR"]), ("£", &["GBP"]),
    ("¥", &["JPY", "CNY", "RMB"]), ("￥", &["JPY", "CNY", "RMB"]), ("円", &["JPY"]), ("元", &["CNY", "RMB", "TWD"]),
    ("₹", &["INR"]), ("rs", &["INR", "PKR", "LKR", "NPR"]), ("₩", &["KRW"]), ("원", &["KRW"]),
    ("₽", &["RUB"]), ("руб", &["RUB"]), ("₴", &["UAH"]), ("₺", &["TRY"]), ("tl", &["TRY"]),
    ("kr", &["SEK", "NOK", "DKK", "ISK"]), ("zł", &["PLN"]), ("kč", &["CZK"]), ("ft", &["HUF"]), ("fr", &["CHF"]),
    ("rp", &["IDR"]), ("rm", &["MYR"]), ("r", &["ZAR"]),
];
/// Any three capitals are taken for a code. These are also known in lower case, where a word could be a unit.
const USUAL_CODES: [&str; 12] = ["usd", "eur", "gbp", "jpy", "cny", "inr", "cad", "aud", "chf", "brl", "sek", "pln"];

fn is_sign(c: char) -> bool {
    matches!(c, '$' | '£' | '¤' | '¥' | '฿' | '֏' | '৳' | '﷼' | '＄' | '￡' | '￥' | '￦' | '\u{20a0}'..='\u{20cf}')
}

fn codes_of_sign(word: &str) -> Option<&'static [&'static str]> {
    let is_same = |sign: &str| word.trim_end_matches('.').chars().flat_map(char::to_lowercase).eq(sign.chars());
    SIGNS.iter().find(|(sign, _)| is_same(sign)).map(|(_, codes)| *codes)
}

/// Whether a word beside a number names a currency. The `k` of `5k` does not, and must not be dropped.
pub fn is_currency(word: &str) -> bool {
    let is_code = word.len() == 3 && word.bytes().all(|byte| byte.is_ascii_uppercase());
    // Letters may stand before a sign, as in HK$. In "5k€" they would multiply the number.
    let is_with_sign = word.strip_suffix(is_sign).is_some_and(|letters| {
        letters.len() <= 3
            && letters.bytes().all(|byte| byte.is_ascii_uppercase())
            && !["K", "M", "B"].contains(&letters)
    });
    is_code || is_with_sign || USUAL_CODES.contains(&word) || codes_of_sign(word).is_some()
}

/// Whether two words may name the same currency, as `$` and `USD` do.
pub fn may_be_same(one: &str, other: &str) -> bool {
    let stands_for = |word: &str, code: &str| {
        word.eq_ignore_ascii_case(code) || codes_of_sign(word).is_some_and(|codes| codes.contains(&code))
    };
    let shares_a_code = |a: &str, b: &str| codes_of_sign(a).is_some_and(|it| it.iter().any(|code| stands_for(b, code)));
    one.eq_ignore_ascii_case(other) || shares_a_code(one, other) || shares_a_code(other, one)
}

/// Whether a column's name says which currency it is in, as `revenue_usd` does.
pub fn is_named_in(name: &str) -> bool {
    let plain_name = name.to_ascii_lowercase();
    USUAL_CODES.iter().any(|code| plain_name.ends_with(code) || plain_name.starts_with(code))
}
