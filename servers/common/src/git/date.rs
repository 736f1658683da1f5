//! Dates from a caller, spelt so that git can read them in only one way.
//!
//! git skips the words and numbers that it does not understand, and fills what is then missing,
//! the time of day above all, from the present moment.

use std::sync::LazyLock;
use std::time::SystemTime;

use grove_mcp::{Error, Result};
use jiff::civil::{Date, Time};
use regex::Regex;

const MONTHS: &str =
    "january february march april may june july august september october november december";
const WEEKDAYS: &str = "monday tuesday wednesday thursday friday saturday sunday";
const NUMBERS: &str = "one two three four five six seven eight nine ten";
const DAY: u64 = 86_400;
/// With the most seconds that each can have.
const UNITS: [(&str, u64); 7] = [
    ("second", 1),
    ("minute", 60),
    ("hour", 3600),
    ("day", DAY),
    ("week", 7 * DAY),
    ("month", 31 * DAY),
    ("year", 366 * DAY),
];
/// git's times start in 1970, and an earlier one wraps around to the far future.
const BEGINNING: &str = "1970-01-01 00:00:00 +0000";
const LAST_YEAR: i16 = 2099;

/// A day means its start, in the server's time zone unless it has one.
pub(super) fn for_git(text: &str) -> Result<String> {
    let lower = text.trim().to_lowercase();
    let reading = timestamp(&lower).or_else(|| span(&lower));
    reading.or_else(|| moment(&lower)).ok_or_else(|| {
        let message = format!("'{text}' is not a date, or could be more than one");
        Error::new("invalid_date", message).with_hint(
            "Write a date such as 2026-01-31 or 2026-01-31T09:00Z, or a phrase such as 2 weeks ago.",
        )
    })
}

/// Seconds since 1970. Fewer digits could be a day.
fn timestamp(text: &str) -> Option<String> {
    let digits = text.strip_prefix('@');
    let digits = digits.or(matches!(text.len(), 9 | 10).then_some(text))?;
    Some(format!("@{} +0000", digits.parse::<u32>().ok()?))
}

/// `2 weeks ago`, `1.year.2.months`, `last month`.
fn span(text: &str) -> Option<String> {
    if text == "now" {
        return Some(text.to_owned());
    }
    let words = words(text, &[' ', '.', ',', '_']);
    let words = words.strip_suffix(&["ago"]).unwrap_or(&words);
    let (mut phrase, mut seconds) = (String::new(), 0_u64);
    for pair in words.chunks(2) {
        let &[count, unit] = pair else { return None };
        let count: u32 = match count {
            "a" | "an" | "last" => 1,
            _ => (NUMBERS.split(' ').zip(1..))
                .find_map(|(word, number)| (word == count).then_some(number))
                .or_else(|| count.parse().ok())?,
        };
        let unit = unit.strip_suffix('s').unwrap_or(unit);
        let (_, length) = UNITS.iter().find(|(name, _)| *name == unit)?;
        seconds = seconds.saturating_add(u64::from(count) * length);
        phrase += &format!("{count} {unit}s ");
    }
    match seconds {
        _ if words.is_empty() => None,
        0 => Some("now".to_owned()),
        _ if seconds >= SystemTime::UNIX_EPOCH.elapsed().ok()?.as_secs() => Some(BEGINNING.into()),
        _ => Some(phrase + "ago"),
    }
}

/// A day, with or without a time and a zone.
fn moment(text: &str) -> Option<String> {
    static CLOCK: LazyLock<Regex> = LazyLock::new(|| {
        let time = r"(?:^|t|\s)([0-9]{1,2}):([0-9]{2})(?::([0-9]{2})(?:\.[0-9]+)?)?(?: ?([ap])m)?";
        // git's own format has the year between the time and the zone.
        let rest = r"( [0-9]{4})? ?(z|utc|gmt|[+-](?:0[0-9]|1[0-4])(?::?[0-5][0-9])?)?$";
        Regex::new(&[time, rest].concat()).expect("a valid pattern")
    });
    let (day, time, zone) = match CLOCK.captures(text) {
        None => (text.to_owned(), Time::midnight(), ""),
        Some(clock) => {
            let part = |index| clock.get(index).map_or("", |it| it.as_str());
            let number = |index| part(index).parse::<i8>().unwrap_or(0);
            let hour = match (part(4), number(1)) {
                ("", hour) => hour,
                ("a", hour @ 1..=12) => hour % 12,
                (_, hour @ 1..=12) => hour % 12 + 12,
                _ => return None,
            };
            let day = [&text[..clock.get(0)?.start()], part(5)].concat();
            (day, Time::new(hour, number(2), number(3), 0).ok()?, part(6))
        }
    };
    let words = words(&day, &[' ', ',', '.', '/', '-']);
    match (words.as_slice(), zone) {
        (["today" | "midnight"], "") => return Some(time.to_string()),
        (["yesterday"], "") => return Some(format!("yesterday {time}")),
        (["last", name], "") => {
            let name = WEEKDAYS.split(' ').find(|it| abbreviates(name, it))?;
            return Some(format!("last {name} {time}"));
        }
        _ => {}
    }
    let date = date(&words).filter(|date| date.year() <= LAST_YEAR)?;
    if date <= Date::constant(1970, 1, 1) {
        return Some(BEGINNING.to_owned());
    }
    let zone = match zone {
        "" => String::new(),
        "z" | "utc" | "gmt" => " +0000".to_owned(),
        offset => format!(" {:0<5}", offset.replace(':', "")),
    };
    Some(format!("{date} {time}{zone}"))
}

/// A day that has its year, or the first day of a month or a year.
fn date(words: &[&str]) -> Option<Date> {
    let (mut year, mut month, mut numbers) = (None, None, Vec::<i8>::new());
    let mut year_is_first = false;
    for (position, &word) in words.iter().enumerate() {
        let is_digits = word.bytes().all(|byte| byte.is_ascii_digit());
        let named = MONTHS
            .split(' ')
            .zip(1..)
            .find(|it| abbreviates(word, it.0));
        if is_digits && word.len() == 8 && words.len() == 1 {
            return date(&[&word[..4], &word[4..6], &word[6..]]);
        } else if is_digits && word.len() == 4 && year.is_none() {
            (year, year_is_first) = (word.parse().ok(), position == 0);
        } else if let (Some((_, number)), None) = (named, month) {
            month = Some(number);
        } else if position > 0 || !WEEKDAYS.split(' ').any(|it| abbreviates(word, it)) {
            let mut endings = ["st", "nd", "rd", "th"].iter();
            let digits = endings.find_map(|it| word.strip_suffix(it));
            numbers.push(digits.unwrap_or(word).parse().ok()?);
        }
    }
    let (month, day) = match (month, numbers.as_slice()) {
        (month, []) => (month.unwrap_or(1), 1),
        (Some(month), &[day]) => (month, day),
        (None, &[month]) => (month, 1),
        (None, &[month, day]) if year_is_first || day > 12 || day == month => (month, day),
        (None, &[day, month]) if day > 12 => (month, day),
        _ => return None,
    };
    Date::new(year?, month, day).ok()
}

fn abbreviates(word: &str, name: &str) -> bool {
    word.len() >= 3 && name.starts_with(word)
}

fn words<'a>(text: &'a str, separators: &[char]) -> Vec<&'a str> {
    text.split(separators).filter(|it| !it.is_empty()).collect()
}
